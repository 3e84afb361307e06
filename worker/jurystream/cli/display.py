"""Verdicts for people: the evidence marked, the spread in words, and nothing that a terminal would obey."""

from collections.abc import Iterator
from itertools import zip_longest
from textwrap import shorten

from rich.console import Console
from rich.text import Text

from jurystream.excerpts import CONTROL, excerpt, printable
from jurystream.messages import DEFAULT_PANEL, Label, Verdict
from jurystream.model.manifest import SEXISM

LIKELY = 0.5
STYLES = {"allow": "green", "review": "bold yellow", "hold": "bold red"}


def json_line(text: str) -> str:
    """JSON with those control codes escaped that JSON itself lets stand."""
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def in_words(label: Label, panel: int) -> str:
    if label.score is None:
        causes = {
            "empty": "nothing to read",
            "no_words": "a picture with no words",
            "unread_picture": "a picture that was not read",
            "unsupported_language": f"no model for {label.lang or 'its language'}",
            "failed": "it failed, and `jurystream dead-letters` says why",
        }
        return f"not scored: {causes.get(label.status, label.status)}"
    others = ", ".join(_with_chance(label, reason) for reason in label.reasons if reason != SEXISM)
    if not _for_sexism(label) and others:
        return f"flagged for {others}, not for sexism"
    sexism = f"about {round(label.score * panel)} of {panel} would call this sexist"
    return f"{sexism}, and flagged for {others}" if others else sexism


def _for_sexism(label: Label) -> bool:
    """A label from before there were reasons has none."""
    return label.action != "allow" and (SEXISM in label.reasons or not (label.reasons or label.pictures))


def _chance(label: Label, question: str) -> float | None:
    return ((label.kinds or {}) | (label.attributes or {}) | {SEXISM: label.score}).get(question)


def _with_chance(label: Label, question: str) -> str:
    chance = _chance(label, question)
    return question.replace("_", " ") + ("" if chance is None else f" {chance:.2f}")


def _details(label: Label) -> str:
    """The kinds of sexism, if it was flagged for that, and the likely attributes that led to no action."""
    kinds = [kind for kind, chance in (label.kinds or {}).items() if chance >= LIKELY] or [
        key if value is True else ", ".join(value) if isinstance(value, list) else value
        for key, value in (label.labels or {}).items()
        if value
    ]
    attributes = [
        _with_chance(label, name)
        for name, chance in (label.attributes or {}).items()
        if chance >= LIKELY and name not in label.reasons
    ]
    found = f"  ({', '.join(kinds)})" if kinds and _for_sexism(label) else ""
    return found + (f"  also {', '.join(attributes)}" if attributes else "")


def show(
    console: Console, label: Label, text: str | None, panel: int = DEFAULT_PANEL, parent: str | None = None
) -> None:
    """The figure beside the action is the chance of sexism, unless only something else was flagged."""
    questions = [SEXISM] if _for_sexism(label) else label.reasons or [SEXISM]
    chances = [chance for question in questions if (chance := _chance(label, question)) is not None]
    line = Text.assemble(
        (f"{label.action:<6}", STYLES[label.action]),
        " ",
        f"{max(chances):.2f}" if chances else "  – ",
        printable(f"  {label.key}  {in_words(label, panel)}"),
        (printable(_details(label)), "dim"),
    )
    console.print(line, soft_wrap=True)
    if parent and parent.strip():
        console.print(
            Text.assemble(" " * 13, (f"in reply to: {excerpt(parent, None, 100)[2]}", "dim")), soft_wrap=True
        )
    if text and text.strip():
        before, marked, after = excerpt(text, label.evidence, 160)
        if marked and not console.color_system:
            marked = f"»{marked}«"
        console.print(Text.assemble(" " * 13, before, (marked, "bold underline"), after), soft_wrap=True)
    for note in _about_pictures(label):
        console.print(Text.assemble(" " * 13, printable(note)), soft_wrap=True)


def _about_pictures(label: Label) -> Iterator[str]:
    texts = label.picture_texts if isinstance(label, Verdict) else []
    for number, (picture, text) in enumerate(zip_longest(label.pictures, texts)):
        notes = [f'"{shorten(text, 320, placeholder="…")}"'] if text else []
        if picture.status != "read":
            notes.append(f"not read: {picture.cause}" if picture.cause else "no words")
        if label.evidence and label.evidence.box and label.evidence.picture == number:
            notes.append("the words from {},{} to {},{} decided".format(*label.evidence.box))
        if notes:
            yield f"[picture] {'; '.join(notes)}"
