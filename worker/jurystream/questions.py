"""The questions that the two shared tasks put to their annotators, and the possible answers."""

from collections.abc import Sequence

SEVERITIES = ["0-Kein", "1-Gering", "2-Vorhanden", "3-Stark", "4-Extrem"]
GERMS_FLAGS = ["bin_maj", "bin_one", "bin_all", "disagree_bin"]

NO, YES = "NO", "YES"
INTENTIONS = ["DIRECT", "REPORTED", "JUDGEMENTAL"]
MEME_INTENTIONS = ["DIRECT", "JUDGEMENTAL"]
CATEGORIES = [
    "IDEOLOGICAL-INEQUALITY",
    "STEREOTYPING-DOMINANCE",
    "OBJECTIFICATION",
    "SEXUAL-VIOLENCE",
    "MISOGYNY-NON-SEXUAL-VIOLENCE",
]
COHORTS = [f"{gender}{age}" for gender in "fm" for age in ("18", "23", "46")]


def intentions(source: str) -> list[str]:
    return MEME_INTENTIONS if source == "memes" else INTENTIONS


def germs_flags(sexist_votes: int, panel: int) -> dict[str, bool]:
    return {
        "bin_maj": sexist_votes * 2 > panel,
        "bin_one": sexist_votes > 0,
        "bin_all": sexist_votes == panel,
        "disagree_bin": 0 < sexist_votes < panel,
    }


def germs_spread(shares: Sequence[float]) -> dict[str, dict[str, float]]:
    """Both distributions, from the shares of the five severities."""
    return {
        "dist_bin": {"0": shares[0], "1": 1 - shares[0]},
        "dist_multi": dict(zip(SEVERITIES, shares, strict=True)),
    }
