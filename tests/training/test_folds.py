"""Folds, and a first round on other data."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from jurystream.cli.commands import replay
from jurystream.datasets.read import Reading, load_items
from jurystream.evaluation.direct import direct
from jurystream.evaluation.summary import answers_of
from jurystream.model.manifest import Unsure
from jurystream.moderation.moderator import Moderator
from jurystream.schemes import SCHEMES
from jurystream.systems import systems_of
from jurystream_training import encoders, held_out, sources
from jurystream_training.examples import encoder_text, showings
from jurystream_training.gates import with_gate
from jurystream_training.held_out import but
from jurystream_training.recipe import Before, Showings, TrainingError, load_recipe
from jurystream_training.sources.row import Row
from jurystream_training.split import split
from jurystream_training.train import train
from tests import tiny

OLD_OPEN = str(Path(__file__).parent / "format_2" / "open.toml")


def test_thresholds_come_from_every_post_as_read_by_a_fold_that_never_saw_it(
    base, plain, tmp_path, monkeypatch
):
    seen, read = {}, {}
    fit_encoder, infer = encoders.fit_encoder, held_out.Fitted.infer

    def fitting(learner, examples, checkpoint):
        seen[checkpoint.parent.name, learner.encoder.name] = {example.text for example in examples}
        fit_encoder(learner, examples, checkpoint)

    def reading(self, model, texts):
        read.setdefault((self.bundle.path.name, self.bundle.models[model].name), set()).update(texts)
        return infer(self, model, texts)

    monkeypatch.setattr(encoders, "fit_encoder", fitting)
    monkeypatch.setattr(held_out.Fitted, "infer", reading)
    items = load_items([tiny.write_lines(tmp_path / "train.jsonl", tiny.germs_rows(200))], Reading())
    recipe = tiny.shrunk("germs", base, whole=True, filler=0, epochs=4)
    bundle = train(recipe, items, [], tmp_path / "out", tmp_path)

    folds = [key for key in seen if key[0].startswith("fold-")]
    assert len(folds) == 3 * len(recipe.encoders)
    for fold in folds:
        assert not seen[fold] & read[fold]
        assert seen[fold] | read[fold] == {encoder_text(item) for item in items}
    assert list(bundle.manifest.gates.unsure) == list(recipe.encoders)[1:]
    assert all(gate.above <= 0.3 and gate.below == 1 for gate in bundle.manifest.gates.unsure.values())
    with Moderator([bundle.path], cache_dir=plain.cache_dir) as moderator:  # the mean of the folds
        calm, angry = moderator.judge({"text": f"the {x} bus.", "lang": "de"} for x in ("sunny", "thunder"))
    assert (calm.labels["bin_maj"], angry.labels["bin_maj"]) == (False, True)

    # Posts that stop at the second gate alone are asked about again too, when replay audits the gates.
    manifest = with_gate(with_gate(bundle.manifest, "base", Unsure()), "german", Unsure(above=1))
    replace(bundle, manifest=manifest).write()
    settings, posts = plain.but(bundle=[str(bundle.path)]), list(tiny.deciding_items(12))
    posts = [item for item in posts if item.post.lang == "de"]
    gated, asked = direct(settings, posts).verdicts, []
    monkeypatch.setattr(replay, "direct", lambda way, again: asked.extend(again) or direct(way, again))
    replay._screen_audit(settings, posts, gated)
    stopped = [
        x for x, verdict in zip(posts, gated, strict=True) if verdict.action_stages == ["votes", "base"]
    ]
    assert asked == stopped != []


def test_the_whole_exist_recipe_gives_a_reader_a_gate_and_every_system(base, plain, tmp_path):
    bundle = tiny.fit_bundle("exist", base, tmp_path, whole=True, epochs=1, filler=0)
    assert systems_of(bundle) == ["jury", "uned-1", "uned-2", "uned-3"]
    assert [encoder.name for encoder in bundle.manifest.encoders] == ["reader", "base"]
    assert list(bundle.manifest.gates.unsure) == ["base"]
    assert "jury.task6_soft" in bundle.manifest.provenance.validation

    # With a gate that no post passes, replay finds what the labels would be without it.
    replace(bundle, manifest=with_gate(bundle.manifest, "base", Unsure(above=1, weight=1))).write()
    settings, items = plain.but(bundle=[str(bundle.path)]), load_items([tmp_path / "False.json"], Reading())
    gated, full = (direct(settings.but(screen=on), items).verdicts for on in (True, False))
    assert [{"base" in verdict.stages for verdict in each} for each in (gated, full)] == [{False}, {True}]
    wanted = SCHEMES["exist"].report(items, answers_of(items, full))["task1_soft"]["all"]
    found = replay._screen_audit(settings, items, gated)["without_it"]["task1_soft"]["all"]
    assert found["icm_soft"] == pytest.approx(wanted["icm_soft"], abs=0.01)


def test_a_first_round_reads_its_sources_in_the_recipes_languages_and_the_fit_goes_on_from_it(
    base, tmp_path, monkeypatch, capsys
):
    def rows(name):
        for item in tiny.deciding_items(120):
            part = "validation" if int(item.post.id) < 30 else "training"
            yield Row(f"{item.post.text} {item.post.id}", item.post.lang, part, item.share)

    monkeypatch.setattr(sources, "written", rows)
    before = Before(sources={"written": Showings()}, stages={"votes": 1}, epochs=4, learning_rate=1e-2)
    recipe = tiny.shrunk("germs", base, before=before, epochs=1, learning_rate=1e-9)
    recipe = encoders.after_first_rounds(recipe, tmp_path, [])
    assert "main: 30 posts" in capsys.readouterr().err  # a third of the training rows are German
    items = load_items([tiny.write_lines(tmp_path / "train.jsonl", tiny.germs_rows(16))], Reading())
    encoders.fit_once(recipe, "main", items, tmp_path)
    first, second = (load_file(folder / "main.safetensors") for folder in (tmp_path / "before", tmp_path))
    adapter = next(name for name in first if name.endswith("lora_up"))
    assert first[adapter].abs().max() > 1e-3
    torch.testing.assert_close(second[adapter], first[adapter])


def test_a_pupils_first_round_learns_from_its_teachers_and_a_first_round_is_no_bundle_to_keep_to(
    base, tmp_path, monkeypatch, capsys
):
    def rows(name):
        for item in tiny.deciding_items(60):
            number = int(item.post.id)
            part, share = "validation" if number < 12 else "training", item.share if number < 40 else None
            yield Row(f"{item.post.text} {number}", "en", part, share)

    monkeypatch.setattr(sources, "written", rows)
    once = {"written": Showings()}
    recipe = tiny.shrunk("open", base, before=Before(sources=once, stages={"votes": 1}), epochs=1)
    reader = but(recipe.encoders["reader"], before=but(recipe.encoders["reader"].before, unlabelled=once))
    recipe, items = but(recipe, encoders=recipe.encoders | {"reader": reader}), list(tiny.deciding_items(80))
    train(recipe, items, [], tmp_path / "out", tmp_path)
    assert re.findall(r"(\w+: \d+) posts on", capsys.readouterr().err)[:2] == ["base: 28", "reader: 48"]
    assert len(list(tmp_path.glob("base-*.readout"))) == 1  # the held-out posts, and not the training ones

    alone = but(recipe, encoders=recipe.encoders | {"base": but(recipe.encoders["base"], before=None)})
    with pytest.raises(TrainingError, match="whose teacher has a `before` too"):
        train(alone, items, [], tmp_path / "out", tmp_path)


def test_a_sexist_threat_is_shown_as_other_sexist_rows_unless_the_recipe_says_otherwise():
    _, _, insult, threat = (replace(item, origin="written") for item in tiny.deciding_items(4))
    for often, times in (Showings(sexist=2), [2, 2]), (Showings(sexist=2, sexist_threat=3), [2, 3]):
        assert [showings(item, {"written": often}) for item in (insult, threat)] == times


def test_a_source_that_a_pupil_learns_on_too_gives_each_row_once(monkeypatch):
    def rows(name):
        for item in tiny.deciding_items(40):
            part = "validation" if int(item.post.id) < 12 else "training"
            yield Row(f"{item.post.text} {item.post.id}", "en", part, item.share, ordinary=not item.share)

    monkeypatch.setattr(sources, "written", rows)
    once = {"written": Showings()}
    parts = split(load_recipe("open").model_copy(update={"sources": once, "unlabelled": once}), [])
    assert (len(parts.validation), len(parts.unlabelled_held_out), len(parts.unlabelled)) == (12, 0, 0)


def test_folds_refuse_a_first_round_on_the_rows_that_they_leave_out(tmp_path):
    with pytest.raises(TrainingError, match="no fold can leave that out"):
        train(load_recipe(OLD_OPEN).model_copy(update={"folds": 3}), [], [], tmp_path, tmp_path)


def test_all_missing_repositories_are_named_at_once(tmp_path):
    with pytest.raises(TrainingError, match=r"(?=.*rewire-online/edos)(?=.*Helsinki-NLP/XED)"):
        train(load_recipe("open"), [], [], tmp_path, tmp_path, folders=[tmp_path])


def test_only_an_encoder_with_a_before_of_its_own_takes_the_shared_one(tmp_path):
    fits = load_recipe(OLD_OPEN).encoders
    assert fits["small"].before.sources == fits["base"].before.sources
    assert fits["small"].before.epochs != fits["base"].before.epochs
    (tmp_path / "r.toml").write_text(
        f'{Path(OLD_OPEN).read_text()}\n[encoders.third]\nbase.model = "m"\nstages.votes = 1\n'
    )
    assert load_recipe(str(tmp_path / "r.toml")).encoders["third"].before is None


@pytest.mark.parametrize(("line", "told"), [("crops = 0.5", True), ("crops = 0", False)])
def test_a_recipe_that_asks_for_sentences_from_templates_opens_and_is_told(tmp_path, capsys, line, told):
    (tmp_path / "r.toml").write_text(
        'name = "r"\nscheme = "germs"\nlanguages = ["de"]\ndata = []\nterms = ""\n'
        f'[encoders.main]\nbase.model = "m"\nstages.votes = 1\nepochs = 7\n{line}\n'
    )
    assert load_recipe(str(tmp_path / "r.toml")).encoders["main"].epochs == 7
    assert ("crops: no effect" in capsys.readouterr().err) == told
