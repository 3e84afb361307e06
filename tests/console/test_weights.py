"""`replay`, `calibrate` and `train own` on an export of decisions."""

import json
import random

import pytest

from jurystream.datasets.layout import Layout
from jurystream.datasets.read import Reading, load_items
from jurystream.errors import FileError
from jurystream.schemes import SCHEMES
from jurystream_training.examples import examples_of
from jurystream_training.train import train
from tests import tiny
from tests.rig import cli

CALM, STORMY = 0, 2


def rows(*groups):
    """Each group is a count, how its posts sound, the label's action, and the moderator's reasons."""
    rng, number = random.Random(0), 0
    for count, level, action, reasons in groups:
        for _ in range(count):
            number += 1
            yield {
                "decision_id": f"d{number}",
                "id": "the same post, edited",
                "source": "forum",
                "decision": "remove" if reasons else "keep",
                "reasons": reasons,
                "moderator": "a",
                "decided_at": "2026-01-01T00:00:00Z",
                "action": action,
                "sample_chance": 0.1 if action == "allow" else 1,
                "lang": "de",
                "text": tiny.sentence(rng, level),
            }


FLAGGED = (60, STORMY, "review", ["sexism"]), (20, STORMY, "review", [])
AUDITED = (4, CALM, "allow", ["sexism"]), (88, CALM, "allow", [])


@pytest.fixture
def settings(plain, deciding):
    return plain.but(bundle=[str(deciding.path)])


def test_a_removal_is_a_vote_on_its_own_reason_alone(tmp_path):
    reasons = [["sexism"], ["threat"], ["sexism", "threat"], ["other"], []]
    file = tiny.write_lines(tmp_path / "d.jsonl", rows(*((1, CALM, "allow", each) for each in reasons)))
    assert [item.share for item in load_items([file], Reading())] == [1, None, 1, 0, 0]
    assert [item.share for item in load_items([file], Reading(Layout(question="threat")))] == [
        None,
        1,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("change", "cause"), [({"text": None}, "console export"), ({"sample_chance": 0}, "sample_chance")]
)
def test_a_row_that_cannot_be_used_names_its_cause(tmp_path, change, cause):
    file = tiny.write_lines(tmp_path / "d.jsonl", [row | change for row in rows(*FLAGGED)])
    with pytest.raises(FileError, match=f"line 1: .*{cause}"):
        load_items([file], Reading())


def test_replay_and_calibrate_count_a_sampled_post_for_all_that_it_stands_for(settings, tmp_path):
    file = tiny.write_lines(tmp_path / "d.jsonl", rows(*FLAGGED, *AUDITED))
    cli(settings, "replay", file, "--direct", "--out", tmp_path)
    found = json.loads((tmp_path / "scores.json").read_text())["review_or_hold"]
    assert (found["load"], found["precision"], found["recall"]) == pytest.approx((0.08, 0.75, 0.6))
    said = cli(settings, "calibrate", file, "--budget=8%").stderr
    assert "de: 80 of 1000 posts are flagged, with a recall of 60% on the 100 voted yes" in said


def test_flagged_posts_alone_give_no_recall(settings, tmp_path):
    export = tiny.write_lines(tmp_path / "d.jsonl", rows(*FLAGGED))
    assert "recall can't be told" in cli(settings, "calibrate", export, "--recall=0.9", fails=True).stderr
    votes = ({"text": row["text"], "lang": "de", "vote": bool(row["reasons"])} for row in rows(*FLAGGED))
    done = cli(
        settings, "replay", tiny.write_lines(tmp_path / "v.jsonl", votes), "--direct", "--out", tmp_path
    )
    assert "recall can't be told" in done.stderr
    assert "recall" not in done.stdout
    assert "precision" in done.stdout
    assert "be told" in (tmp_path / "report.html").read_text()


def test_training_weighs_its_examples_and_its_figures(base, tmp_path, capsys):
    recipe = tiny.shrunk("open", base)
    fit = next(fit for fit in recipe.encoders.values() if not fit.pupil)
    fit = fit.model_copy(update={"stages": {"votes": 1.0}})
    recipe = recipe.model_copy(update={"encoders": {"main": fit}, "unsure": {}, "validation_share": 0.4})
    sample = (80, STORMY, "review", ["sexism"]), (80, CALM, "allow", [])
    items = load_items([tiny.write_lines(tmp_path / "d.jsonl", rows(*sample))], Reading())
    examples = list(examples_of(items, {"votes": SCHEMES["binary"].tasks["votes"]}, recipe, fit))
    assert [examples[at].targets["votes"].weight for at in (0, -1)] == pytest.approx([1, 10**0.5])
    figures = train(recipe, items, [], tmp_path / "a", tmp_path / "work-a").manifest.provenance.validation
    assert 0.05 < figures["review.load"] < 0.15  # of the rows, it is half

    sample = (80, STORMY, "review", ["sexism"]), (80, CALM, "review", [])
    items = load_items([tiny.write_lines(tmp_path / "d.jsonl", rows(*sample))], Reading())
    figures = train(recipe, items, [], tmp_path / "b", tmp_path / "work-b").manifest.provenance.validation
    assert "review.precision" in figures
    assert "review.recall" not in figures
    assert "recall can't be told" in capsys.readouterr().err
