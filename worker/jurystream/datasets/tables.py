"""Rows from CSV and TSV."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from jurystream.datasets.layout import Layout, Row, column_name
from jurystream.errors import FileError
from jurystream.messages import MAX_RECORD_BYTES

OTHER_COLUMNS = {"id", "lang", "language", "label", "votes"}
SWALLOWED_ROW = re.compile(r"\n[^\s][^\t\n]*\t")
NAME = r'"?[^\W\d][\w .-]{0,40}"?'
HEADER = re.compile(rf"{NAME}([,;|]){NAME}(\1{NAME})*\s*")
NULL = "\0"
ESCAPES = {"n": "\\\n", "r": "\\\r", "t": "\\\t", "0": " ", "N": NULL}
ESCAPES_HINT = 'If it writes \\" for a quotation mark, as MySQL does, use --backslash-escapes'


def is_plainly_a_table(head: list[str]) -> bool:
    """Names with no space after their separators, as prose would have, and rows as wide below them."""
    if not (header := HEADER.fullmatch(head[0][:100_000])):
        return False
    widths: list[int] = []
    with suppress(csv.Error):
        widths += map(len, itertools.islice(filter(None, csv.reader(head, delimiter=header[1])), 5))
    return len(widths) > 2 and len(set(widths)) == 1


def find_header(head: list[str], table: bool, layout: Layout) -> tuple[int, str] | None:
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


def table_rows(lines: Iterable[str], separator: str, skipped: int, layout: Layout) -> Iterator[Row]:
    reader = csv.reader(
        map(_unescaped, lines) if layout.backslash_escapes else lines,
        delimiter=separator,
        quotechar=None if layout.no_quoting else '"',
        escapechar="\\" if layout.backslash_escapes else None,
        skipinitialspace=True,
        strict=True,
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
                f"If the file quotes nothing, use --no-quoting. {ESCAPES_HINT}"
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
            hint = f". {ESCAPES_HINT}" if any("\\" in cell for cell in cells) else ""
            raise FileError(
                f"{where}: more cells than columns. Quote any text that holds {separator!r}{hint}"
            )
        elif any(cell.strip() for cell in cells) and [column_name(cell) for cell in cells] != names:
            values = [None if cell == NULL else cell for cell in cells[: len(names)]]
            yield where, dict(itertools.zip_longest(names, values))


def _unescaped(line: str) -> str:
    """The csv module would read \\n as the letter n, and MySQL's \\N for null as an N."""
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[0]), line)
