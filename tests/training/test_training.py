import json
import random
from dataclasses import replace

import pytest
import torch

from jurystream.datasets.read import Reading, load_items
from jurystream.model.bundle import Base, Bundle, BundleError, Encoder, Stage
from jurystream.systems import systems_of
from jurystream_training import fitting
from jurystream_training import split as split_module
from jurystream_training.averaging import average
from jurystream_training.examples import epoch_of, make_examples
from jurystream_training.learner import Learner, plan_encoder
from jurystream_training.lessons import LESSONS
from jurystream_training.recipe import TrainingError, load_recipe
from jurystream_training.split import split
from jurystream_training.train import train
from tests import tiny


@pytest.fixture
def items(tmp_path):
    return load_items([tiny.write_lines(tmp_path / "train.jsonl", tiny.germs_rows(80))], Reading())


def test_the_tiny_bundles_learn_their_task_under_every_system(germs, exist):
    assert systems_of(germs) == ["jury", "ficode"]
    assert systems_of(exist) == ["jury", "uned-1", "uned-2", "uned-3"]
    assert min(germs.manifest.validation[f"{system}.subtask1"] for system in systems_of(germs)) > 0.85
    assert min(exist.manifest.validation[f"{system}.task1_hard"] for system in systems_of(exist)) > 0.85
    assert not any(stage.endswith("_unsettled") for stage in exist.stages)


def test_each_ficode_model_gets_the_rows_that_the_paper_gives_it(items):
    levels = {
        stage: [level for level in range(4) if lesson.target(items[level])]
        for stage, lesson in LESSONS["germs"].items()
    }
    assert (levels["m4"], levels["m6"]) == ([2, 3], [0, 1, 2])
    assert levels["m1"] == levels["m2"] == levels["m3"] == levels["m5"] == [0, 1, 2, 3]


def test_memes_for_reporting_are_in_neither_part(tmp_path):
    memes = load_items(
        [tiny.write_exist(tmp_path / "memes.json", tiny.exist_rows(200, memes=True))], Reading()
    )
    training, validation = split(memes, load_recipe("exist"))
    assert len(training) + len(validation) == 160
    assert all(int(item.post.id) % 5 for item in [*training, *validation])


def test_filler_leaves_the_post_and_its_votes_in_place(base, items):
    fit = tiny.shrunk("germs", base, filler=1, window=128).encoders["main"]
    examples = make_examples(items, LESSONS["germs"])
    pairs = list(zip(examples, epoch_of(examples, fit, random.Random(0)), strict=True))
    assert all(
        old.text.rstrip(".") in new.text.replace("\n", " ") and old.votes == new.votes for old, new in pairs
    )
    assert sum(len(new.text) > 3 * len(old.text) for old, new in pairs) > 60


def test_a_buried_post_knows_which_passages_are_its_own(base, items):
    fit = tiny.shrunk("germs", base, filler=1, window=128).encoders["main"]
    examples = make_examples(items, LESSONS["germs"])
    pairs = zip(examples, epoch_of(examples, fit, random.Random(0)), strict=True)
    buried = [(old.text, new.text.split("\n")[new.own.start : new.own.stop]) for old, new in pairs if new.own]
    assert len(buried) > 50
    assert all([text] == own for text, own in buried)


def test_the_one_sentence_on_women_is_also_shown_alone_with_its_posts_votes(base, items):
    fit = tiny.shrunk("germs", base, filler=0, crops=1).encoders["main"]
    harmless, *_, sexist = make_examples(items[:4], LESSONS["germs"])
    texts = ["Na ja.\nFrauen eben.", "Frauen eben.\nSagt meine Frau."]
    shown = list(epoch_of([harmless, *(replace(sexist, text=text) for text in texts)], fit, random.Random(0)))
    assert [example.text for example in shown[1:]] == [texts[0], "Frauen eben.", texts[1]]
    assert shown[2].votes == sexist.votes


def test_data_larger_than_a_block_is_all_seen_and_only_a_limited_part_is_held_out(base, items, monkeypatch):
    monkeypatch.setattr(fitting, "BLOCK", 30)
    monkeypatch.setattr(split_module, "MOST_HELD_OUT", 8)
    fit = tiny.shrunk("germs", base, epochs=1, filler=0).encoders["main"]
    examples = make_examples(items, LESSONS["germs"])
    seen = [example.text for batch in fitting._schedule(examples, fit) for example in batch]
    assert sorted(seen) == sorted(example.text for example in examples)
    rest, held = split_module.set_aside(items, 0.9)
    assert len(rest) + len(held) == len(items)
    assert 0 < len(held) < 16


def test_an_interrupted_fit_resumes_and_ends_with_the_same_weights(
    base, items, tmp_path, monkeypatch, capsys
):
    fit = tiny.shrunk("germs", base, epochs=1, dropout=0.1, crops=0.5).encoders["main"]
    lessons = {stage: LESSONS["germs"][stage] for stage in fit.stages}
    examples = make_examples(items, lessons)
    monkeypatch.setattr(fitting, "SAVE_EVERY", 0)

    def run(checkpoint, steps=100):
        torch.manual_seed(0)
        learner = Learner(plan_encoder("main", fit, lessons, examples), fit, lessons, examples)
        loss, allowed = learner.loss, iter(range(steps))
        learner.loss = lambda batch: (next(allowed), loss(batch))[1]
        fitting.fit_encoder(learner, examples, tmp_path / checkpoint)
        return learner.export()

    with pytest.raises(StopIteration):
        run("broken", steps=4)
    torch.testing.assert_close(run("broken"), run("whole"))
    assert "resuming at step 4" in capsys.readouterr().err


def test_a_refit_has_new_weights_and_the_same_thresholds_and_screen(base, germs, items, tmp_path):
    refit = train(
        tiny.shrunk("germs", base, epochs=1), items, [], tmp_path / "out", tmp_path / "work", keep=germs
    )
    assert refit.manifest.thresholds == germs.manifest.thresholds
    assert [germs.models[name].name for name in germs.models.keys() & refit.models] == ["screen"]
    assert refit.manifest.validation == {}


def test_averaging_halves_the_way_between_two_fits_and_matches_annotators_by_name():
    def fit(annotators, biases):
        stage = Stage(name="votes", labels=["x"], annotators=dict.fromkeys(annotators, 0.1))
        tensors = {"q.lora_down": torch.randn(2, 5), "q.lora_up": torch.randn(5, 2)}
        tensors |= {"heads.votes.bias": torch.tensor(biases), "heads.votes.weight": torch.ones(3, 5)}
        return Encoder(name="main", base=Base(model="none"), window=16, stages=[stage]), tensors

    new, old = fit("bc", [0.0, 2.0, 4.0]), fit("ab", [10.0, 20.0, 30.0])
    mean = average(*new, *old)
    merged, *parts = (each["q.lora_up"] @ each["q.lora_down"] for each in (mean, new[1], old[1]))
    torch.testing.assert_close(merged, sum(parts) / 2)
    assert mean["heads.votes.bias"].tolist() == [5, 16, 7]


def test_data_that_cannot_serve_fails_before_any_fitting(items, tmp_path):
    with pytest.raises(TrainingError, match="the recipe is for exist"):
        train(load_recipe("exist"), items, [], tmp_path, tmp_path)
    with pytest.raises(TrainingError, match="needs posts voted sexist"):
        train(load_recipe("germs"), items[::4], [], tmp_path, tmp_path)


def test_unlabelled_posts_are_not_silently_left_unused(base, germs, items, tmp_path):
    with pytest.raises(TrainingError, match="fits none"):
        train(tiny.shrunk("germs", base), items, items, tmp_path, tmp_path, keep=germs)


def test_a_bundle_from_a_newer_version_says_so(germs, tmp_path):
    manifest = json.loads((germs.path / "manifest.json").read_text()) | {"format_version": 2, "new": 1}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match="newer jurystream"):
        Bundle.open(tmp_path)
