"""A backup is gzipped lines of JSON: a Header, then for each table a Table and its rows, then an End."""

from datetime import datetime

import msgspec

FORMAT = 1


class Header(msgspec.Struct, tag="greenbump backup"):
    format: int
    version: str
    made_at: datetime
    migrations: list[tuple[str, str]]  # Those that had been applied, which fixes the shape of the rows.


class Table(msgspec.Struct, tag="table"):
    model: str
    columns: list[str]


class End(msgspec.Struct, tag="end"):
    rows: int
