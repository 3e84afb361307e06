"""Comments from WordPress's and Disqus's XML. No tree is built, and no entity is expanded or fetched."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from jurystream.datasets.layout import Row
from jurystream.errors import FileError
from jurystream.messages import MAX_META_DEPTH, MAX_RECORD_BYTES

# XML forbids these, and WordPress writes them as its commenters typed them.
FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
WORDPRESS_STATUSES = {"1": "approved", "0": "pending", "post-trashed": "pending"}
DISQUS_STATUSES = [
    ("isspam", "true", "spam"),
    ("isdeleted", "true", "deleted"),
    ("isapproved", "false", "pending"),
]


def _wordpress(found: dict[str, str]) -> dict[str, Any]:
    status, parent = (found.get(name, "").strip() for name in ("comment_approved", "comment_parent"))
    return {
        "id": found.get("comment_id"),
        "text": found.get("comment_content"),  # not `html`: WordPress shows its line breaks
        "parent_id": None if parent == "0" else parent,
        "status": WORDPRESS_STATUSES.get(status, status),
    }


def _disqus(found: dict[str, str]) -> dict[str, Any]:
    marks = (
        status for name, value, status in DISQUS_STATUSES if found.get(name, "").strip().lower() == value
    )
    return {
        "id": found.get("post@id"),
        "text": found.get("message"),
        "format": "html",
        "parent_id": found.get("parent@id"),
        "status": next(marks, "approved"),
    }


class Export(NamedTuple):
    path: list[str]  # from the root to a comment
    row: Callable[[dict[str, str]], dict[str, Any]]


EXPORTS = {
    "rss": Export(["rss", "channel", "item", "comment"], _wordpress),
    "disqus": Export(["disqus", "post"], _disqus),
}


def xml_rows(chunks: Iterable[str]) -> Iterator[Row]:
    comments = _Comments()
    parser = DefusedXMLParser(target=comments, forbid_dtd=True)
    try:
        for chunk in chunks:
            comments.held += len(chunk)
            parser.feed(FORBIDDEN.sub(" ", chunk))
            yield from comments.take()
            if comments.held > MAX_RECORD_BYTES:
                raise FileError(f"a comment or a tag is longer than {MAX_RECORD_BYTES} characters")
        parser.close()
    except ParseError as error:
        raise FileError(f"the XML is broken or cut short: {error}") from None
    except DefusedXmlException:
        raise FileError(
            "XML with a DOCTYPE is not read, and no export of WordPress or Disqus has one"
        ) from None
    yield from comments.take()
    if not comments.count:
        raise FileError("this XML holds no comments of WordPress or Disqus")


class _Comments:
    """The parser's target. It gathers each comment's child elements and attributes."""

    def __init__(self) -> None:
        self.count = 0
        self.held = 0  # characters since the parser was last outside any comment and tag
        self._path: list[str] = []
        self._fields: dict[str, list[str]] | None = None
        self._rows: list[Row] = []

    def take(self) -> list[Row]:
        rows, self._rows = self._rows, []
        return rows

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._path.append(name := _local(tag))
        if len(self._path) == 1:
            if name not in EXPORTS:
                raise FileError(
                    f"this is XML with the root <{name[:40]}>, and only WordPress's and Disqus's is read: "
                    "convert it to CSV or JSON. If each line is a post, use --file-type text"
                )
            self._export = EXPORTS[name]
        if len(self._path) > MAX_META_DEPTH:
            raise FileError("the XML is nested too deeply")
        if self._path == self._export.path:
            self._fields = {}
        if self._fields is not None:
            self._fields |= {f"{name}@{_local(key)}": [value] for key, value in attributes.items()}
            self.data(" " if len(self._path) > len(self._export.path) + 1 and name in ("p", "br") else "")

    def data(self, text: str) -> None:
        if self._fields is None:
            self.held = 0
        elif len(self._path) > (depth := len(self._export.path)):
            self._fields.setdefault(self._path[depth], []).append(text)

    def end(self, _: str) -> None:
        if self._fields is not None and self._path == self._export.path:
            self.count += 1
            found = {name: "".join(parts) for name, parts in self._fields.items()}
            self._rows.append((f"comment {self.count}", self._export.row(found)))
            self._fields = None
        self._path.pop()
        self.data("")


def _local(name: str) -> str:
    """Without its namespace, which differs among WordPress's versions."""
    return name.rpartition("}")[2].lower()
