"""Reasons in plain words: why a post is in the queue, and why it was removed."""

from collections.abc import Sequence
from typing import NamedTuple

from jurystream.messages import OTHER_RULE, Action, Label
from jurystream.model.manifest import SEXISM
from jurystream.schemes.binary import THREAT

UNREAD = "unread"


class Reason(NamedTuple):
    name: str
    finding: str  # it follows "a moderator found that it"


REASONS = {
    SEXISM: Reason("Sexism", "is sexist"),
    THREAT: Reason("Threat", "threatens, wishes or calls for violence"),
    "insult": Reason("Insult", "insults or demeans a person or a group"),
    "identity_attack": Reason("Hate", "attacks people for who they are"),
    "toxicity": Reason("Toxic", "is so rude that it drives people from the discussion"),
    OTHER_RULE: Reason("Other rule", "breaks another of the platform's rules"),
}
USUAL = list(REASONS)  # each has its digit, whatever is acted on
REASONS |= {
    "severe_toxicity": Reason("Very toxic", "is very hateful or aggressive"),
    "profanity": Reason("Profanity", "uses obscene language"),
    UNREAD: Reason("Not checked", ""),
}
KINDS = {
    "threat": "a threat or a wish of harm to a woman",
    "insult": "a slur, an insult or harassment",
    "prejudice": "a stereotype, condescension or a denial of rights",
}
NOT_READ = {
    "unsupported_language": "no model reads its language",
    "unread_picture": "its picture could not be read",
    "no_words": "its picture has no words",
    "failed": "the models failed on it",
}


def reason(question: str) -> Reason:
    words = question.replace("_", " ")
    return REASONS.get(question) or Reason(words.capitalize(), f"breaks the platform's rule on {words}")


def for_removal(act_on: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*USUAL, *act_on]))


def to_look_for(label: Label, act_on: Sequence[str]) -> list[str]:
    """The label's reasons. An allowed post gets its likeliest, so that it looks like a flagged one."""
    if label.score is None:
        return [UNREAD]
    if label.action != "allow":
        # A research bundle's label may name none, and an unread picture flags a post whose text is harmless.
        return label.reasons or [UNREAD if any(picture.unread for picture in label.pictures) else SEXISM]
    scores = (label.attributes or {}) | {SEXISM: label.score}
    return [max([name for name in act_on if name != THREAT] or act_on, key=lambda name: scores.get(name, 0))]


def hint(question: str, kind: str | None, status: str) -> str:
    """What a moderator should look for."""
    if question == UNREAD:
        return NOT_READ.get(status, NOT_READ["unread_picture"])
    if question == SEXISM and kind in KINDS:
        return f"look for {KINDS[kind]}"
    return f"see whether it {reason(question).finding}"


def statement(reasons: Sequence[str], action: Action, reopened: bool) -> str:
    """For the author of a post that was removed."""
    findings = ", and that it ".join(reason(each).finding for each in reasons)
    why = "was read again after an edit" if reopened else "came up in a routine check"
    how = (
        f"It was not flagged automatically, but {why}."
        if action == "allow"
        else "It was flagged automatically."
    )
    return f"This post was removed because a moderator found that it {findings}. {how} A person decided."
