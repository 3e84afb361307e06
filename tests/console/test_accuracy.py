"""The accuracy page's figures, against streams whose truth is known."""

import csv
import io
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from jurystream.console.accuracy import Period, Tally, as_csv, report
from jurystream.console.cases import BANDS, DAY
from jurystream.console.estimates import Estimate, median_of
from jurystream.console.web import plots

ACT_ON = ["sexism", "threat"]


def week(**chosen):
    today = datetime.now(UTC).date()
    return Period(today - timedelta(6), today, **chosen)


def simulated(rng, posts, abusive, audit_share, worked):
    """A stream's tally, and its true recall as it is and from 0.3. `worked` of the queue is decided."""
    truth = rng.random(posts) < abusive
    scores = 1 / (1 + np.exp(-rng.normal(np.where(truth, 1, -4), 1.7)))
    bands, flagged = (scores * BANDS).astype(int), scores >= 0.5
    actions = np.array(["allow", "review", "hold"])[flagged + (scores >= 0.9).astype(int)]
    tally, chances = Tally(), np.where(flagged, 1, audit_share)
    _, firsts, sizes = np.unique(bands, return_index=True, return_counts=True)
    tally.posts = Counter(
        {(str(actions[at]), int(bands[at])): int(n) for at, n in zip(firsts, sizes, strict=True)}
    )
    seen = rng.random(posts) < chances * worked
    for action, band, chance, yes in zip(
        *(x[seen].tolist() for x in (actions, bands, chances, truth)), strict=True
    ):
        tally.add_decision((action, band), chance, yes, not yes, 1)
    return tally, flagged[truth].mean(), (scores >= 0.3)[truth].mean()


@pytest.mark.parametrize(("audit_share", "worked"), [(0.01, 1), (0.05, 0.5), (0.1, 1)])
def test_the_interval_of_recall_covers_the_true_one_as_often_as_it_claims(audit_share, worked):
    rng, covered, widths = np.random.default_rng(0), Counter(), []
    for _ in range(300):
        tally, today, lowered = simulated(rng, 20_000, 0.04, audit_share, worked)
        found, tried = tally.figures().recall, tally.trial(6).recall
        covered["today"] += found.low <= today <= found.high
        covered["lowered"] += tried.low <= lowered <= tried.high
        widths.append(found.high - found.low)
    assert all(0.92 <= count / 300 <= 0.995 for count in covered.values()), covered
    assert np.mean(widths) < 0.07 / (audit_share * worked) ** 0.5


def test_the_interval_of_the_wait_covers_the_median():
    rng = np.random.default_rng(0)
    found = [median_of(rng.exponential(1, 60).tolist()) for _ in range(500)]
    assert 0.93 < np.mean([each.low <= np.log(2) <= each.high for each in found]) < 0.995
    assert median_of([1, 2, 3]) is None


def test_a_day_that_tells_next_to_nothing_is_plotted_as_its_range_alone():
    figures = [Estimate(0.6, 0.5, 0.7), Estimate(1, 0.05, 1), Estimate(0.7, 0.6, 0.8), None]
    days = {week().first + timedelta(day): figure for day, figure in enumerate(figures)}
    plot = plots.plot(days, plots.SHARES, str)
    assert ([len(run) for run in plot.bands], [len(run) for run in plot.lines]) == ([3], [1, 1])


def test_flagged_posts_alone_give_a_precision_and_no_recall(feed):
    feed.take(feed.word("a"), feed.word("b"))
    feed.work(lambda case: ["sexism"] * (case.id == 1))
    assert report(feed.database, week(), ACT_ON).total.recall is None
    feed.send("c", "allow")
    feed.send("a", "allow", "Mended.", revision=1)
    assert len(feed.work()) == 1
    total = report(feed.database, week(), ACT_ON).total
    assert (total.precision.value, total.recall, total.overturned) == (0.5, None, None)


def test_the_figures_follow_from_the_decisions_by_day_language_and_model(feed):
    yesterday = time.time() - DAY
    words = [feed.word(f"held {n}", "hold", at=yesterday) for n in range(10)]
    words += [feed.word(f"review {n}", lang="=en", action_model="open@2") for n in range(20)]
    words += [feed.word(f"allowed {n}", "allow") for n in range(970)]
    feed.take(*words, feed.word("long ago", at=yesterday - 20 * DAY), audit_share=0.1)
    feed.take(*words, audit_share=0.1)
    drawn = []

    def reasons(case):
        if case.action == "allow":
            drawn.append(case)
            return [["sexism"], ["threat"], ["other"], []][min(len(drawn), 4) - 1]
        return [] if case.key.endswith("0") else ["sexism"]

    feed.work(reasons)
    found = report(feed.database, week(), ACT_ON)
    total = found.total
    assert total[:5] == (1000, 30, 30, len(drawn), 2)
    assert (total.load.value, total.precision.value, total.overturned.value) == pytest.approx(
        (0.03, 0.9, 0.1)
    )
    assert total.recall.value == pytest.approx(27 / (27 + 970 * 2 / len(drawn)))
    assert all(each.low < each.value < each.high for each in (total.load, total.precision, total.recall))
    assert [figures.posts for figures in found.by_time.values()] == [0] * 5 + [10, 990]
    assert found.by_lang["de"].wait.value == pytest.approx(DAY, abs=600)
    assert {name: each.posts for name, each in found.by_model.items()} == {"open@1": 980, "open@2": 20}
    assert report(feed.database, week(lang="=en"), ACT_ON).total.posts == 20

    trials = {trial.threshold: trial for trial in found.trials}
    assert (trials[0.6].flagged, trials[0.7].flagged) == (30, 10)
    assert trials[0.7].recall.value == pytest.approx(total.recall.value / 3)

    rows = list(csv.DictReader(io.StringIO(as_csv(found))))
    whole = {
        x["figure"]: x["value"]
        for x in rows
        if (x["from"] < x["to"], x["language"], x["model"]) == (1, "all", "all")
    }
    assert float(whole["recall"]) == pytest.approx(total.recall.value, abs=1e-5)
    assert (whole["removed for sexism, flagged automatically"], whole["removed for other, not flagged"]) == (
        "27",
        "1",
    )
    assert {row["language"] for row in rows} == {"all", "de", "'=en"}
