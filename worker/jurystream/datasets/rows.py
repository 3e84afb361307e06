"""Rows from CSV, TSV, JSON Lines, JSON and plain-text files, read as a stream."""

import csv
import gzip
import io
import itertools
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TextIO

from jurystream.errors import FileError
from jurystream.messages import MAX_RECORD_BYTES, MalformedPostError, parse_json
from jurystream.model.manifest import SEXISM

FileType = Literal["table", "json", "text"]
Row = tuple[str, dict[str, Any]]  # where it stands, and its fields under lower-case names

SUFFIXES: dict[str, FileType] = {
    ".csv": "table",
    ".tsv": "table",
    ".tab": "table",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}
TEXT_COLUMNS = ("text", "tweet", "post", "comment", "body", "content", "message")
OTHER_COLUMNS = {"id", "lang", "language", "label", "votes"}
SWALLOWED_ROW = re.compile(r"\n[^\s][^\t\n]*\t")
HEADER_WITHIN = 30
MAX_DOCUMENT = 64_000_000  # one JSON value is parsed whole, unlike JSON Lines


@dataclass(frozen=True)
class Layout:
    """How to read a file, where its name and header don't say."""

    file_type: FileType | None = None
    encoding: str = "utf-8-sig"
    text_column: str | None = None
    id_column: str | None = None
    lang_column: str | None = None
    annotator_column: str | None = None
    no_quoting: bool = False
    votes_column: tuple[str, ...] = ()
    yes: tuple[str, ...] = ()  # the user's own words for a vote
    no: tuple[str, ...] = ()
    question: str = SEXISM  # that a moderator's decision is read as a vote on

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (column_name(self.text_column),) if self.text_column else TEXT_COLUMNS


def column_name(cell: str) -> str:
    return " ".join(cell.split()).lower()


def read_rows(path: Path, layout: Layout) -> Iterator[Row]:
    name = "stdin" if str(path) == "-" else str(path)
    try:
        with _open(path, layout.encoding) as file:
            suffix = Path(path.name.lower().removesuffix(".gz")).suffix
            for where, fields in _rows(_lines(file), layout.file_type or SUFFIXES.get(suffix), layout):
                yield f"{name}, {where}", fields
    except UnicodeError:
        raise FileError(
            f"{name} is not {layout.encoding.removesuffix('-sig')} text: save it as UTF-8 "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    except FileError as error:
        raise FileError(f"{name}: {error}") from None


def _open(path: Path, encoding: str) -> TextIO:
    if str(path) == "-":
        return io.TextIOWrapper(sys.stdin.buffer, encoding, newline="")
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return path.open(encoding=encoding, newline="")


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_DOCUMENT):
        if len(line) == MAX_DOCUMENT:
            raise FileError(f"a line is longer than {MAX_DOCUMENT} characters")
        yield line


def _rows(lines: Iterator[str], kind: FileType | None, layout: Layout) -> Iterator[Row]:
    head: list[str] = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    if not head or not head[-1].strip():
        return iter(())
    if "\0" in head[-1][:4]:
        raise UnicodeError
    start = head[-1].lstrip()
    if kind == "json" or (kind is None and "".join(start.split()[:3])[:2] in ('{"', "[{", "{", "[")):
        return _json_rows(itertools.chain(head, lines), layout)
    if kind != "text":
        head += itertools.islice(lines, HEADER_WITHIN)
        table = bool(kind or layout.text_column)
        if header := _find_header(head, table, layout):
            skipped, separator = header
            return _table_rows(itertools.chain(head[skipped:], lines), separator, skipped, layout.no_quoting)
        tabs = [line.strip().count("\t") for line in head if line.strip()]
        if table or (len(tabs) > 2 and min(tabs) == max(tabs) > 0):
            raise FileError(
                f"no header with a column named {' or '.join(layout.text_columns)} in the first "
                f"{HEADER_WITHIN} lines: name the column with --text-column, or use --file-type text"
            )
    numbered = enumerate(itertools.chain(head, lines), 1)
    return ((f"line {n}", {layout.text_columns[0]: x.rstrip("\r\n")}) for n, x in numbered if x.strip())


def _find_header(head: list[str], table: bool, layout: Layout) -> tuple[int, str] | None:
    """The first line that names the text column, and its separator. Narrower lines above it are titles."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    found = []
    for separator in ",;\t|":
        widest = 0
        for number, line in enumerate(head):
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
            names = set(map(column_name, cells)) - {""}
            # Beside a usual column it is a header. Else it may be prose, or a row that holds "comment".
            sure = len(names) > 1 and bool(names & OTHER_COLUMNS)
            fits = (table or (separator == "\t" and len(names) > 1)) and (widest < len(names) or widest < 2)
            if names & set(layout.text_columns) and (sure or fits):
                # A title that happens to be "Text" gives way to a header of several columns.
                found.append((len(names) == 1, number, separator not in line, separator))
            widest = max(widest, len(names))
    return (min(found)[1], min(found)[3]) if found else None


def _table_rows(lines: Iterable[str], separator: str, skipped: int, raw: bool) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=separator, quotechar=None if raw else '"', skipinitialspace=True, strict=True
    )
    names: list[str] = []
    while True:
        where = f"line {skipped + reader.line_num + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise FileError(
                f'{where}: {error}. A cell that starts with " must end with one, and double those inside it. '
                "If the file quotes nothing, use --no-quoting"
            ) from None
        if not names:
            names = [column_name(cell) for cell in cells]
            if twice := {name for name in names if name and names.count(name) > 1}:
                raise FileError(f"{where}: two columns are named {min(twice)}")
        elif separator == "\t" and any(SWALLOWED_ROW.search(cell) for cell in cells):
            raise FileError(
                f"{where}: a quoted cell runs over other rows. If quotes are text, use --no-quoting"
            )
        elif any(cell.strip() for cell in cells[len(names) :]):
            raise FileError(f"{where}: more cells than columns. Quote any text that holds {separator!r}")
        elif any(cell.strip() for cell in cells) and [column_name(cell) for cell in cells] != names:
            yield where, dict(itertools.zip_longest(names, cells[: len(names)]))


def _json_rows(lines: Iterator[str], layout: Layout) -> Iterator[Row]:
    first = True
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"line {number}"
        try:
            value = parse_json(line)
        except MalformedPostError as error:
            if not first:
                raise FileError(f"{where}: {error}") from None
            value = _document(line, lines, f"{where}: {error}")
        first = False
        if _keyed_by_id(value, layout):
            value = [{"id": key, **row} for key, row in value.items()]  # EXIST's files are keyed by id
        for index, row in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"entry {index}" if isinstance(value, list) else where
            if not isinstance(row, dict):
                raise FileError(f"{place}: not a JSON object")
            yield place, {column_name(key): field for key, field in row.items()}


def _keyed_by_id(value: Any, layout: Layout) -> bool:
    """An object of objects is one row only if the text's path starts in it."""
    if not (isinstance(value, dict) and value and all(isinstance(row, dict) for row in value.values())):
        return False
    start, dot, _ = layout.text_columns[0].partition(".")
    return not (dot and start in map(column_name, value))


def _document(first: str, lines: Iterator[str], fault: str) -> Any:
    """A file whose first line is no JSON value may still be one value, spread over many lines."""
    text = io.StringIO()
    for line in itertools.chain([first], lines):
        text.write(line)
        if text.tell() > MAX_DOCUMENT:
            raise FileError(f"{fault}. Past {MAX_DOCUMENT} characters, a file must be JSON Lines")
    try:
        return parse_json(text.getvalue())
    except MalformedPostError as error:
        raise FileError(str(error) if len(first.strip()) == 1 else fault) from None
