"""Numbers, times and posts as the templates show them."""

import html
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

LANGUAGES = {"de": "German", "en": "English", "es": "Spanish", "fr": "French", "it": "Italian"}
LANGUAGES |= {"pt": "Portuguese", "nl": "Dutch", "pl": "Polish", "tr": "Turkish", "": "Unknown"}
LANGUAGES |= {"ar": "Arabic", "ca": "Catalan", "cs": "Czech", "da": "Danish", "el": "Greek", "fa": "Persian"}
LANGUAGES |= {"fi": "Finnish", "he": "Hebrew", "hi": "Hindi", "hr": "Croatian", "hu": "Hungarian"}
LANGUAGES |= {"ja": "Japanese", "ko": "Korean", "no": "Norwegian", "ro": "Romanian", "ru": "Russian"}
LANGUAGES |= {"sr": "Serbian", "sv": "Swedish", "uk": "Ukrainian", "zh": "Chinese"}
TAG = re.compile(r"(</?[a-zA-Z][^<>]*+>)")
ANSWERS = {
    "dist_multi": {
        "0-Kein": "not sexist",
        "1-Gering": "slightly",
        "2-Vorhanden": "clearly",
        "3-Stark": "strongly",
        "4-Extrem": "extremely",
    },
    "intention": {
        "NO": "not sexist",
        "JUDGEMENTAL": "condemns it",
        "REPORTED": "reports it",
        "DIRECT": "means it",
    },
}


class Part(NamedTuple):
    name: str
    start: float
    share: float
    shade: int


def language(code: str) -> str:
    return LANGUAGES.get(code, code)


def count(number: float) -> str:
    return f"{number:,.0f}"


def percent(share: float) -> str:
    return f"{share:.{1 if 0 < share < 0.0995 or 0.995 <= share < 1 else 0}%}"


def duration(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def ago(moment: float) -> str:
    return "just now" if (seconds := time.time() - moment) < 120 else f"{duration(seconds)} ago"


def stamp(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


def marked(text: str, evidence: Mapping[str, Any] | None) -> tuple[str, str, str]:
    start, end = (evidence["start"], evidence["end"]) if evidence else (0, 0)
    return text[:start], text[start:end], text[end:]


def tags(markup: str) -> list[tuple[bool, str]]:
    """HTML as its tags and the words between them. A tag stays in view, since it can hold abuse too."""
    return [(at % 2 == 1, html.unescape(piece)) for at, piece in enumerate(TAG.split(markup)) if piece]


def panel(spread: Mapping[str, Any]) -> list[Part]:
    """How a research bundle expects its panel to vote. The first answer is the harmless one."""
    for question, answers in ANSWERS.items():
        if shares := spread["expected"].get(question):
            parts, start = [], 0.0
            for place, (answer, name) in enumerate(answers.items()):
                shade = place and place + 5 - len(answers)
                parts.append(Part(name, start, share := shares.get(answer, 0), shade))
                start += share
            return parts
    return []
