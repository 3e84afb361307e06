import io

from rich.console import Console

from jurystream.cli.display import show
from jurystream.messages import Evidence, Label


def shown(text, parent=None, **fields):
    usual = {
        "id": "a\x1b[2J",
        "source": "forum",
        "revision": 0,
        "lang": "de",
        "stages": [],
        "model": None,
        "meta": {},
        "labels": None,
        "evidence": None,
    }
    output = io.StringIO()
    show(Console(file=output, color_system=None), Label(**usual | fields), text, parent=parent)
    return output.getvalue()


def test_evidence_is_marked_and_control_codes_and_markup_are_inert():
    text = shown(
        "Hi. [red]Bad\x1b]0;x\x07\x9b\u202e.",
        status="scored",
        score=0.78,
        action="review",
        evidence=Evidence(start=4, end=12),
    )
    assert "about 4 of 5 would call this sexist" in text
    assert "Hi. »[red]Bad«" in text
    assert text.replace("\n", "").isprintable()


def test_not_scored_does_not_look_like_not_sexist():
    text = shown("Salut", status="unsupported_language", score=None, action="review", evidence=None)
    assert "not scored" in text
    assert "0.00" not in text


def test_a_failed_post_is_not_blamed_on_its_language():
    text = shown("a", status="failed", score=None, action="review", lang=None)
    assert "not scored: it failed" in text
    assert "None" not in text


def test_a_post_that_is_flagged_only_for_a_threat_is_not_shown_as_sexist():
    label = {"status": "scored", "score": 0.3, "action": "hold", "labels": {"sexist": True}}
    label |= {"attributes": {"threat": 0.91, "severe_toxicity": 0.6, "insult": 0.1}}
    text = shown(None, reasons=["threat"], **label)
    assert text.startswith("hold   0.91")
    assert text.endswith("  flagged for threat 0.91, not for sexism  also severe toxicity 0.60\n")
    both = shown(None, reasons=["sexism", "threat"], **label)
    assert both.startswith("hold   0.30")
    assert "would call this sexist, and flagged for threat 0.91  (sexist)" in both


def test_a_parent_is_shown_apart_short_and_inert():
    text = shown("reply", "[red]\x1b" + "x" * 999, status="scored", score=0.1, action="allow")
    _, parent, reply = map(str.strip, text.splitlines())
    assert (parent, reply) == ("in reply to: [red]\ufffd" + "x" * 94 + "…", "reply")
