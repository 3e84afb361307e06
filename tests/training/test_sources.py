"""The readers of the open data sets, on rows of our own in their formats."""

from collections import Counter
from pathlib import Path

import pytest

from jurystream_training.recipe import TrainingError, load_recipe
from jurystream_training.sources import ORDINARY, read_sources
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


def test_hate_counts_as_sexist_only_when_women_are_its_one_target(tmp_path):
    rows = "text,label,split\nFrauen …,1,train\nAusländer …,1,train\nTransfrauen …,1,train\nFrauen!,0,train"
    assert [item.share for item in read(tmp_path, "gahd", {"gahd.csv": rows}).values()] == [0.9, 0, None, 0]


def test_doubtful_words_keep_a_row_from_training_but_not_from_the_test(tmp_path):
    files = {
        "germeval2018.training.txt": "So eine Tussi\tOTHER\tOTHER",
        "germeval2018.test.txt": "Noch eine Tussi\tOTHER\tOTHER",
    }
    items = read(tmp_path, "germeval2018", files)
    assert items["training", "So eine Tussi"].share is None
    assert ORDINARY in items["test", "Noch eine Tussi"].post.meta


def test_a_missing_or_altered_file_is_named(tmp_path):
    with pytest.raises(TrainingError, match=r"gahd\.csv: clone github\.com/jagol/gahd"):
        read(tmp_path, "gahd", {})
    with pytest.raises(TrainingError, match="not as its publisher issues it"):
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
