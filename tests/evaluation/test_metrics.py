import csv
import json
from pathlib import Path

import numpy as np
import pytest

from jurystream.evaluation import moderation
from jurystream.schemes import SCHEMES
from jurystream.schemes.exist import metrics as exist
from jurystream.schemes.exist.labels import choices
from jurystream.schemes.germs import files as germs_files
from jurystream.schemes.germs import metrics as germs
from jurystream.schemes.germs.labels import SEVERITIES

nothing_there = SCHEMES["germs"].unscored

# Cases of our own, with the answers that PyEvALL 0.2.11 gave.
PYEVALL = [json.loads(line) for line in (Path(__file__).parent / "pyevall.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", PYEVALL, ids=lambda case: f"{case['question']}-{case['soft']}")
def test_exist_measures_agree_with_pyevall(case):
    labels = choices("tweets", case["question"])
    gold, given = (
        np.array(case[side]) if case["soft"] else exist.marks(case[side], labels)
        for side in ("gold", "answers")
    )
    found = exist.measures(gold, given, case["question"], case["soft"])
    assert {name: found[name] for name in case["pyevall"]} == pytest.approx(case["pyevall"], abs=1e-4)


def voted(*levels, key="a"):
    votes = [{"user": f"A{seat:03}", "label": SEVERITIES[level]} for seat, level in enumerate(levels)]
    return germs_files.item({"id": key, "text": "x", "annotations": votes})


def test_any_answer_counts_where_the_panel_is_tied():
    items = [voted(0, 0, 2, 2), voted(0, 0, 0)]
    no = nothing_there(items[0])
    yes = no._replace(labels=no.labels | {"bin_maj": True, "multi_maj": "2-Vorhanden"})
    for first in (no, yes):
        scores = germs.score(items, [first, no])["subtask1"]
        assert scores["bin_maj"] == scores["multi_maj"] == 1
        assert scores["bin_one"] == pytest.approx(1 / 3)


def test_subtask_2_is_a_distance_in_base_2():
    items = [voted(0, 0), voted(4, 4), voted(0, 3)]
    scores = germs.score(items, [nothing_there(item) for item in items])
    assert scores["subtask2"]["score"] == pytest.approx((0 + 1 + 0.5579230) / 3)


def test_an_id_cannot_become_a_formula_in_a_submission(tmp_path):
    item = voted(0, key="=1+1")
    germs_files.write_submission([item], [nothing_there(item)], tmp_path)
    rows = list(csv.reader((tmp_path / "st1.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows[1] == ["'=1+1", "0", "0", "0", "0-Kein", "0"]
    for subtask in ("st1", "st2"):  # the official scorer takes a folder with one file
        [alone] = (tmp_path / subtask).iterdir()
        assert alone.read_bytes() == (tmp_path / f"{subtask}.tsv").read_bytes()


def test_an_even_split_is_neither_a_hit_nor_a_false_alarm():
    caught = moderation.catch([True, True, True, False], np.array([1, 0.5, 0, 0.8]))
    assert caught == {"load": 0.75, "precision": 0.5, "recall": 0.5}


def test_calibration_error_weighs_bins_by_their_posts():
    found = moderation.calibration(np.array([0.0, 0.0, 0.0, 1.0]), np.array([0.0, 0.0, 0.0, 0.6]))
    assert found["error"] == pytest.approx(0.1)
