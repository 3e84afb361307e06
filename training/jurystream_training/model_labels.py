"""Learn from what `label` wrote, beside moderators' votes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jurystream.datasets.model_labelled import text_key
from jurystream.model.manifest import SEXISM
from jurystream.schemes.binary import KIND_LABELS, KINDS
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import YES
from jurystream_training.sources import targets_of

CREDIT = "Model-labelled posts of the platform, from `jurystream label`"


def joined(items: Sequence[Item]) -> Iterator[Item]:
    """A text that has both votes and model labels becomes one post."""
    voted = {text_key(item.post.text) for item in items if item.share is not None}
    labels = {
        key: item.model_labels
        for item in items
        if item.model_labels and (key := text_key(item.post.text)) in voted
    }
    for item in items:
        if not (found := labels.get(text_key(item.post.text))):
            yield item
        elif not item.model_labels:
            yield replace(item, model_labels=found)


def with_targets(item: Item) -> Item:
    """Model labels answer each question that the post has no votes on."""
    if not item.model_labels:
        return item
    answers = {"sexist" if name == SEXISM else name: x for name, x in item.model_labels.items()}
    answers |= {name: shares[YES] for name, shares in item.soft.items()}
    share, reported = answers.get("sexist"), answers.pop("reported", None)
    given = [answers.pop(f"{KINDS}.{kind}") for kind in KIND_LABELS if f"{KINDS}.{kind}" in answers]
    kinds: dict[str, float | None] = dict.fromkeys(KIND_LABELS)
    if len(given) == len(kinds) and share is not None and (share < 0.5 or max(given)):
        kinds = {kind: min(x, share) for kind, x in zip(KIND_LABELS, given, strict=True)}
    return replace(item, soft=targets_of(answers, kinds, reported), share=share)
