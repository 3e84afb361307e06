"""The question that GerMS-Detect put to its annotators, and the labels that follow from a panel's votes."""

from collections.abc import Sequence

from jurystream.messages import Spread

SEVERITIES = ["0-Kein", "1-Gering", "2-Vorhanden", "3-Stark", "4-Extrem"]
FLAGS = ["bin_maj", "bin_one", "bin_all", "disagree_bin"]


def flags(sexist_votes: int, panel: int) -> dict[str, bool]:
    return {
        "bin_maj": sexist_votes * 2 > panel,
        "bin_one": sexist_votes > 0,
        "bin_all": sexist_votes == panel,
        "disagree_bin": 0 < sexist_votes < panel,
    }


def spread(shares: Sequence[float]) -> Spread:
    """Both distributions, from the shares of the five severities."""
    return {
        "dist_bin": {"0": shares[0], "1": 1 - shares[0]},
        "dist_multi": dict(zip(SEVERITIES, shares, strict=True)),
    }
