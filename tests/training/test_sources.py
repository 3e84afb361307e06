"""The readers of the open data sets, on rows of our own in their formats."""

import re
from collections import Counter
from pathlib import Path

import pytest

from jurystream.model.bundle import Bundle
from jurystream.schemes.binary import KIND_LABELS
from jurystream_training import sources
from jurystream_training.recipe import TrainingError, load_recipe
from jurystream_training.sources import ORDINARY, labels, read_sources
from jurystream_training.sources.written import FOLDER, KINDS

HARMLESS_KINDS = {
    "mention",
    "praise",
    "negated",
    "counter",
    "victim",
    "criticism",
    "rude",
    "lookalike",
    "chat",
    "violence",
}


def read(tmp_path, name, files):
    for file, content in files.items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(content)
    return {(part, item.post.text): item for part, item in read_sources([name], [tmp_path])}


def test_a_text_that_is_held_out_is_never_trained_on_and_kinds_follow_the_category(tmp_path):
    rows = ["text,label_sexist,label_vector,split", "One,sexist,1.2 x,train", "Two,not sexist,none,train"]
    rows += ["two,not sexist,none,test", "Three,sexist,4.2 x,dev"]
    items = read(tmp_path, "edos", {"edos/data/edos_labelled_aggregated.csv": "\n".join(rows)})
    assert items.keys() == {("training", "One"), ("test", "two"), ("validation", "Three")}
    assert items["training", "One"].soft["kinds"]["threat"] == 1
    assert items["validation", "Three"].soft["kinds"] == {"threat": 0, "insult": 0, "prejudice": 1}
    assert not any(items["test", "two"].soft["kinds"].values())


def test_rows_under_other_terms_are_left_out(tmp_path):
    rows = "review_text,m_hs,source,split_m_hs\nEins,1,gmhp7k,train\nZwei,1,hasoc_2019,train"
    [item] = read(tmp_path, "gmhp7k", {"misogynistic_hatespeech_phase3.csv": rows}).values()
    assert (item.post.text, item.share, "kinds" in item.soft) == ("Eins", 1, False)


def test_our_digits_and_the_publishers_label_are_votes_together_but_a_test_row_keeps_theirs(
    tmp_path, monkeypatch
):
    ours = {"sexism": 1, "toxicity": 0.5, "threat": 1, "reported": 0} | {
        f"kinds.{kind}": 0 for kind in KIND_LABELS
    }
    monkeypatch.setattr(sources, "labels_of", lambda text: dict(ours))
    rows = "review_text,m_hs,source,split_m_hs\nEins,0,gmhp7k,train\nZwei,0,gmhp7k,test"
    items = read(tmp_path, "gmhp7k", {"misogynistic_hatespeech_phase3.csv": rows})
    trained, tested = items["training", "Eins"], items["test", "Zwei"]
    assert (trained.share, trained.soft["threat"]["YES"], trained.soft["stance"]["OWN"]) == (2 / 3, 1, 1)
    assert (tested.share, "threat" in tested.soft) == (0, False)


def test_a_row_that_nobody_labelled_is_not_taken_for_harmless(tmp_path):
    files = dict.fromkeys(["germeval2018.training.txt", "germeval2018.test.txt"], "")
    files["germeval2018.test.txt"] = "Noch eine Tussi\tOTHER\tOTHER"
    [item] = read(tmp_path, "germeval2018", files).values()
    assert (item.share, item.soft["toxicity"]["YES"], ORDINARY in item.post.meta) == (None, 0, True)


def test_our_labels_hold_no_text_and_are_found_whatever_the_case_and_spacing():
    header, *lines = labels.FILE.read_text().splitlines()
    assert all(re.fullmatch(rf"[0-9a-f]{{12}}\t\d{{{len(header.split()) - 1}}}", line) for line in lines)
    text = (FOLDER / "de" / "threats.tsv").read_text().splitlines()[1].split("\t")[2]
    assert labels.labels_of(f" {text.lower()}\n".replace(" ", "  "))["threat"] > 0.5
    assert labels.labels_of("A text that nobody has labelled") == {}


def test_a_missing_or_altered_file_is_named(tmp_path):
    with pytest.raises(TrainingError, match=r"gahd\.csv: get github\.com/jagol/gahd"):
        read(tmp_path, "gahd", {})
    with pytest.raises(TrainingError, match="not in the form that gahd needs"):
        read(tmp_path, "gahd", {"gahd.csv": "a,b\n1,2"})


def test_every_written_comment_has_a_label_that_fits_its_kinds():
    rows = [line.split("\t") for file in FOLDER.glob("*/*.tsv") for line in file.read_text().splitlines()[1:]]
    assert all(
        set(kind.split("+")) <= (set(KINDS) if label == "1" else HARMLESS_KINDS) for label, kind, _ in rows
    )
    assert min(Counter(label for label, *_ in rows).values()) > 3000


@pytest.mark.parametrize("name", ["germs", "own"])
def test_recipes_of_the_first_release_open(name):
    fit = load_recipe(str(Path(__file__).parent / "format_1" / f"{name}.toml")).encoders["main"]
    assert (fit.frozen_layers, fit.start, fit.whole_filler) == (3, None, False)


@pytest.mark.parametrize("name", ["open", "own", "germs", "exist"])
def test_recipes_of_the_second_release_open_and_fit_the_bundle_that_ships(name, capsys):
    recipe, shipped = (
        load_recipe(str(Path(__file__).parent / "format_2" / f"{name}.toml")),
        Bundle.read("open"),
    )
    bases = {encoder.name: encoder.base for encoder in shipped.manifest.encoders}
    assert all(fit.base == bases[fit.start.encoder] for fit in recipe.encoders.values() if fit.start)
    assert ("screen" in recipe.encoders, recipe.unlabelled) == (False, {})
    assert ("screen: left out" in capsys.readouterr().err) == (name != "own")
