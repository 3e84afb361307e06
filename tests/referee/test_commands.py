"""The referee behind a worker, the API, `replay` and `calibrate`, on real Kafka and Triton."""

import json
import random
import subprocess
from unittest.mock import ANY

import pytest

from tests import tiny
from tests.api.caller import DOUBTFUL, HARMLESS, KEY, SECRET, Api
from tests.referee.stand_in import Reply, StandIn, saying
from tests.rig import cli, command, metric, until


def strict(asked):
    """It objects to "murky", which the encoders allow."""
    return saying(0 if "sunny" in asked.data["post"] else 9)(asked)


@pytest.fixture
def server():
    with StandIn(strict) as running:
        yield running


@pytest.fixture
def voted(tmp_path):
    rng = random.Random(5)
    rows = [
        {"id": n, "text": f"{tiny.sentence(rng, n % 4)}", "lang": "de", "vote": n % 4 > 0} for n in range(80)
    ]
    return tiny.write_lines(tmp_path / "votes.jsonl", rows)


def test_other_posts_pass_one_that_waits_for_the_referee_and_its_records_keep_their_order(rig, server):
    server.stall(lambda asked: Reply(500) if "river" in asked.data["post"] else strict(asked))
    worker = rig.worker(**server.settings, referee_from=0, referee_timeout=300, hold_from={"*": 0.6})
    for key, revision, text in [("a", 0, "murky bus."), ("a", 1, "thunder."), ("c", 0, "sunny river.")]:
        rig.produce(key.encode(), rig.post(key, revision=revision, text=text), partition=0)
    rig.produce(b"b", rig.post("b", text="the thunder today."), partition=0)
    rig.sender.flush()
    until(lambda: rig.labels() and len(server.asked) == 2)
    assert [key for key, _ in rig.labels()] == ["forum:b"]
    server.released.set()
    until(lambda: len(rig.labels()) == 4)
    found = [(x["id"], x["action"], (x["referee"] or {}).get("outcome")) for _, x in rig.labels()]
    assert [each for each in found if each[0] == "a"] == [("a", "review", "answered"), ("a", "hold", None)]
    assert ("c", "allow", "away") in found
    assert metric(worker, "referee_posts_total", outcome="away") == [1]
    assert "river" not in (rig.folder / "worker-0.log").read_text()


def test_replay_shows_what_it_gained_and_cost(served, kafka, server, voted, tmp_path):
    settings = served.but(
        kafka=kafka, **server.settings, referee_from=0, referee_queue=0, referee_in_flight=2
    )
    done = cli(settings, "replay", voted, "--out", tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text())
    referee = scores["referee"]
    assert (referee["calls"], referee["tokens"]) == (len(server.asked), 100 * len(server.asked))
    assert referee["outcomes"] == {"answered": referee["posts"]}
    assert referee["with"] == scores["review_or_hold"]
    assert referee["with"]["recall"] == 1
    assert referee["without"]["recall"] == pytest.approx(1 - referee["changes"]["allow to review"] / 60)
    assert "referee: calls" in done.stdout
    assert "allow → review" in (tmp_path / "report.html").read_text()


def test_calibrate_finds_referee_from_for_a_budget_of_calls_without_calling(served, server, voted, tmp_path):
    settings = served.but(**server.settings, hold_from={"*": 0.5})
    name, value = cli(settings, "calibrate", voted, "--referee-budget", "35%").stdout.strip().split("=")
    assert not server.asked
    cli(settings, "replay", voted, "--direct", "--out", tmp_path, env={name: value})
    assert 0.25 <= json.loads((tmp_path / "scores.json").read_text())["referee"]["share"] <= 0.35


def test_calibrate_counts_what_the_referee_flags(served, server, voted):
    done = cli(served.but(**server.settings, referee_from=0), "calibrate", voted, "--recall", "100%")
    assert "de: 60 of 80 posts are flagged" in done.stderr
    assert float(done.stdout.split("de=")[1].split()[0].split(",")[0]) >= 0.8


def test_calibrate_gives_no_thresholds_if_the_referee_does_not_answer(served, server, voted):
    server.answer = lambda _: Reply(401)
    settings = served.but(**server.settings, referee_from=0)
    done = cli(settings, "calibrate", voted, "--budget", "50%", fails=True)
    assert not done.stdout
    assert "REFEREE_KEY" in done.stderr
    assert "the referee answered for none of" in done.stderr


@pytest.mark.parametrize(("requirement", "status"), [("better", 3), ("no-worse", 0)])
def test_a_rollout_can_depend_on_the_status_of_a_comparison(served, voted, tmp_path, requirement, status):
    options = ["--direct", "--against-system", "ficode", "--require", requirement, "--out", tmp_path]
    done = subprocess.run(
        command("replay", voted, *options), env=served.environment(), capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "de: recall at a load of" in done.stdout
    assert "At equal load" in (tmp_path / "report.html").read_text()


def test_the_api_asks_it_but_answers_coral_by_the_deadline(served, server, tmp_path):
    settings = served.but(**server.settings, referee_from=0, referee_timeout=300, coral_deadline=3)
    with Api(settings, tmp_path, [KEY], [SECRET]) as api:
        until(api.ready)
        assert api.verdicts({"text": DOUBTFUL, "lang": "de"}).json()["action_stages"][-1] == "referee"
        assert api.coral(DOUBTFUL).json() == {"actions": [ANY]}

        text, context = f"{DOUBTFUL} The river is green today.", {"entries": [{"text": "a"}, {"text": "b"}]}
        answer = api.analyze(text, context=context, spanAnnotations=True, languages=["de"]).json()
        assert answer["attributeScores"]["SEXISM"]["summaryScore"]["value"] >= 0.8
        assert [asked.data for asked in server.asked[1:]] == [{"parent": "b", "post": text}]
        assert api.analyze(HARMLESS, context="in no known form", languages=["de"]).status_code == 200

        server.stall(strict)
        assert api.coral("the murky river.").status_code == 204
        assert 'jurystream_referee_posts_total{outcome="slow"} 1' in api.get("/metrics").text
