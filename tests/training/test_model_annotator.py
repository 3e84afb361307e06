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


@pytest.mark.parametrize("scheme", ["germs", "exist"])
def test_a_graded_row_of_a_source_teaches_only_the_encoders_that_are_shown_it(scheme, tmp_path, monkeypatch):
    items, lang = unanimous(scheme, tmp_path), {"germs": "de", "exist": "es"}[scheme]
    (folder := tmp_path / "track_a/train").mkdir(parents=True)
    (folder / {"de": "deu.csv", "es": "esp.csv"}[lang]).write_text("text\nnasty\nkindly\nskipped\n")
    pattern = PUBLISHED["brighter"]._replace(files=("track_a/train/*.csv",))
    monkeypatch.setitem(PUBLISHED, "brighter", pattern)
    codes = {x.post.text: "s7" if x.share else "-" for x in items} | {"nasty": "s7", "kindly": "-"}
    (tmp_path / f"{scheme}.tsv").write_text("".join(f"{key_of(t)}\t{code}\n" for t, code in codes.items()))
    monkeypatch.setattr(model_annotator, "FOLDER", tmp_path)
    recipe = but(load_recipe(scheme), sources={"brighter": Showings(sexist=0, women=0, other=0)})
    recipe.encoders["reader"] = but(recipe.encoders["reader"], least_showings=1)

    parts = split(recipe, items, (), [tmp_path])
    assert not any(item.origin for item in parts.validation)
    rows = list(with_model_votes(parts.training, scheme, 4))
    shown = {
        name: {
            x.text: x.share for x in make_examples(rows, tasks_of(recipe, name), recipe, fit) if not x.votes
        }
        for name, fit in recipe.encoders.items()
    }
    assert shown == {"reader": pytest.approx({"nasty": 1, "kindly": 0}, abs=0.02), "base": {}}


@pytest.mark.parametrize("scheme", ["germs", "exist"])
def test_the_shipped_labels_are_hashes_and_digits_with_no_text(scheme):
    lines = (model_annotator.FOLDER / f"{scheme}.tsv").read_text().splitlines()
    assert all(re.fullmatch(r"[0-9a-f]{12}\t(-|[a-z]\d( [a-z]\d)*)", line) for line in lines)
    assert len(model_annotator.digits_of(scheme)) == len(lines) > 5000


def test_a_deciding_recipe_has_no_such_labels(tmp_path):
    with pytest.raises(TrainingError, match="model_votes is for a shared task"):
        train(but(load_recipe("own"), model_votes=2), [], [], tmp_path, tmp_path)
