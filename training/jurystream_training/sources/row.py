"""What the open data sets have in common, and the word lists that sort rows with no label for sexism."""

import hashlib
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

Part = Literal["training", "validation", "test"]
PARTS: dict[str, Part] = {"train": "training", "dev": "validation", "val": "validation", "test": "test"}

WOMEN = re.compile(
    r"\b(wom[ae]n|girl|female|lad(y|ies)|wi(fe|ves)|mother|mom|feminis|gender|sexis|misog"
    r"|\w*frau|weib|mädchen|mädel|mutter|mütter|dame|tochter|töchter|freundin"
    r"|mujer|chica|niña|señora|madre|esposa|novia|femenin|feminazi|machis)"
    r"|[👩👧👵👸🤰♀🚺🧕💃]",
    re.IGNORECASE,
)
SLURS = re.compile(
    r"\b(bitch|slut|whore|cunt|skank|hoes?\b|thot|pussy|tits|rap(e|ing)"
    r"|\w*(schlampe|fotze|hure|nutte|tussi|miststück)|luder|weiber|emanze|zicke|kuh\b|hexe|titten|ziege|gans\b"
    r"|put(a|ita|on)|zorra|perra|bruja|yegua|ramera|golfa|guarra|maraca|vieja|gorda|loca|tetas|furcia|fulana)",
    re.IGNORECASE,
)


class Row(NamedTuple):
    text: str
    lang: str
    part: Part
    share: float | None  # how sure it is to be sexist. None: nobody checked, and it might be
    kinds: Mapping[str, float] | None = None  # of a sexist row, if they are known
    reported: bool = False  # it tells of sexism, or condemns it
    ordinary: bool = False  # it stands for a platform's usual traffic


def part_by_hash(key: str, validation: float, test: float) -> Part:
    place = int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) / 2**32
    return "validation" if place < validation else "test" if place < validation + test else "training"


def unchecked(text: str, lang: str, part: Part, offensive: bool = False) -> Row:
    """A row with no label for sexism. It is taught as harmless only if no word casts doubt on that.

    Held-out rows are not sorted by their words, which would flatter the share that is flagged.
    """
    doubtful = SLURS.search(text) or (offensive and WOMEN.search(text))
    unknown = doubtful if part == "training" else offensive
    return Row(text, lang, part, None if unknown else 0.0, ordinary=not offensive)
