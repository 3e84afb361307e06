"""What each stage of a GerMS bundle learns. m1 to m6 are FICODE's."""

from dataclasses import replace

from jurystream.schemes.germs.labels import SEVERITIES
from jurystream.schemes.item import Item, Target, Task, shares_of
from jurystream.schemes.scheme import VOTES


def _flag(name: str) -> Task:
    return Task(["0", "1"], lambda item: Target([0, 1] if all(item.hard[name]) else [1, 0]))


def _most_frequent(item: Item) -> Target:
    shares = list(item.soft["dist_multi"].values())
    return Target([(share == max(shares)) / shares.count(max(shares)) for share in shares])


FICODE = {
    "m1": _flag("bin_one"),
    "m2": _flag("bin_maj"),
    "m3": _flag("bin_all"),
    "m4": Task(SEVERITIES, _most_frequent).only(lambda item: all(item.hard["bin_maj"])),
    "m5": Task(SEVERITIES, _most_frequent),
    "m6": _flag("disagree_bin").only(lambda item: not all(item.hard["bin_all"])),
}
TASKS = {
    VOTES: replace(shares_of("dist_multi", SEVERITIES), single_votes=True),
    **{name: task.only(lambda item: bool(item.hard)) for name, task in FICODE.items()},
}
