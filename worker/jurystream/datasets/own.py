"""A user's own posts, with any number of yes-or-no votes on each."""

import hashlib
import re
from functools import cache
from typing import Any

from jurystream.datasets.rows import Layout, column_name
from jurystream.errors import FileError
from jurystream.messages import MAX_META_DEPTH, Post, Source, parse_json
from jurystream.schemes.binary import Binary, add_votes
from jurystream.schemes.item import Item, Vote
from jurystream.schemes.scheme import NO, YES

SCHEME = Binary.name
VOTE_COLUMNS = ("votes", "vote", "labels", "label", "sexist")
WORD = r"""[^\s,;|'"\[\]]"""
ANSWERS = dict.fromkeys(["1", "yes", "y", "true", "ja", "wahr", "sí", "si", "verdadero", "sexist"], YES)
ANSWERS |= dict.fromkeys(["0", "no", "n", "false", "nein", "falsch", "falso", "not sexist"], NO)


def item(row: dict[str, Any], number: int, source: Source, layout: Layout, with_votes: bool) -> Item:
    present = [name for name in layout.text_columns if name in row or _at_path(row, name)]
    if not present or (len(present) > 1 and "text" not in present):
        raise FileError(f"which of {', '.join(row)} holds the text? Name it with --text-column")
    text = _cell(row, present[0])
    fields = {name: row.get(name) for name in Post.model_fields} | {"text": text}
    fields["id"] = _cell(row, layout.id_column, "id")
    fields["lang"] = _cell(row, layout.lang_column, "lang", "language")
    fields |= {name: _typed(name, value) for name, value in fields.items() if name != "text"}
    annotator = _typed("annotator", _cell(row, layout.annotator_column, "annotator", "moderator"))
    if fields["id"] is None:  # the checksum keeps two files' posts from passing for each other
        checksum = hashlib.sha256(str(text).encode(errors="replace")).hexdigest()
        # In a file with a row for each vote, the text is all that says which post is meant.
        fields["id"] = checksum[:16] if annotator and with_votes else f"{number}-{checksum[:8]}"
    found = Item(Post.of(fields), source, SCHEME)
    if with_votes:
        for column in layout.votes_column or [None]:
            voter = annotator or (column if len(layout.votes_column) > 1 else None)
            cell = _cell(row, column, *VOTE_COLUMNS)
            # Two paths through one list, like annotations.user and annotations.label, pair up.
            paired = isinstance(voter, list) and isinstance(cell, list) and len(voter) == len(cell)
            for who, cast in zip(voter, cell, strict=True) if paired else [(voter, cell)]:  # type: ignore[arg-type]
                name = None if who is None or isinstance(who, list) else str(who)
                add_votes(found, [Vote(label, name) for label in _answers(cast, layout)])
    return found


def _cell(row: dict[str, Any], named: str | None, *usual: str) -> Any:
    if not named:
        return next((row[name] for name in usual if name in row), None)
    if (name := column_name(named)) in row:
        return row[name]
    if not isinstance(row.get(name.partition(".")[0], 0), dict | list | None):
        raise FileError(f"no column named {named}; there are {', '.join(row)}")
    return _at_path(row, name)


def _at_path(value: Any, path: str, depth: int = 0) -> Any:
    """A nested field, such as data.text. A list on the way gives a list."""
    if isinstance(value, list) and path and depth < MAX_META_DEPTH:
        return [_at_path(each, path, depth + 1) for each in value]
    if not path or not isinstance(value, dict):
        return None if path else value
    step, _, rest = path.partition(".")
    return next((_at_path(v, rest, depth + 1) for key, v in value.items() if column_name(key) == step), None)


def _typed(name: str, value: Any) -> Any:
    """A table's cell, which is always text, as the type of its field."""
    if not isinstance(value, str):
        return value
    if not (value := value.strip()):
        return None
    if name in ("revision", "panel_size") and (whole := re.fullmatch(r"(\d{1,19})(?:[.,]0+)?", value)):
        return int(whole[1])
    if name == "annotators":
        return re.findall(r"""[^\s,;|'"\[\]]+""", value)
    if name == "meta":
        return parse_json(value)
    return value.lower() if name == "format" else value


def _answers(cell: Any, layout: Layout) -> list[str]:
    if isinstance(cell, list):
        return [answer for vote in cell for answer in _answers(vote, layout)]
    written = "" if cell is None else _plain(str(cell))
    if written in ("0,0", "1,0"):
        raise FileError(f"is {written} a decimal number or two votes? Write {written[0]} or {written[0]};0")
    meanings, word = _vocabulary(layout.yes, layout.no)
    words = [found if found in meanings else found.removesuffix(".0") for found in word.findall(written)]
    if unknown := [found for found in words if found not in meanings]:
        raise FileError(
            f"the vote {unknown[0][:20]!r} is neither yes nor no (nor 1 or 0, true or false): "
            "say what it means with --yes or --no"
        )
    return [meanings[found] for found in words]


def _plain(words: str) -> str:
    return column_name(words.replace("_", " "))


@cache
def _vocabulary(yes: tuple[str, ...], no: tuple[str, ...]) -> tuple[dict[str, str], re.Pattern[str]]:
    """What each word means, and a pattern for one vote. The user's words win, and may be phrases."""
    if both := set(map(_plain, yes)) & set(map(_plain, no)):
        raise FileError(f"{min(both)!r} is given as both --yes and --no")
    meanings = ANSWERS | dict.fromkeys(map(_plain, yes), YES) | dict.fromkeys(map(_plain, no), NO)
    phrases = "|".join(re.escape(phrase) for phrase in sorted(filter(None, meanings), key=len, reverse=True))
    return meanings, re.compile(rf"(?:{phrases})(?!{WORD})|{WORD}+")
