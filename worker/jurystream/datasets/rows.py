"""Opens a file, tells its format, and gives its rows as a stream."""

import gzip
import io
import itertools
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from jurystream.datasets import platforms
from jurystream.datasets.foreign import refuse_foreign
from jurystream.datasets.json_cursor import Cursor
from jurystream.datasets.json_rows import json_rows
from jurystream.datasets.layout import CHUNK, MAX_HELD, FileType, Layout, Row
from jurystream.datasets.tables import find_header, is_plainly_a_table, table_rows
from jurystream.errors import FileError

SUFFIXES: dict[str, FileType] = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "table"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xml", ".wxr"], "xml"),
}
HEADER_WITHIN = 30
JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{|\[\s*"[^"]*",\s*"|[\[{]\s*$)')
# A declaration, or a root that holds only elements. A post may start with HTML's tags.
XML_START = re.compile(
    r"\s*<(\?xml|!DOCTYPE|!--[^>]*>\s*$|(rss|disqus)\b"
    r"|(?!(p|div|span|a|b|i|u|s|em|strong|br|img|blockquote|quote|ul|ol|pre|code|h\d)\b)[a-z][^<>]*>\s*(<\w|$))",
    re.IGNORECASE,
)


def name_of(path: Path) -> str:
    return "stdin" if str(path) == "-" else str(path)


def read_rows(path: Path, layout: Layout) -> Iterator[Row]:
    name = name_of(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        with _open(path) as raw:
            if not layout.file_type:
                refuse_foreign(suffix, raw.peek(512)[:512])
            file = io.TextIOWrapper(raw, layout.encoding, newline="")
            for where, fields in _rows(file, layout.file_type or SUFFIXES.get(suffix), layout):
                yield f"{name}, {where}", platforms.usual(fields)
    except UnicodeError:
        raise FileError(
            f"{name} is not {layout.encoding.removesuffix('-sig')} text: save it as UTF-8 "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    except FileError as error:
        raise FileError(f"{name}: {error}") from None


def _open(path: Path) -> Any:
    if str(path) == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _rows(file: TextIO, kind: FileType | None, layout: Layout) -> Iterator[Row]:
    blank = 0
    while (start := file.readline(CHUNK)).isspace():  # JSON or XML may be one line of any length
        blank += 1
    if not start:
        return iter(())
    if "\0" in start[:4]:
        raise UnicodeError
    if kind == "json" or (kind is None and JSON_START.match(start)):
        return json_rows(Cursor("\n" * blank + start, file), layout)
    if layout.lists:
        raise FileError("--list is for JSON, and this is none")
    if kind == "xml" or (kind is None and XML_START.match(start)):
        from jurystream.datasets.xml_rows import xml_rows  # only XML needs its parser loaded

        return xml_rows(itertools.chain([start.lstrip()], iter(lambda: file.read(CHUNK), "")))
    return _line_rows(_lines(start, file), blank, kind, layout)


def _lines(start: str, file: TextIO) -> Iterator[str]:
    line = start if start.endswith(("\n", "\r")) else start + file.readline(MAX_HELD)
    while line:
        if len(line) >= MAX_HELD:
            raise FileError(f"a line is longer than {MAX_HELD} characters")
        yield line
        line = file.readline(MAX_HELD)


def _line_rows(lines: Iterator[str], blank: int, kind: FileType | None, layout: Layout) -> Iterator[Row]:
    head: list[str] = []
    if kind != "text":
        head += itertools.islice(lines, HEADER_WITHIN + 1)
        table = bool(kind or layout.text_column) or is_plainly_a_table(head)
        if header := find_header(head, table, layout):
            skipped, separator = header
            return table_rows(itertools.chain(head[skipped:], lines), separator, blank + skipped, layout)
        tabs = [line.strip().count("\t") for line in head if line.strip()]
        if table or (len(tabs) > 2 and min(tabs) == max(tabs) > 0):
            raise FileError(
                f"no header with a column named {' or '.join(layout.text_columns)} in the first "
                f"{HEADER_WITHIN} lines: name the column with --text-column, or use --file-type text"
            )
    numbered = enumerate(itertools.chain(head, lines), blank + 1)
    return ((f"line {n}", {layout.text_columns[0]: x.rstrip("\r\n")}) for n, x in numbered if x.strip())
