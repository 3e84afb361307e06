import io

from rich.console import Console

from jurystream.cli.display import show
from jurystream.messages import Evidence, Label


def shown(text, **fields):
    usual = {
        "id": "a\x1b[2J",
        "source": "forum",
        "revision": 0,
        "lang": "de",
        "stages": [],
        "model": None,
        "meta": {},
    }
    output = io.StringIO()
    show(Console(file=output, color_system=None), Label(**usual, labels=None, **fields), text)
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
