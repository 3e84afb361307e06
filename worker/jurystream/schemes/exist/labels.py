"""The three questions that EXIST put to its annotators, and the possible answers."""

from collections.abc import Sequence

from jurystream.messages import Labels, Spread
from jurystream.schemes.scheme import NO, YES

QUESTIONS = ["sexist", "intention", "categories"]
INTENTIONS = ["DIRECT", "REPORTED", "JUDGEMENTAL"]
MEME_INTENTIONS = ["DIRECT", "JUDGEMENTAL"]
CATEGORIES = [
    "IDEOLOGICAL-INEQUALITY",
    "STEREOTYPING-DOMINANCE",
    "OBJECTIFICATION",
    "SEXUAL-VIOLENCE",
    "MISOGYNY-NON-SEXUAL-VIOLENCE",
]
COHORTS = [f"cohort_{gender}{age}" for gender in "fm" for age in ("18", "23", "46")]
AGREED = 5 / 6


def own_name(name: str, source: str) -> str:
    """Memes have stages and parameters of their own. They have no demographics, so no cohorts."""
    return f"meme_{name}" if source == "memes" and name not in COHORTS else name


def intentions(source: str) -> list[str]:
    return MEME_INTENTIONS if source == "memes" else INTENTIONS


def task_number(source: str, question: str) -> int:
    return QUESTIONS.index(question) + (4 if source == "memes" else 1)


def choices(source: str, question: str) -> list[str]:
    return [NO, *{"sexist": [YES], "intention": intentions(source), "categories": CATEGORIES}[question]]


def spread(source: str, yes: float, intention: Sequence[float], categories: Sequence[float]) -> Spread:
    return {
        "sexist": {NO: 1 - yes, YES: yes},
        "intention": {NO: 1 - yes, **dict(zip(intentions(source), intention, strict=True))},
        "categories": {NO: 1 - yes, **dict(zip(CATEGORIES, categories, strict=True))},
    }


def hard_labels(
    source: str, sexist: bool, intention: list[float], categories: list[float], category_from: float
) -> Labels:
    """A sexist post has an intention and at least one category. Any other has neither."""
    if not sexist:
        return {"sexist": False, "intention": None, "categories": []}
    least = min(category_from, max(categories))
    return {
        "sexist": True,
        "intention": intentions(source)[intention.index(max(intention))],
        "categories": [name for name, share in zip(CATEGORIES, categories, strict=True) if share >= least],
    }
