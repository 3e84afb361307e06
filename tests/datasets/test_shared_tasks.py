import json

import pytest

from jurystream.datasets.read import Reading, load_items
from jurystream.errors import FileError
from jurystream.schemes.exist import files as exist
from tests.tiny import exist_rows, write_exist, write_lines

D, J, R = "DIRECT", "JUDGEMENTAL", "REPORTED"
OBJ, SV = "OBJECTIFICATION", "SEXUAL-VIOLENCE"


def tweet(**labels):
    return exist.item({"id_exist": "1", "lang": "es", "tweet": "x", **labels})


@pytest.mark.parametrize(
    ("votes", "gold"),
    [
        (["-", "-", "-", "-", D, D], "NO"),
        (["-", "-", "-", D, D, D], None),
        ([J, D, D, D, J, J], J),
        ([D, D, J, J, R, R], None),
        (["-", "-", "UNKNOWN", R, R, R], R),
    ],
)
@pytest.mark.parametrize("field", ["labels_task2", "labels_task1_2"])
def test_hard_intention_gold(field, votes, gold):
    assert tweet(**{field: votes}).hard.get("intention") == gold


def test_unknown_votes_leave_the_soft_gold():
    item = tweet(labels_task3=[[OBJ, SV], [OBJ], [OBJ], ["UNKNOWN"], ["-"], ["-"]])
    assert item.hard["categories"] == [OBJ]
    assert {label: share for label, share in item.soft["categories"].items() if share} == {
        "NO": 0.4,
        OBJ: 0.6,
        SV: 0.2,
    }


def test_memes_of_2025_and_cohorts_in_any_order():
    meme = exist.item({"id_exist": "1", "lang": "en", "text": "x", "labels_task2_1": ["YES"] * 6})
    assert (meme.source, meme.share) == ("memes", 1)
    item = tweet(labels_task1=["YES", "NO"], gender_annotators=["M", "F"], age_annotators=["46+", "18-22"])
    assert [(vote.cohort, vote.label) for vote in item.votes] == [("cohort_m46", "YES"), ("cohort_f18", "NO")]


@pytest.mark.parametrize(
    "gold",
    [[{"test_case": "EXIST2024", "id": "100000", "value": R}], {"100000": {"hard_label": R}}],
    ids=["2024", "2023"],
)
def test_a_hard_gold_file_replaces_the_votes_gold(tmp_path, gold):
    (tmp_path / "gold.json").write_text(json.dumps(gold))
    items = load_items(
        [write_exist(tmp_path / "dev.json", exist_rows(4, False))], Reading(), [tmp_path / "gold.json"]
    )
    assert [item.hard.get("intention") for item in items] == [R, None, None, None]


def test_a_shared_task_sets_language_and_source_and_needs_all_its_targets(tmp_path):
    posts = write_lines(
        tmp_path / "test.jsonl", [{"id": key, "text": "Hello there", "annotators": ["A001"]} for key in "ab"]
    )
    item = load_items([posts], Reading(source="memes", lang="es"))[0]
    assert (item.scheme, item.source, item.post.lang) == ("germs", "forum", "de")
    with pytest.raises(FileError, match="no target for 1 of the posts, such as b"):
        load_items(
            [posts], Reading(), [write_lines(tmp_path / "targets.json", [[{"id": "a", "bin_maj": "0"}]])]
        )
