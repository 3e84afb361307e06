"""Formats that are not read. Taken for one post a line, their markup would get verdicts."""

import re

from jurystream.errors import FileError

# Each with its suffixes, and with how such a file starts.
FORMATS = {
    "a spreadsheet or an office document": (".xlsx .xls .ods .docx .doc .odt .numbers", rb"\xd0\xcf\x11\xe0"),
    "an archive": (".zip .tar .tgz .7z .rar", rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a"),
    "compressed, and not named .gz": (".bz2 .xz .zst", rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"),
    "Parquet": (".parquet", rb"PAR1\x15"),
    "an SQLite database": (".sqlite .sqlite3", rb"SQLite format 3\0"),
    "an SQL dump": (
        ".sql",
        rb"(--\s+)+(MySQL|MariaDB|PostgreSQL|phpMyAdmin)\b|/\*M?!\d|PRAGMA \w+=|BEGIN TRANSACTION;"
        rb"|(CREATE TABLE|DROP TABLE|INSERT INTO) [^\n]*([(;]|VALUES)",
    ),
    "a PDF": (".pdf", rb"%PDF-\d"),
    "RTF": (".rtf", rb"\{\\rtf"),
    "an HTML page": (".html .htm", rb"(?i:<!doctype html|<html[\s>])"),
    "YAML": (".yaml .yml", rb"%YAML|(---\s+)?(\w+:\s+)?- \w+: [^\n]*\n +\w+: "),
    "TOML": (".toml", rb"\[\[\w+\]\]\s+\w+ = "),
    "a mailbox": (".mbox .eml", rb"From \S+ +\w{3} \w{3} +\d+ \d\d:"),
    "Python's own notation": ("", rb"\[?\{'\w+': "),
    "JavaScript": (".js", rb"window\.[\w.]+ = "),
}


def refuse_foreign(suffix: str, start: bytes) -> None:
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    by_suffix = [name for name, (suffixes, _) in FORMATS.items() if suffix in suffixes.split()]
    if found := by_suffix or [name for name, (_, mark) in FORMATS.items() if re.match(mark, start)]:
        raise FileError(
            f"this is {found[0]}, which is not read: save the posts as CSV or JSON. "
            "If each line is a post, use --file-type text"
        )
