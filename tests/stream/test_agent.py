"""Lanes, and the order of a post's records. The judge and the broker answer when a test lets them."""

import asyncio
import json
from collections import defaultdict

from faust.types import TP

from jurystream.messages import Post
from jurystream.settings import Settings
from jurystream.stream.agent import Agent
from jurystream.stream.arrivals import Arrival
from jurystream.stream.batches import Entry, Fetched
from jurystream.stream.lanes import Lane
from jurystream.stream.last_word import Origin
from jurystream.stream.ledger import Ledger, Run
from jurystream.stream.notes import Note
from jurystream.stream.outputs import answer

SETTINGS = Settings()


def verdict(post, source, action):
    return answer(Arrival(None, source, post.id, post), "").verdict.model_copy(update={"action": action})


class Bench:
    """A text with "heavy" takes a lane at once, and one with "doubt" takes one after its first verdict."""

    def __init__(self):
        self.ledger, self.records, self.entered = Ledger(), [], []
        self.gates = defaultdict(asyncio.Event)
        self.ledger.begin({TP(source, 0): Note(0) for source in ("forum", "tweets")})
        lanes = [
            Lane(lambda post, verdict: not verdict and "heavy" in post.text, self.work("heavy", "review")),
            Lane(lambda post, verdict: verdict and "doubt" in post.text, self.work("doubt", "hold"), width=2),
        ]
        self.agent = Agent(SETTINGS, self.ledger, None, self.judge, lanes, self, self.records.append)

    def work(self, gate, action):
        async def slowly(post, source, _):
            self.entered.append(post.id)
            await self.gates[gate].wait()
            return verdict(post, source, action)

        return slowly

    async def judge(self, entries):
        return [verdict(*entry, "allow") for entry in entries]

    def publish(self, pack, settle):
        self.records += pack({})
        settle()
        return asyncio.sleep(0)

    async def send(self, *posts, source="forum"):
        """Each is an id, a revision and a text. No text is a deletion, and "torn" an unreadable record."""
        partition = TP(source, 0)
        start = self.ledger.pages[partition].end
        records = [Fetched(partition, Entry(start + number)) for number in range(len(posts))]
        self.ledger.fetched(Run(partition, start, records, start + len(posts)))
        await self.agent.dispatch(
            Arrival(record, source, name, None, text, revision)
            if text in (None, "torn")
            else Arrival(record, source, name, Post(id=name, revision=revision, text=text), None, revision)
            for record, (name, revision, text) in zip(records, posts, strict=True)
        )
        return await self.labels()

    async def open(self, gate):
        self.gates[gate].set()
        return await self.labels()

    async def labels(self):
        """Those that are new."""
        for _ in range(100):
            await asyncio.sleep(0)
        self.last, self.records[:] = list(self.records), []
        return [
            (key.decode().partition(":")[2], value and json.loads(value)["action"])
            for topic, key, value, _ in self.last
            if topic == SETTINGS.labels_topic
        ]


def test_others_pass_a_post_in_any_lane_and_its_own_later_records_wait():
    async def run():
        bench = Bench()
        posts = [("a", 0, "heavy doubt"), ("b", 0, "doubt"), ("a", 1, ""), ("b", 0, None), ("c", 0, "")]
        assert await bench.send(*posts) == [("c", "allow")]
        assert await bench.open("heavy") == []
        assert await bench.open("doubt") == [("b", "hold"), ("b", None), ("a", "hold"), ("a", "allow")]
        assert (bench.ledger.records.total(), bench.agent.tasks) == (0, set())

    asyncio.run(run())


def test_a_lane_keeps_to_its_width_and_topics_take_turns_in_it():
    async def run():
        bench = Bench()
        await bench.send(*((f"f{number}", 0, "doubt") for number in range(9)))
        await bench.send(("t", 0, "doubt"), source="tweets")
        assert bench.entered == ["f0", "f1"]
        assert len(await bench.open("doubt")) == 10
        assert bench.entered.index("t") == 3

    asyncio.run(run())


def test_a_rebalance_empties_the_lanes():
    async def run():
        bench = Bench()
        await bench.send(("a", 0, "heavy"), ("b", 0, "heavy"))
        bench.ledger.begin({TP("forum", 0): Note(0)})
        bench.agent.drop_work()
        assert await bench.send(("a", 0, "heavy")) == []
        assert await bench.open("heavy") == [("a", "review")]

    asyncio.run(run())


def test_a_revision_older_than_one_that_was_answered_is_not_published():
    async def run():
        bench = Bench()
        await bench.open("doubt")
        assert await bench.send(("a", 2, "doubt"), ("a", 1, "")) == [("a", "hold")]
        assert await bench.send(("a", 1, "torn")) == []
        assert [record.topic for record in bench.last] == [SETTINGS.dead_letters_topic]
        assert await bench.send(("a", 0, None), ("a", 1, "")) == [("a", None)]
        assert {Origin.of(record.headers)[:2] for record in bench.last} == {(2, False)}
        assert await bench.send(("a", 2, "")) == [("a", "allow")]
        assert bench.ledger.records.total() == 0

    asyncio.run(run())


def test_an_edit_that_is_not_scored_takes_the_old_distribution_away():
    async def run():
        bench = Bench()
        assert await bench.send(("a", 5, ""), ("a", 0, "torn")) == [("a", "allow"), ("a", "review")]
        assert bench.last[-2][:3] == (SETTINGS.distributions_topic, b"forum:a", None)

    asyncio.run(run())
