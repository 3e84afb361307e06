"""What the open data sets have in common."""

import hashlib
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

Part = Literal["training", "validation", "test"]
PARTS: dict[str, Part] = {"train": "training", "dev": "validation", "val": "validation", "test": "test"}

# Only to choose how often a row is shown. No label comes from it.
WOMEN = re.compile(
    r"\b(wom[ae]n|girl|female|lad(y|ies)|wi(fe|ves)|mother|mom|feminis|gender|sexis|misog|she\b|her\b"
    r"|\w*frau|weib|mädchen|mädel|mutter|mütter|dame|tochter|töchter|freundin"
    r"|mujer|chica|niña|señora|madre|esposa|novia|femenin|feminazi|machis|ella\b|actri(z|ces)"
    r"|femme|fille|féminis|meuf|elle\b|donn[ae]\b|ragazz[ae]|moglie|femmin|mulher|menina|garota|ela\b|mãe)"
    r"|[👩👧👵👸🤰♀🚺🧕💃]",
    re.IGNORECASE,
)


class Row(NamedTuple):
    """A text, with what its publisher says of it. None: the publisher did not ask."""

    text: str
    lang: str
    part: Part
    sexist: float | None = None
    kinds: Mapping[str, float] | None = None  # of a sexist row
    toxic: float | None = None
    reported: bool = False  # it tells of sexism, or condemns it
    ordinary: bool = False  # it stands for a platform's usual traffic


def part_by_hash(key: str, validation: float, test: float) -> Part:
    place = int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) / 2**32
    return "validation" if place < validation else "test" if place < validation + test else "training"


def key_of(text: str) -> str:
    """What our labels are filed under. Letter case and spacing make no difference."""
    return hashlib.sha256(" ".join(text.lower().split()).encode()).hexdigest()[:12]
