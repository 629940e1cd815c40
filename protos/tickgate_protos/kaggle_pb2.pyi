from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Call(_message.Message):
    __slots__ = ("endpoint", "arguments", "keywords")
    class KeywordsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    KEYWORDS_FIELD_NUMBER: _ClassVar[int]
    endpoint: str
    arguments: _containers.RepeatedCompositeFieldContainer[Value]
    keywords: _containers.MessageMap[str, Value]
    def __init__(self, endpoint: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., keywords: _Optional[_Mapping[str, Value]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("value",)
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: Value
    def __init__(self, value: _Optional[_Union[Value, _Mapping]] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ("integer", "real", "none", "parquet", "arrow", "pandas_series", "polars_series", "numpy_scalar")
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    NONE_FIELD_NUMBER: _ClassVar[int]
    PARQUET_FIELD_NUMBER: _ClassVar[int]
    ARROW_FIELD_NUMBER: _ClassVar[int]
    PANDAS_SERIES_FIELD_NUMBER: _ClassVar[int]
    POLARS_SERIES_FIELD_NUMBER: _ClassVar[int]
    NUMPY_SCALAR_FIELD_NUMBER: _ClassVar[int]
    integer: int
    real: float
    none: bool
    parquet: bytes
    arrow: bytes
    pandas_series: bytes
    polars_series: bytes
    numpy_scalar: bytes
    def __init__(self, integer: _Optional[int] = ..., real: _Optional[float] = ..., none: bool = ..., parquet: _Optional[bytes] = ..., arrow: _Optional[bytes] = ..., pandas_series: _Optional[bytes] = ..., polars_series: _Optional[bytes] = ..., numpy_scalar: _Optional[bytes] = ...) -> None: ...
