"""Verdicts for people: the evidence marked, the spread in words, and nothing that a terminal would obey."""

from rich.console import Console
from rich.text import Text

from jurystream.excerpts import CONTROL, excerpt, printable
from jurystream.messages import DEFAULT_PANEL, Label

STYLES = {"allow": "green", "review": "bold yellow", "hold": "bold red"}


def json_line(text: str) -> str:
    """JSON with those control codes escaped that JSON itself lets stand."""
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def in_words(label: Label, panel: int) -> str:
    if label.score is None:
        causes = {
            "empty": "nothing to read",
            "unsupported_language": f"no model for {label.lang or 'its language'}",
            "failed": "it failed, and `jurystream dead-letters` says why",
        }
        return f"not scored: {causes.get(label.status, label.status)}"
    return f"about {round(label.score * panel)} of {panel} would call this sexist"


def show(console: Console, label: Label, text: str | None, panel: int = DEFAULT_PANEL) -> None:
    found = [
        key if value is True else ", ".join(value) if isinstance(value, list) else value
        for key, value in (label.labels or {}).items()
        if value and label.action != "allow"
    ]
    likely = [
        kind for kind, chance in (label.kinds or {}).items() if chance >= 0.5 and label.action != "allow"
    ]
    found = likely or found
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
