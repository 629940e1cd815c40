"""From data to batches, through a call and the contract, to a score in a run folder."""

from typing import TYPE_CHECKING

from tickgate_core.lazy import lazy_imports

if TYPE_CHECKING:
    from tickgate_gateway.data.arrow_file import as_polars
    from tickgate_gateway.data.block import Block
    from tickgate_gateway.data.checks import in_order
    from tickgate_gateway.data.clock import NEVER
    from tickgate_gateway.data.columns import (
        are_days,
        as_dates,
        as_numbers,
        as_type,
        day_of,
        holds_dates,
        is_number,
        is_text,
        lookalikes,
        polars_types,
        require_columns,
        text_columns,
    )
    from tickgate_gateway.data.csv_cells import inferred
    from tickgate_gateway.data.csv_file import UNNAMED, Line, codec_of, first_lines
    from tickgate_gateway.data.date_columns import offset_changes
    from tickgate_gateway.data.files import (
        column_names,
        data_files,
        folder_text,
        format_of,
        is_named_like_a_table,
        read_chunks,
        read_file,
        reading,
        stem,
        with_names,
    )
    from tickgate_gateway.data.indexing import WantedColumns
    from tickgate_gateway.data.layout import Layout, files_of, find_layout
    from tickgate_gateway.data.matching import comparable, find_rows, require_distinct
    from tickgate_gateway.data.opening import open_files, open_frame, open_raw
    from tickgate_gateway.data.origin import Origin
    from tickgate_gateway.data.table import DAY, Table
    from tickgate_gateway.data.table_source import TableSource
    from tickgate_gateway.data.train import TrainSource
    from tickgate_gateway.host import Host
    from tickgate_gateway.output import (
        GrowingCsv,
        GrowingParquet,
        staged,
        write_frame,
        write_json,
        write_text,
        writing,
    )
    from tickgate_gateway.recorder import Recorder
    from tickgate_gateway.replay import Replay, ReplayOptions
else:
    __getattr__, __all__ = lazy_imports(__name__, __file__)
