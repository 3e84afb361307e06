"""What a user says about a file, and how its fields are named."""

from dataclasses import dataclass
from typing import Any, Literal

from jurystream.messages import MAX_META_DEPTH
from jurystream.model.manifest import SEXISM

FileType = Literal["table", "json", "xml", "text"]
Row = tuple[str, dict[str, Any]]  # where it stands, and its fields under lower-case names

TEXT_COLUMNS = ("text", "tweet", "post", "comment", "body", "content", "message")
CHUNK = 65_536  # characters that are read at a time
MAX_HELD = 64_000_000  # characters of a line or a JSON object, which must be in memory at once


@dataclass(frozen=True)
class Layout:
    """How to read a file, where its name and header don't say."""

    file_type: FileType | None = None
    encoding: str = "utf-8-sig"
    lists: tuple[str, ...] = ()  # where in a JSON file the posts are
    text_column: str | None = None
    id_column: str | None = None
    lang_column: str | None = None
    parent_id_column: str | None = None
    annotator_column: str | None = None
    no_quoting: bool = False
    backslash_escapes: bool = False
    votes_column: tuple[str, ...] = ()
    yes: tuple[str, ...] = ()  # the user's own words for a vote
    no: tuple[str, ...] = ()
    abstain: tuple[str, ...] = ()
    question: str = SEXISM  # that a moderator's decision is read as a vote on

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (column_name(self.text_column),) if self.text_column else TEXT_COLUMNS

    def texts_in(self, row: dict[str, Any]) -> list[str]:
        """The row's columns that may hold its text."""
        return [name for name in self.text_columns if name in row or ("." in name and at_path(row, name))]


def column_name(cell: str) -> str:
    return " ".join(cell.split()).lower()


def at_path(value: Any, path: str, depth: int = 0) -> Any:
    """A nested field, such as data.text. A list on the way gives a list."""
    if isinstance(value, list) and path and depth < MAX_META_DEPTH:
        return [at_path(each, path, depth + 1) for each in value]
    if not path or not isinstance(value, dict):
        return None if path else value
    step, _, rest = path.partition(".")
    return next((at_path(v, rest, depth + 1) for key, v in value.items() if column_name(key) == step), None)
