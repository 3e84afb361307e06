"""A user's own posts, with any number of yes-or-no votes on each."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import Any

from jurystream.datasets.layout import Layout, at_path, column_name
from jurystream.errors import FileError
from jurystream.messages import MAX_TEXT, PICTURE_FIELDS, Post, Source, parse_json
from jurystream.schemes.binary import Binary, add_votes
from jurystream.schemes.item import Item, Vote
from jurystream.schemes.scheme import NO, YES

SCHEME = Binary.name
VOTE_COLUMNS = ("votes", "vote", "labels", "label", "sexist")
WORD = r"""[^\s,;|'"\[\]]"""
ANSWERS = dict.fromkeys(["1", "yes", "y", "true", "ja", "wahr", "sí", "si", "verdadero", "sexist"], YES)
ANSWERS |= dict.fromkeys(["0", "no", "n", "false", "nein", "falsch", "falso", "not sexist"], NO)
ABSTAINS = ""
ANSWERS |= dict.fromkeys(["nan", "n/a", "#n/a", "na", "<na>", "null", "-", "pending"], ABSTAINS)
NO_TEXT = "rows with no text"
COLUMNS_SHOWN = 40
COUNT = re.compile(r"[-+]?\d+(\.\d+)? ?[km]?")
ID_LIKE = re.compile(r"root|(?=\D*\d)[\w.:/-]+|[\w.-]{20,}", re.ASCII)


def item(
    row: dict[str, Any],
    number: int,
    source: Source,
    layout: Layout,
    with_votes: bool,
    find_text: Callable[[str], str | None],
    left_out: Counter[str],
) -> Item | None:
    """None if the row has nothing to judge. `find_text` gives the text of another post, by its id."""
    text = text_of(row, layout)
    fields = {name: row.get(name) for name in Post.model_fields} | {"text": text}
    fields["id"] = id_of(row, layout)
    fields["lang"] = _cell(row, layout.lang_column, "lang", "language")
    fields["parent"] = _parent(row, layout, fields["id"], find_text)
    fields |= {name: _typed(name, value) for name, value in fields.items() if name != "text"}
    if text is None and not any(fields[name] for name in PICTURE_FIELDS):
        left_out[NO_TEXT] += 1
        return None
    annotator = _typed("annotator", _cell(row, layout.annotator_column, "annotator", "moderator"))
    if fields["id"] is None:  # the checksum keeps two files' posts from passing for each other
        content = "".join(str(fields[name]) for name in ("text", *PICTURE_FIELDS) if fields[name])
        checksum = hashlib.sha256(content.encode(errors="replace")).hexdigest()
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
                answers = _answers(cast, layout)
                add_votes(found, [Vote(label, name) for label in answers if label != ABSTAINS])
                left_out["votes that are neither yes nor no"] += answers.count(ABSTAINS)
    return found


def text_of(row: dict[str, Any], layout: Layout) -> Any:
    present = layout.texts_in(row)
    if not present and row.keys() & PICTURE_FIELDS and row.keys() <= {*Post.model_fields, *VOTE_COLUMNS}:
        return None  # only a picture. With any other column, that might be the text
    if not present or (len(present) > 1 and "text" not in present):
        nested = not present and any(isinstance(value, list) for value in row.values())
        raise FileError(
            f"which of {_columns(row)} holds the text? Name it with --text-column"
            + (", or name a list of posts with --list" if nested else "")
        )
    text = _cell(row, present[0])
    return None if _is_nan(text) else text


def id_of(row: dict[str, Any], layout: Layout) -> Any:
    return _typed("id", _cell(row, layout.id_column, "id"))


def counts_likes(rows: Iterable[dict[str, Any]], layout: Layout) -> bool:
    """Whether the column `votes` holds only numbers, and some that are no yes or no."""
    meanings, _ = _vocabulary(layout.yes, layout.no, layout.abstain)
    found = False
    for row in rows:
        written = "" if row.get("votes") is None else _plain(str(row["votes"])).removesuffix(".0")
        if written and written not in meanings:
            if not COUNT.fullmatch(written):
                return False
            found = True
    return found


def _parent(row: dict[str, Any], layout: Layout, own: Any, find_text: Callable[[str], str | None]) -> Any:
    """Exports give an id under `parent`, where a post gives a text."""
    column = column_name(layout.parent_id_column or "parent_id")
    given = _typed("id", row.get("parent"))
    key = _typed("id", at_path(row, column) if "." in column and column not in row else row.get(column))
    text = row["parent"] if isinstance(given, str) and not ID_LIKE.fullmatch(given[:256]) else None
    if text and len(text.split(maxsplit=1)) > 1:
        return text
    key = given if key is None else key
    found = find_text(key) if isinstance(key, str) and key != own else None
    return text if found is None else found[:MAX_TEXT]


def _columns(row: dict[str, Any]) -> str:
    return ", ".join(islice(row, COLUMNS_SHOWN)) + ", …" * (len(row) > COLUMNS_SHOWN)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _cell(row: dict[str, Any], named: str | None, *usual: str) -> Any:
    if not named:
        return next((row[name] for name in usual if name in row), None)
    if (name := column_name(named)) in row:
        return row[name]
    if not isinstance(row.get(name.partition(".")[0], 0), dict | list | None):
        raise FileError(f"no column named {named}; there are {_columns(row)}")
    return at_path(row, name)


def _typed(name: str, value: Any) -> Any:
    """A cell as the type of its field. A table has only text, and pandas writes floats beside a gap."""
    if _is_nan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:  # past that, digits are lost
        value = int(value)
    if name == "id" and type(value) is int:
        return str(value)
    if not isinstance(value, str):
        return value
    if not (value := value.strip()):
        return None
    if name in ("id", "annotator") and (whole := re.fullmatch(r"(\d+)[.,]00?", value)):
        return whole[1]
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
    meanings, word = _vocabulary(layout.yes, layout.no, layout.abstain)
    words = [found if found in meanings else found.removesuffix(".0") for found in word.findall(written)]
    if unknown := [found for found in words if found not in meanings]:
        raise FileError(
            f"the vote {unknown[0][:20]!r} is neither yes nor no (nor 1 or 0, true or false): "
            "say what it means with --yes or --no, or leave it out with --abstain"
        )
    return [meanings[found] for found in words]


def _plain(words: str) -> str:
    return column_name(words.replace("_", " "))


@cache
def _vocabulary(
    yes: tuple[str, ...], no: tuple[str, ...], abstain: tuple[str, ...]
) -> tuple[dict[str, str], re.Pattern[str]]:
    """What each word means, and a pattern for one vote. The user's words win, and may be phrases."""
    if both := set(map(_plain, yes)) & set(map(_plain, no)):
        raise FileError(f"{min(both)!r} is given as both --yes and --no")
    meanings = ANSWERS | dict.fromkeys(map(_plain, abstain), ABSTAINS)
    meanings |= dict.fromkeys(map(_plain, yes), YES) | dict.fromkeys(map(_plain, no), NO)
    phrases = "|".join(re.escape(phrase) for phrase in sorted(filter(None, meanings), key=len, reverse=True))
    return meanings, re.compile(rf"(?:{phrases})(?!{WORD})|{WORD}+")
