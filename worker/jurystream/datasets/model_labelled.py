"""A row of what `label` writes: a post with a language model's digits. They are never taken for votes."""

import hashlib
import json
from typing import Any

from jurystream.errors import FileError
from jurystream.messages import Post, Source
from jurystream.referee.prompt import HIGHEST, digits_in
from jurystream.schemes.binary import Binary
from jurystream.schemes.item import Item

DIGITS, BY = "model_labelled", "labelled_by"


def text_key(text: str) -> str:
    """Spacing makes no difference."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:24]


def line(post: Post, digits: dict[str, int], by: str) -> bytes:
    fields = post.model_dump(include={"id", "text", "lang", "format"}, exclude_defaults=True)
    return json.dumps({BY: by, DIGITS: digits, **fields}).encode() + b"\n"


def is_row(row: dict[str, Any]) -> bool:
    return BY in row and DIGITS in row


def item(row: dict[str, Any], source: Source) -> Item:
    """Its id is made from its text, so that it meets no id in a file of votes."""
    given = row[DIGITS]
    if not isinstance(given, dict) or not (digits := digits_in(json.dumps(given), list(given))):
        raise FileError(f"{DIGITS} must give each question a digit from 0 to {HIGHEST}")
    post = Post.of(row | {"id": f"model-labelled-{text_key(str(row.get('text')))}"})
    shares = {question: digit / HIGHEST for question, digit in digits.items()}
    return Item(post, source, Binary.name, model_labels=shares)
