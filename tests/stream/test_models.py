"""Faults of Triton, of its models, and of our own code."""

import asyncio
import time

import pytest

from jurystream.backends.triton import Triton
from jurystream.messages import Post
from jurystream.moderation.moderator import Moderator
from jurystream.servers.stack import Stack
from jurystream.stream.ledger import MOST_RECORDS
from jurystream.stream.member import FETCH_RECORDS
from jurystream.stream.retrying import ControlFailedError, RetryingModerator
from tests.rig import cli, kill, metric, until


def test_a_worker_waits_out_tritons_absence_with_bounded_memory_and_stops_when_told(rig, triton):
    stays, leaves = rig.worker(wait=False), rig.worker()
    rig.in_mid_stream()
    triton.stop(kill=True)
    rig.send(MOST_RECORDS + 1000)
    until(lambda: leaves.get("/ready")[0] == 503)
    leaves.process.terminate()
    assert leaves.process.wait(15) == 0
    until(lambda: sum(metric(stays, "lag_records")) >= MOST_RECORDS + 1000)
    time.sleep(rig.settings.session_timeout + 1)
    assert stays.get("/live")[0] == 200
    assert MOST_RECORDS <= metric(stays, "owed_records")[0] <= MOST_RECORDS + FETCH_RECORDS
    triton.start()
    rig.accounted_for()
    rig.recovered()


def test_a_dead_or_hung_model_shows_in_readiness_is_restarted_and_costs_no_post(rig, triton, monkeypatch):
    worker, supervisor = rig.worker(model_timeout=3), rig.enter_context(Stack(rig.settings))
    supervisor.services.append(triton)
    monkeypatch.setattr(triton.watchdog, "idle_timeout", 2)
    triton.stuck.touch()  # the other bundle goes on answering
    rig.callback(triton.stuck.unlink, missing_ok=True)
    rig.send(100)
    until(lambda: "-main-" in worker.get("/ready")[1])
    assert set(metric(worker, "model_up")) == {0, 1}
    assert metric(worker, "ready") == [0]
    hung = triton.process
    until(lambda: supervisor.revive() or triton.process is not hung)
    rig.accounted_for()
    rig.recovered()

    for stub in triton.stubs:
        kill(stub)
    until(lambda: worker.get("/ready")[0] == 503)
    rig.send(100)
    until(lambda: supervisor.revive() or not rig.missing())
    rig.accounted_for()
    rig.recovered()


def test_a_post_that_kills_the_model_is_isolated_and_its_batch_goes_on(rig, triton):
    rig.produce(b"x", b'{"id": "x", "text": "segfault", "lang": "de"}', partition=0)
    rig.produce(b"y", rig.post("y"), partition=0)
    rig.sender.flush()
    rig.worker(wait=False)

    def supervised():
        if not triton.alive():
            triton.restart()
        return rig.letters()

    until(supervised, 180)
    rig.accounted_for(dead=1)
    assert rig.letters()[0]["offset"] == 0
    rig.recovered()


def test_a_model_that_fails_on_every_real_post_is_an_outage_and_buries_none(rig, triton):
    worker = rig.worker()
    triton.cramped.touch()  # like a GPU out of memory: only the shortest texts pass
    rig.callback(triton.cramped.unlink, missing_ok=True)
    for key in "abc":
        rig.produce(None, rig.post(key, text="the bus today. " * 3 + "the green river walks to the window."))
    rig.sender.flush()
    until(lambda: "waiting for Triton" in worker.log.read_text())
    triton.cramped.unlink()
    rig.accounted_for()
    rig.recovered()


@pytest.mark.parametrize(
    ("fails", "ours"),
    [
        (lambda verdict: verdict.id == "7", False),
        (lambda verdict: verdict.lang == "es" and verdict.source == "memes", True),
        (lambda verdict: verdict.action != "allow", True),
    ],
    ids=["one post", "a language and source", "every flagged post"],
)
def test_a_post_is_only_buried_if_a_harmless_one_passes_the_same_way(served, monkeypatch, fails, ours):
    judge_entries = Moderator.judge_entries

    async def faulty(self, entries):
        if any(map(fails, verdicts := await judge_entries(self, entries))):
            raise KeyError("PRIVATE")
        return verdicts

    async def judge():
        async with Triton.connect(served) as triton:
            post = Post(id="7", text="the thunder.", lang="es-MX")
            return await RetryingModerator(triton, served)([(post, "memes")])

    monkeypatch.setattr(Moderator, "judge_entries", faulty)
    if ours:
        with pytest.raises(ControlFailedError, match="harmless memes post fails too, with KeyError"):
            asyncio.run(judge())
    else:
        assert asyncio.run(judge()) == ["scoring failed on this post 3 times: KeyError"]


def test_a_triton_with_another_bundle_fails_the_worker_at_start(rig):
    assert "the same --bundle" in cli(rig.settings.but(bundle=["germs"]), "worker", fails=True).stderr
