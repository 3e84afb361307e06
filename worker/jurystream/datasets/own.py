"""A user's own posts, with any number of yes-or-no votes on each."""

import hashlib
import re
from typing import Any

from jurystream.datasets.item import Item, Vote
from jurystream.datasets.rows import FileError, Layout, column_name
from jurystream.messages import Post, Source, parse_json
from jurystream.questions import NO, YES

VOTE_COLUMNS = ("votes", "vote", "labels", "label", "sexist")
ANSWERS = dict.fromkeys(["1", "yes", "y", "true", "ja", "wahr", "sí", "si", "verdadero", "sexist"], YES)
ANSWERS |= dict.fromkeys(["0", "no", "n", "false", "nein", "falsch", "falso", "not sexist"], NO)


def item(row: dict[str, Any], number: int, source: Source, layout: Layout, with_votes: bool) -> Item:
    present = [name for name in layout.text_columns if name in row]
    if not present or (len(present) > 1 and "text" not in present):
        raise FileError(f"which of {', '.join(row)} holds the text? Name it with --text-column")
    text = row[present[0]]
    fields = {name: row.get(name) for name in Post.model_fields} | {"text": text}
    fields["id"] = _cell(row, layout.id_column, "id")
    fields["lang"] = _cell(row, layout.lang_column, "lang", "language")
    fields |= {name: _typed(name, value) for name, value in fields.items() if name != "text"}
    annotator = _typed("annotator", _cell(row, layout.annotator_column, "annotator", "moderator"))
    if fields["id"] is None:  # the checksum keeps two files' posts from passing for each other
        checksum = hashlib.sha256(str(text).encode(errors="replace")).hexdigest()
        # In a file with a row for each vote, the text is all that says which post is meant.
        fields["id"] = checksum[:16] if annotator and with_votes else f"{number}-{checksum[:8]}"
    found = Item(Post.of(fields), source, "binary")
    if with_votes:
        for column in layout.votes_column or [None]:
            voter = annotator or (column if len(layout.votes_column) > 1 else None)
            labels = _answers(_cell(row, column, *VOTE_COLUMNS))
            add_votes(found, [Vote(label, str(voter) if voter else None) for label in labels])
    return found


def add_votes(found: Item, votes: list[Vote]) -> None:
    found.votes += votes
    if found.votes:
        share = sum(vote.label == YES for vote in found.votes) / len(found.votes)
        found.soft = {"sexist": {NO: 1 - share, YES: share}}
        found.hard = {} if share == 0.5 else {"sexist": YES if share > 0.5 else NO}


def _cell(row: dict[str, Any], named: str | None, *usual: str) -> Any:
    if named and column_name(named) not in row:
        raise FileError(f"no column named {named}; there are {', '.join(row)}")
    return next((row[name] for name in ([column_name(named)] if named else usual) if name in row), None)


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


def _answers(cell: Any) -> list[str]:
    if isinstance(cell, list):
        return [answer for vote in cell for answer in _answers(vote)]
    written = "" if cell is None else column_name(str(cell)).replace("_", " ")
    if written in ("0,0", "1,0"):
        raise FileError(f"is {written} a decimal number or two votes? Write {written[0]} or {written[0]};0")
    words = [word.removesuffix(".0") for word in re.findall(r"""not sexist|[^\s,;|'"\[\]]+""", written)]
    if unknown := [word for word in words if word not in ANSWERS]:
        raise FileError(f"the vote {unknown[0][:20]!r} is neither yes nor no (nor 1 or 0, true or false)")
    return [ANSWERS[word] for word in words]
