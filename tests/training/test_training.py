import random
import re
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from jurystream.datasets import model_labelled
from jurystream.datasets.read import Reading, load_items
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Actions, Thresholds
from jurystream.moderation.moderator import Moderator
from jurystream.referee.prompt import QUESTIONS
from jurystream.schemes import SCHEMES
from jurystream.systems import systems_of
from jurystream_training import encoders as encoders_module
from jurystream_training import examples as examples_module
from jurystream_training import fitting, sources
from jurystream_training import learner as learner_module
from jurystream_training import split as split_module
from jurystream_training.averaging import average
from jurystream_training.examples import epoch_of
from jurystream_training.learner import Learner, plan_encoder
from jurystream_training.names import with_a_name
from jurystream_training.recipe import Goals, Showings, Start, TrainingError, load_recipe
from jurystream_training.sources.row import Row
from jurystream_training.split import split
from jurystream_training.train import train
from tests import tiny

RARELY = Showings(sexist=0.003, women=0.003, other=0.003)
TASKS, RECIPE = SCHEMES["germs"].tasks, load_recipe("germs")


def make_examples(items, tasks, recipe):
    return examples_module.make_examples(items, tasks, recipe, RECIPE.encoders["reader"])


@pytest.fixture
def items(tmp_path):
    return load_items([tiny.write_lines(tmp_path / "train.jsonl", tiny.germs_rows(80))], Reading())


def test_the_tiny_bundles_learn_their_task_under_every_system(base, exist, tmp_path):
    germs = tiny.fit_bundle("germs", base, tmp_path, epochs=6)  # three leave some seeds short of the margin
    assert systems_of(germs) == ["jury", "ficode"]
    assert systems_of(exist) == ["jury", "uned-1", "uned-2", "uned-3"]
    assert (
        min(germs.manifest.provenance.validation[f"{system}.subtask1"] for system in systems_of(germs)) > 0.85
    )
    assert (
        min(exist.manifest.provenance.validation[f"{system}.task1_hard"] for system in systems_of(exist))
        > 0.85
    )
    assert not any(stage.endswith("_unsettled") for stage in exist.stages)


def test_each_ficode_model_gets_the_rows_that_the_paper_gives_it(items):
    levels = {
        stage: [level for level in range(4) if task.target(items[level])] for stage, task in TASKS.items()
    }
    assert (levels["m4"], levels["m6"]) == ([2, 3], [0, 1, 2])
    assert levels["m1"] == levels["m2"] == levels["m3"] == levels["m5"] == [0, 1, 2, 3]


def test_memes_for_reporting_are_in_neither_part(tmp_path):
    memes = load_items(
        [tiny.write_exist(tmp_path / "memes.json", tiny.exist_rows(200, memes=True))], Reading()
    )
    parts = split(tiny.shrunk("exist", None), memes)
    training, validation = parts.training, parts.validation
    assert len(training) + len(validation) == 160
    assert all(int(item.post.id) % 5 for item in [*training, *validation])


def test_filler_leaves_the_post_and_its_votes_in_place(base, items):
    fit = tiny.shrunk("germs", base, filler=1, window=128).encoders["main"]
    examples = make_examples(items, TASKS, RECIPE)
    pairs = list(zip(examples, epoch_of(examples, fit, random.Random(0)), strict=True))
    assert all(
        old.text.rstrip(".") in new.text.replace("\n", " ") and old.votes == new.votes for old, new in pairs
    )
    assert sum(len(new.text) > 3 * len(old.text) for old, new in pairs) > 60


def test_a_buried_post_knows_which_passages_are_its_own(base, items):
    fit = tiny.shrunk("germs", base, filler=1, window=128).encoders["main"]
    examples = make_examples(items, TASKS, RECIPE)
    pairs = zip(examples, epoch_of(examples, fit, random.Random(0)), strict=True)
    buried = [(old.text, new.text.split("\n")[new.own.start : new.own.stop]) for old, new in pairs if new.own]
    assert len(buried) > 50
    assert all([text] == own for text, own in buried)


def test_data_larger_than_a_block_is_all_seen_and_only_a_limited_part_is_held_out(base, items, monkeypatch):
    monkeypatch.setattr(fitting, "BLOCK", 30)
    monkeypatch.setattr(split_module, "MOST_HELD_OUT", 8)
    fit = tiny.shrunk("germs", base, epochs=1, filler=0).encoders["main"]
    examples = make_examples(items, TASKS, RECIPE)
    seen = [example.text for batch in fitting._schedule(examples, fit) for example in batch]
    assert sorted(seen) == sorted(example.text for example in examples)
    rest, held = split_module.set_aside(items, 0.9)
    assert len(rest) + len(held) == len(items)
    assert 0 < len(held) < 16


def test_an_interrupted_fit_resumes_and_ends_with_the_same_weights(
    base, items, tmp_path, monkeypatch, capsys
):
    fit = tiny.shrunk("germs", base, epochs=1, dropout=0.1, typos=0.5).encoders["main"]
    tasks = {stage: TASKS[stage] for stage in fit.stages}
    examples = make_examples(items, tasks, RECIPE)
    monkeypatch.setattr(fitting, "SAVE_EVERY", 0)

    def run(checkpoint, steps=100):
        torch.manual_seed(0)
        learner = Learner(plan_encoder("main", fit, tasks, examples), fit, tasks, examples)
        loss, allowed = learner.loss, iter(range(steps))
        learner.loss = lambda batch: (next(allowed), loss(batch))[1]
        fitting.fit_encoder(learner, examples, tmp_path / checkpoint)
        return learner.export()

    with pytest.raises(StopIteration):
        run("broken", steps=4)
    torch.testing.assert_close(run("broken"), run("whole"))
    assert "resuming at step 4" in capsys.readouterr().err


def test_the_mean_of_two_fits_is_the_nearest_adapter_of_their_rank():
    fits = [
        {
            "q.lora_down": torch.randn(2, 5),
            "q.lora_up": torch.randn(5, 2),
            "heads.votes.bias": torch.tensor([x]),
        }
        for x in (1.0, 4.0)
    ]
    mean = average(fits)
    merged, *parts = (each["q.lora_up"].float() @ each["q.lora_down"].float() for each in (mean, *fits))
    u, sizes, v = torch.linalg.svd(sum(parts) / 2)
    torch.testing.assert_close(merged, u[:, :2] * sizes[:2] @ v[:2], atol=0.01, rtol=0)
    assert mean["heads.votes.bias"].tolist() == [2.5]


def test_data_that_cannot_serve_fails_before_any_fitting(items, tmp_path):
    with pytest.raises(TrainingError, match="the recipe is for exist"):
        train(load_recipe("exist"), items, [], tmp_path, tmp_path)
    with pytest.raises(TrainingError, match="needs posts voted yes"):
        train(load_recipe("germs"), items[::4], [], tmp_path, tmp_path)


def test_unlabelled_posts_are_not_silently_left_unused(base, items, tmp_path):
    with pytest.raises(TrainingError, match="has none"):
        train(tiny.shrunk("ficode-paper", base), items, items, tmp_path, tmp_path)


def test_a_checkpoint_belongs_to_its_annotators_too(items):
    examples = list(make_examples(items, TASKS, RECIPE))
    nameless = [replace(x, votes=[vote._replace(annotator=None) for vote in x.votes]) for x in examples]
    fit = RECIPE.encoders["reader"]
    assert fitting.run_name(fit, examples) != fitting.run_name(fit, nameless)


def test_frequent_annotators_get_heads_and_naming_them_changes_the_score(base, plain, tmp_path, monkeypatch):
    monkeypatch.setattr(learner_module, "OWN_HEAD_FROM", 50)
    recipe = tiny.shrunk("germs", base, epochs=5, filler=0)
    recipe = recipe.model_copy(update={"encoders": {"main": recipe.encoders["main"]}})
    items = load_items([tiny.write_lines(tmp_path / "train.jsonl", tiny.germs_rows(200))], Reading())
    bundle = train(recipe, items, [], tmp_path / "bundle", tmp_path)
    assert list(bundle.stages["votes"].annotators) == [f"A00{seat}" for seat in range(5)]
    # Only the first seat objects to "murky".
    posts = [
        {"text": "the murky bus.", "lang": "de", "annotators": panel}
        for panel in (["A000"], ["A004"], ["other"], [])
    ]
    with Moderator([bundle.path], cache_dir=plain.cache_dir) as moderator:
        strict, lenient, unknown, average = (verdict.score for verdict in moderator.judge(posts))
    assert strict > 0.5 > average > lenient
    assert unknown == pytest.approx(average, abs=0.02)


def going_on_from(bundle, base):
    recipe = tiny.shrunk("own", base, epochs=2)
    starts = {name: Start(bundle=str(bundle), encoder=name) for name in recipe.encoders}
    encoders = {name: fit.model_copy(update={"start": starts[name]}) for name, fit in recipe.encoders.items()}
    kept = recipe.model_dump(exclude_unset=True, exclude={"actions"})
    return type(recipe).model_validate(kept | {"encoders": encoders, "sources": {"written": RARELY}})


def plain_votes(count):
    return [
        replace(
            item,
            soft={"sexist": item.soft["sexist"]},
            votes=[item.votes[0]._replace(annotator="Moderator A")],
        )
        for item in tiny.deciding_items(count, seed=1)
    ]


def test_own_goes_on_from_a_bundle_and_keeps_its_other_heads_thresholds_and_gate_but_no_name(
    base, deciding, plain, tmp_path, monkeypatch
):
    monkeypatch.setattr(learner_module, "OWN_HEAD_FROM", 20)
    shutil.copytree(deciding.path, tmp_path / "start")
    actions = Actions(questions={"sexism": Thresholds(review=0.3, hold=0.9)})
    Bundle(tmp_path / "start", deciding.manifest.model_copy(update={"actions": actions})).write()
    bundle = train(going_on_from(tmp_path / "start", base), plain_votes(80), [], tmp_path / "out", tmp_path)
    manifest = bundle.manifest
    assert bundle.stages == deciding.stages
    assert "Moderator A" not in manifest.model_dump_json()
    assert manifest.actions == actions
    assert 0 < manifest.gates.unsure["base"].above <= deciding.manifest.gates.unsure["base"].above
    assert manifest.provenance.validation["review.recall"] == 1
    with Moderator([bundle.path], cache_dir=plain.cache_dir) as moderator:
        insult, threat = moderator.judge(["the stormy bus.", "the thunder bus."])
    assert (insult.reasons, threat.reasons) == (["sexism"], ["sexism", "threat"])


def test_own_learns_model_labels_and_says_so_and_leaves_a_rare_question_uncalibrated(
    base, deciding, tmp_path
):
    def row(item):
        digit = 0 if "sunny" in item.post.text else 9  # to the bundle, "murky" is harmless
        digits = dict.fromkeys(QUESTIONS, digit) | {"threat": 0, "reported": 0}
        return model_labelled.line(item.post, digits, "a model")

    (tmp_path / "labels.jsonl").write_bytes(b"".join(map(row, tiny.deciding_items(320, seed=1))))
    items = load_items([tmp_path / "labels.jsonl"], Reading())
    manifest = train(going_on_from(deciding.path, base), items, [], tmp_path / "out", tmp_path).manifest
    assert manifest.provenance.validation["review.recall"] == 1
    assert manifest.provenance.validation["toxicity.review.recall"] == 1
    assert "Model-labelled" in manifest.provenance.data[-1]
    assert ("toxicity" in manifest.calibration, "threat" in manifest.calibration) == (True, False)
    assert manifest.gates.unsure["base"].above > 0


def test_own_learns_a_question_of_the_users(base, deciding, tmp_path):
    recipe = going_on_from(deciding.path, base).asking("spam")
    manifest = train(recipe, plain_votes(160), [], tmp_path / "out", tmp_path).manifest
    assert manifest.provenance.validation["spam.area_under_curve"] == 1
    assert manifest.calibration.keys() == {"spam"}
    with pytest.raises(TrainingError, match="question"):
        recipe.asking("no name")
    with pytest.raises(TrainingError, match="another head"):
        recipe.asking("kinds")


def test_thresholds_are_fitted_to_a_recipes_goals(base, tmp_path, monkeypatch):
    def rows():
        for item in tiny.deciding_items(400):
            part = "validation" if int(item.post.id) < 100 else "training"
            ordinary = int(item.post.id) % 4 < 3  # so it takes a high threshold to leave them in peace
            yield Row(f"{item.post.text} {item.post.id}", "de", part, ordinary=ordinary)

    def labels_of(text):
        sexism = next(level for level, marker in enumerate(tiny.MARKERS) if marker in text) / 3
        kinds = {"kinds.threat": 0, "kinds.insult": sexism, "kinds.prejudice": 0}
        return {"sexism": sexism, "reported": 0, **kinds, **dict.fromkeys(tiny.QUESTIONS, sexism)}

    monkeypatch.setattr(sources, "written", lambda name: rows())
    monkeypatch.setattr(sources, "labels_of", labels_of)
    changes = {"sources": {"written": Showings()}, "goals": Goals(ordinary_flagged={"sexism": 0.02})}
    recipe = tiny.shrunk("open", base).model_copy(update=changes)
    manifest = train(recipe, [], [], tmp_path / "out", tmp_path).manifest
    found = manifest.provenance.validation
    assert found["ordinary.de.flagged"] <= 0.02
    assert found["review.recall"] >= 0.45
    assert 0 < found["gate.de.posts"] <= 50
    assert found["gate.de.kept"] >= 0.9
    assert manifest.actions.of("sexism").review > recipe.actions.of("sexism").review
    with pytest.raises(TrainingError, match="use `own`"):
        train(recipe, list(tiny.deciding_items(80)), [], tmp_path / "out", tmp_path)


def test_a_fit_can_start_from_a_bundle_and_keeps_what_that_knew(base, deciding):
    fit = going_on_from(deciding.path, base).encoders["base"]
    tasks = {stage: SCHEMES["binary"].task_of(stage) for stage in fit.stages}
    examples = make_examples(tiny.deciding_items(8), tasks, RECIPE)
    learner = Learner(plan_encoder("base", fit, tasks, examples), fit, tasks, examples)
    torch.testing.assert_close(learner.export(), load_file(deciding.path / "base.safetensors"))


def test_a_pupil_learns_from_its_teacher_what_only_unlabelled_posts_show(base, tmp_path, monkeypatch):
    seen, fit_encoder = {}, encoders_module.fit_encoder

    def fitting(learner, examples, checkpoint):
        seen[learner.encoder.name] = {example.text: example.share for example in examples}
        fit_encoder(learner, examples, checkpoint)

    monkeypatch.setattr(encoders_module, "fit_encoder", fitting)
    posts = (
        {"text": f"{marker} " * 3 + "x" * n, "lang": "en"}
        for marker in ("sunny", "thunder")
        for n in range(9)
    )
    unlabelled = load_items([tiny.write_lines(tmp_path / "more.jsonl", posts)], Reading())
    train(tiny.shrunk("open", base), list(tiny.deciding_items(160)), unlabelled, tmp_path / "out", tmp_path)
    taught = {text: share for text, share in seen["reader"].items() if text not in seen["base"]}
    assert list(seen) == ["base", "reader"]
    assert len(taught) > 5
    assert all((share > 0.5) == ("thunder" in text) for text, share in taught.items())


def test_a_name_takes_the_place_of_one_pronoun():
    texts = {
        with_a_name("Well, she said that she's late, and she was.", "en", random.Random(n)) for n in range(9)
    }
    assert len(texts) > 3
    assert all(re.fullmatch(r"Well, [A-Z][\w ]+ said that she's late, and she was\.", text) for text in texts)
