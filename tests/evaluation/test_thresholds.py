from collections import Counter

from jurystream.cli.commands.calibrate import _for_budget
from jurystream.evaluation.thresholds import ALWAYS, STEPS, Tally, flagged_from, hold_step


def tallied(counts):
    return Tally(Counter(scored=sum(counts.values())), 0, {"de": Counter(counts)})


def test_threats_come_out_of_the_budget_first(capsys):
    found = tallied({ALWAYS: 6, 9000: 4, 7000: 4, 100: 86})
    assert _for_budget(found, 0.1) == {"de": 7001}
    assert capsys.readouterr().err == "100 posts are too few to rely on: this budget needs about 500\n"


def test_threats_beyond_the_budget_stay_flagged_and_it_says_so(capsys):
    found = tallied({ALWAYS: 6, 9000: 4, 100: 90})
    assert flagged_from(found.posts["de"], _for_budget(found, 0.05)["de"]) == 6
    assert "6 of 100 posts are flagged for another question of ACT_ON" in capsys.readouterr().err


def test_a_band_for_review_is_left_below_hold():
    counts = Counter({9500: 5, 9900: 5, 9950: 5, 9990: 5, ALWAYS: 9})
    assert hold_step(counts, 4000, 8000) == 8000
    assert hold_step(counts, 7900, 8000) == 8950
    assert hold_step(counts, 9000, 8000) == 9901
    assert hold_step(counts, STEPS, 8000) == STEPS
