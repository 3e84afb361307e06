"""What is fitted on held-out posts, and what a teacher says of unlabelled ones."""

import asyncio

import numpy as np
import pytest

from jurystream.messages import Post
from jurystream.model.read_once import ReadOnce
from jurystream.model.readout import Readout
from jurystream.schemes.item import Item
from jurystream.systems.stages import Case, Stages
from jurystream_training import held_out, sources
from jurystream_training import split as split_module
from jurystream_training.action_thresholds import fit_thresholds
from jurystream_training.calibration import calibrate, calibrate_question
from jurystream_training.distilling import with_scores
from jurystream_training.gates import ENOUGH, by_language
from jurystream_training.held_out import HeldOut
from jurystream_training.recipe import Goals, Showings, load_recipe
from jurystream_training.sources.row import Row
from tests.systems.scripted import scripted


async def infer(model, texts):
    """A passage's chance is its last word, in hundredths. The first passage of a text is its strongest."""
    lines = [(at, line) for text in texts for at, line in enumerate(text.split("\n"))]
    chances = np.array([int(line.split()[-1]) / 100 for _, line in lines])
    return Readout(np.log([1 - chances, chances]).T, np.array([[-9.0 * at] for at, _ in lines]))


def item(*hundredths, **fields):
    text = "\n".join(f"This one is at {each}" for each in hundredths)
    post = Post(id="a", text=text, lang="de", meta={sources.ORDINARY: True})
    return Item(post, "forum", "binary", origin="a source", **fields)


@pytest.fixture
def held(monkeypatch):
    monkeypatch.setattr(held_out.Fitted, "infer", staticmethod(infer))
    return lambda items: HeldOut(scripted("binary"), items)


def test_a_question_is_calibrated_for_the_scores_that_are_served(held):
    posts = held([item(5, n, share=float(n > 70)) for n in range(10, 100)])
    manifest = posts.bundle.manifest
    served = calibrate(manifest, "votes", posts.scores, posts.shares).calibration["votes"]
    found = calibrate_question(posts, manifest, "sexism").calibration["votes"]
    assert found.model_dump() == pytest.approx(served.model_dump(), abs=0.01)
    assert found.shift < -0.5


def test_a_threshold_counts_an_ordinary_post_for_as_many_as_it_stands_for(held):
    def review(weight):
        posts = held([item(70, share=1.0), *(item(n, weight=weight) for n in range(1, 21))])
        goals = Goals(ordinary_flagged={"sexism": 0.02})
        return fit_thresholds(posts, posts.bundle.manifest, goals).actions.of("sexism").review

    assert (review(1), review(3)) == (0.71, 0.4)


def test_the_ordinary_rows_that_are_held_out_stand_for_all_of_their_source(monkeypatch):
    rows = [Row(f"Row {n}", "de", "validation", ordinary=True) for n in range(12)]
    rows += [Row(f"{part} {yes}", "de", part, yes) for part in ("training", "validation") for yes in (0, 1)]
    monkeypatch.setattr(sources, "written", lambda name: rows)
    monkeypatch.setattr(split_module, "MOST_ORDINARY", 4)
    recipe = load_recipe("open").model_copy(update={"sources": {"written": Showings()}, "unlabelled": {}})
    assert [each.weight for each in split_module.split(recipe, []).unlabelled_held_out] == [3] * 4


def test_a_gate_answers_to_each_language_and_to_the_small_ones_together():
    langs = np.repeat(["de", "fr", "it"], [ENOUGH, ENOUGH - 1, 1])
    assert [set(langs[rows]) for rows in by_language(langs != "", langs)] == [{"de"}, {"fr", "it"}]
    assert by_language(langs == "fr", langs) == []


def test_a_gate_need_not_keep_a_false_alarm(held):
    posts = held(
        [item(60, share=1.0), item(60, share=0.0), item(60), item(90, share=0.0), item(10, share=1.0)]
    )
    manifest = posts.bundle.manifest
    assert posts.rightly(manifest, "sexism", posts.reading(manifest)).tolist() == [1, 0, 1, 0, 0]


def test_a_teacher_gives_a_post_the_chance_of_its_highest_passage_as_serving_does():
    bundle, post = scripted("binary", further=["threat"]), item(10, 90)
    stages = Stages(bundle, "forum", ReadOnce(bundle, infer))
    [taught] = asyncio.run(with_scores([post], [Case(post.post, post.post.text)], stages))
    assert taught.share == pytest.approx(0.9)
    assert taught.soft["threat"] == pytest.approx({"NO": 0.1, "YES": 0.9})
