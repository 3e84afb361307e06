"""Verdicts for people: the evidence marked, the spread in words, and nothing that a terminal would obey."""

import regex
from rich.console import Console
from rich.text import Text

from jurystream.messages import DEFAULT_PANEL, Evidence, Label

CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]")
STYLES = {"allow": "green", "review": "bold yellow", "hold": "bold red"}


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: " " if match[0] in "\n\r\t" else "\ufffd", text)


def json_line(text: str) -> str:
    """JSON with those control codes escaped that JSON itself lets stand."""
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def excerpt(text: str, evidence: Evidence | None, around: int) -> tuple[str, str, str]:
    """The text before the evidence, the evidence, and the text after it."""
    start, end = (evidence.start, evidence.end) if evidence else (0, 0)
    before = "…" * (start > around) + text[max(0, start - around) : start]
    marked = text[start:end][:1000] + "…" * (end - start > 1000)
    after = text[end : end + around] + "…" * (len(text) > end + around)
    return printable(before), printable(marked), printable(after)


def in_words(label: Label, panel: int) -> str:
    if label.score is None:
        return "not scored: " + (
            "nothing to read" if label.status == "empty" else f"no model for {label.lang}"
        )
    return f"about {round(label.score * panel)} of {panel} would call this sexist"


def show(console: Console, label: Label, text: str | None, panel: int = DEFAULT_PANEL) -> None:
    found = [
        key if value is True else ", ".join(value) if isinstance(value, list) else value
        for key, value in (label.labels or {}).items()
        if value and label.action != "allow"
    ]
    line = Text.assemble(
        (f"{label.action:<6}", STYLES[label.action]),
        " ",
        "  – " if label.score is None else f"{label.score:.2f}",
        printable(f"  {label.key}  {in_words(label, panel)}"),
        (printable(f"  ({', '.join(found)})") if found else "", "dim"),
    )
    console.print(line, soft_wrap=True)
    if text and text.strip():
        before, marked, after = excerpt(text, label.evidence, 160)
        if marked and not console.color_system:
            marked = f"»{marked}«"
        console.print(Text.assemble(" " * 13, before, (marked, "bold underline"), after), soft_wrap=True)
