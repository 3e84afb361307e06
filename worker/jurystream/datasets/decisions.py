"""A row of the console's export: a moderator's decision as a vote, and how many posts it stands for."""

import sys
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from jurystream.datasets.disk_list import DiskList
from jurystream.errors import FileError, describe
from jurystream.messages import OTHER_RULE, Decision, Post, Verdict
from jurystream.pictures.finding import references
from jurystream.schemes.binary import Binary, add_votes
from jurystream.schemes.item import Item, Vote
from jurystream.schemes.scheme import NO, YES

NO_RECALL = (
    "Every post with a vote was flagged, so recall can't be told. That needs decisions on a random sample of "
    "the allowed posts too, as the console's export has"
)


def was_flagged(item: Item, verdict: Verdict) -> bool:
    """When a moderator saw it, or else now. Such posts alone say nothing of those that are missed."""
    return verdict.action != "allow" if item.flagged is None else item.flagged


def is_decision(row: dict[str, Any]) -> bool:
    return "decision_id" in row and "decision" in row and "decided_at" in row


def item(row: dict[str, Any], question: str) -> Item:
    try:
        decision = Decision.model_validate(row)
    except ValidationError as error:
        raise FileError(f"not a decision: {describe(error)}") from None
    if decision.decision == "undo" or row.get("text") is None:
        raise FileError("this decision is as the topic has it. `jurystream console export` adds the text")
    # Each edit of a post has a decision of its own, so the post's id is not unique.
    post = Post.of(row | {"id": decision.decision_id})
    flagged = decision.action and (decision.action != "allow" or decision.reopened)
    found = Item(post, decision.source, Binary.name, weight=1 / decision.sample_chance, flagged=flagged)
    if question in decision.reasons:
        add_votes(found, [Vote(YES, decision.moderator)])
    elif set(decision.reasons) <= {OTHER_RULE}:  # a post that went as a threat may be sexist too, or not
        add_votes(found, [Vote(NO, decision.moderator)])
    return found


def on_text_alone(items: Sequence[Item]) -> Sequence[Item]:
    """For training, which reads no pictures. It would learn that the caption of a removed one is abuse."""

    def has_picture(item: Item) -> bool:
        return item.flagged is not None and bool(references(item.post))

    if not (count := sum(map(has_picture, items))):
        return items
    print(f"Left out decisions on posts with a picture: {count}", file=sys.stderr)
    return DiskList(item for item in items if not has_picture(item))
