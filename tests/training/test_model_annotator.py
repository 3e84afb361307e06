import re

import pytest

from jurystream.datasets.read import Reading, load_items
from jurystream_training import model_annotator
from jurystream_training.encoders import tasks_of
from jurystream_training.examples import make_examples
from jurystream_training.held_out import but
from jurystream_training.model_annotator import with_model_votes
from jurystream_training.recipe import Showings, TrainingError, load_recipe
from jurystream_training.sources.published import PUBLISHED
from jurystream_training.sources.row import key_of
from jurystream_training.split import split
from jurystream_training.train import train
from tests import tiny


def unanimous(scheme, folder):
    if scheme == "germs":
        file = tiny.write_lines(folder / "train.jsonl", tiny.germs_rows(600))
    else:
        file = tiny.write_exist(folder / "train.json", tiny.exist_rows(600, memes=False))
    items = [x for x in load_items([file], Reading()) if x.share in (0, 1)]
    for at, item in enumerate(items):
        item.post = item.post.model_copy(update={"text": f"post {at}"})
    return items


@pytest.mark.parametrize("scheme", ["germs", "exist"])
def test_the_model_votes_as_panels_did_on_posts_that_it_graded_alike(scheme, tmp_path, monkeypatch):
    items = unanimous(scheme, tmp_path)
    *graded, unread = items
    missed = graded[0]  # its panel saw nothing, and the model grades it like the sexist posts
    codes = {key_of(x.post.text): "s2 g1" if x.share or x is missed else "-" for x in graded}
    (tmp_path / f"{scheme}.tsv").write_text("".join(f"{key}\t{code}\n" for key, code in codes.items()))
    monkeypatch.setattr(model_annotator, "FOLDER", tmp_path)

    first, *others, last = with_model_votes(items, scheme, seats := len(missed.votes))
    assert (missed.share, first.share) == (0, pytest.approx(0.5, abs=0.02))
    assert first.votes[:seats] == missed.votes
    assert [vote.annotator for vote in first.votes[seats:]] == [None] * seats
    assert sum(vote.label != missed.votes[0].label for vote in first.votes) >= seats - 1
    assert sum(next(iter(first.soft.values())).values()) == pytest.approx(1, abs=1e-3)
    assert [x.share for x in others] == pytest.approx([x.share for x in graded[1:]], abs=0.02)
    assert last == unread


def with_a_source(scheme, items, graded, folder, monkeypatch, known=True):
    """The recipe, and what it trains on beside a source of three rows."""
    (source := folder / "track_a/train").mkdir(parents=True)
    (source / {"germs": "deu.csv", "exist": "esp.csv"}[scheme]).write_text("text\nnasty\nkindly\nskipped\n")
    monkeypatch.setitem(PUBLISHED, "brighter", PUBLISHED["brighter"]._replace(files=("track_a/train/*.csv",)))
    codes = {x.post.text: "s7" if x.share else "-" for x in items if known} | graded
    (folder / f"{scheme}.tsv").write_text("".join(f"{key_of(t)}\t{code}\n" for t, code in codes.items()))
    monkeypatch.setattr(model_annotator, "FOLDER", folder)
    recipe = but(load_recipe(scheme), sources={"brighter": Showings()})
    parts = split(recipe, items, (), [folder])
    assert not any(item.origin for item in parts.validation)
    return recipe, list(with_model_votes(parts.training, scheme, 4))


@pytest.mark.parametrize("scheme", ["germs", "exist"])
def test_a_row_of_a_source_has_the_models_votes_alone_or_is_left_out(scheme, tmp_path, monkeypatch, capsys):
    graded = {"nasty": "s7", "kindly": "-"}
    recipe, rows = with_a_source(scheme, unanimous(scheme, tmp_path), graded, tmp_path, monkeypatch)
    examples = make_examples(rows, tasks_of(recipe, "base"), recipe, recipe.encoders["base"])
    shares = {example.text: example.share for example in examples if not example.votes}
    assert shares == pytest.approx({"nasty": 1, "kindly": 0}, abs=0.02)
    assert "brighter: the model has graded 2 of 3 rows" in capsys.readouterr().err


def test_a_source_with_no_graded_row_is_an_error(tmp_path, monkeypatch):
    with pytest.raises(TrainingError, match="graded no row of brighter"):
        with_a_source("germs", unanimous("germs", tmp_path), {}, tmp_path, monkeypatch)


@pytest.mark.parametrize("scheme", ["germs", "exist"])
def test_posts_that_the_model_never_saw_are_learnt_without_the_sources(scheme, tmp_path, monkeypatch, capsys):
    items = unanimous(scheme, tmp_path)
    recipe, rows = with_a_source(scheme, items, {"nasty": "s7"}, tmp_path, monkeypatch, known=False)
    assert rows == list(split(but(recipe, sources={}), items).training)
    assert "brighter: 1 of those are left out" in capsys.readouterr().err


def test_the_model_does_not_stand_in_for_a_languages_missing_gold_labels(tmp_path, monkeypatch):
    items = unanimous("exist", tmp_path)
    for item in (item for item in items if item.post.lang == "es"):
        del item.soft["categories"]
    _, rows = with_a_source("exist", items, {"nasty": "s7"}, tmp_path, monkeypatch)
    assert [sorted(row.soft) for row in rows if row.origin] == [["intention", "sexist"]]


@pytest.mark.parametrize("scheme", ["germs", "exist"])
def test_the_shipped_labels_are_hashes_and_digits_with_no_text(scheme):
    lines = (model_annotator.FOLDER / f"{scheme}.tsv").read_text().splitlines()
    assert all(re.fullmatch(r"[0-9a-f]{12}\t(-|[a-z]\d( [a-z]\d)*)", line) for line in lines)
    assert len(model_annotator.digits_of(scheme)) == len(lines) > 5000


def test_a_deciding_recipe_has_no_such_labels(tmp_path):
    with pytest.raises(TrainingError, match="model_votes is for a shared task"):
        train(but(load_recipe("own"), model_votes=2), [], [], tmp_path, tmp_path)
