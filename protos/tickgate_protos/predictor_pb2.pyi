from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Request(_message.Message):
    __slots__ = ("start", "batches", "fit", "day_ends", "all_answered")
    START_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    FIT_FIELD_NUMBER: _ClassVar[int]
    DAY_ENDS_FIELD_NUMBER: _ClassVar[int]
    ALL_ANSWERED_FIELD_NUMBER: _ClassVar[int]
    start: Start
    batches: _containers.RepeatedCompositeFieldContainer[Batches]
    fit: bool
    day_ends: _containers.RepeatedScalarFieldContainer[int]
    all_answered: bool
    def __init__(self, start: _Optional[_Union[Start, _Mapping]] = ..., batches: _Optional[_Iterable[_Union[Batches, _Mapping]]] = ..., fit: bool = ..., day_ends: _Optional[_Iterable[int]] = ..., all_answered: bool = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("task_json", "ahead", "kaggle_rules")
    TASK_JSON_FIELD_NUMBER: _ClassVar[int]
    AHEAD_FIELD_NUMBER: _ClassVar[int]
    KAGGLE_RULES_FIELD_NUMBER: _ClassVar[int]
    task_json: str
    ahead: bool
    kaggle_rules: bool
    def __init__(self, task_json: _Optional[str] = ..., ahead: bool = ..., kaggle_rules: bool = ...) -> None: ...

class Batches(_message.Message):
    __slots__ = ("test", "lags", "sizes", "with_lags", "lag_sizes")
    TEST_FIELD_NUMBER: _ClassVar[int]
    LAGS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    WITH_LAGS_FIELD_NUMBER: _ClassVar[int]
    LAG_SIZES_FIELD_NUMBER: _ClassVar[int]
    test: bytes
    lags: _containers.RepeatedScalarFieldContainer[bytes]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    with_lags: _containers.RepeatedScalarFieldContainer[int]
    lag_sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, test: _Optional[bytes] = ..., lags: _Optional[_Iterable[bytes]] = ..., sizes: _Optional[_Iterable[int]] = ..., with_lags: _Optional[_Iterable[int]] = ..., lag_sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class Response(_message.Message):
    __slots__ = ("replies", "notices", "has_fit")
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    HAS_FIT_FIELD_NUMBER: _ClassVar[int]
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    notices: _containers.RepeatedCompositeFieldContainer[Notice]
    has_fit: bool
    def __init__(self, replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ..., notices: _Optional[_Iterable[_Union[Notice, _Mapping]]] = ..., has_fit: bool = ...) -> None: ...

class Notice(_message.Message):
    __slots__ = ("text", "kaggle_rejects")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    KAGGLE_REJECTS_FIELD_NUMBER: _ClassVar[int]
    text: str
    kaggle_rejects: bool
    def __init__(self, text: _Optional[str] = ..., kaggle_rejects: bool = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("frame", "failure", "number", "plain", "seconds", "memory_bytes")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    PLAIN_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    frame: bytes
    failure: Failure
    number: float
    plain: bytes
    seconds: float
    memory_bytes: int
    def __init__(self, frame: _Optional[bytes] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., number: _Optional[float] = ..., plain: _Optional[bytes] = ..., seconds: _Optional[float] = ..., memory_bytes: _Optional[int] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("kind", "message", "exception", "subject")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    EXCEPTION_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    kind: str
    message: str
    exception: str
    subject: str
    def __init__(self, kind: _Optional[str] = ..., message: _Optional[str] = ..., exception: _Optional[str] = ..., subject: _Optional[str] = ...) -> None: ...

class LocateRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Location(_message.Message):
    __slots__ = ("stack",)
    STACK_FIELD_NUMBER: _ClassVar[int]
    stack: str
    def __init__(self, stack: _Optional[str] = ...) -> None: ...
