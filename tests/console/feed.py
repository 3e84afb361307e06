"""Labels and their posts, handed to the console's intake without Kafka. And its pages, on a thread."""

import asyncio
import itertools
import threading
import time
from contextlib import AsyncExitStack, contextmanager

from jurystream.console import server
from jurystream.console.intake import Intake, Word
from jurystream.console.queue import Filter, Seat
from jurystream.messages import Label, Post
from jurystream.stream.last_word import Origin

SCORES = {"allow": 0.02, "review": 0.6, "hold": 0.97}


def label_of(post, action="review", **fields):
    flagged = action != "allow"
    usual = {"source": "forum", "lang": "de", "status": "scored", "score": SCORES[action], "labels": None}
    usual |= {
        "reasons": ["sexism"] * flagged,
        "evidence": {"start": 0, "end": len(post.text)} if flagged else None,
    }
    usual |= {"stages": [], "model": "open/jury@1", "action_model": "open@1", "meta": {}}
    return Label(id=post.id, revision=post.revision, action=action, **usual | fields)


class Feed:
    def __init__(self, database, settings):
        self.database, self.settings = database, settings
        self.posts, self.offsets = {}, itertools.count()

    def word(self, name, action="review", text="Some words.", revision=0, post=None, at=None, **label):
        """With no action, a deletion."""
        origin = Origin(revision, bool(action), offset := next(self.offsets), 0, offset)
        if not action:
            return Word(f"forum:{name}", None, origin, at or time.time())
        self.posts[origin] = made = Post(id=name, text=text, revision=revision, **post or {})
        label = label_of(made, action, **label)
        return Word(label.key, label, origin, at or time.time())

    def take(self, *words, spreads=(), **changes):
        intake = Intake(self.database, self.settings.but(**changes), self._find)
        with intake.taking(words, spreads):
            pass

    def _find(self, words):
        return [self.posts.get(word.origin) for word in words]

    def send(self, *arguments, **fields):
        self.take(word := self.word(*arguments, **fields))
        return word

    def seat(self, name="one"):
        return Seat(self.database, name, name)

    def next(self, name="one", **wanted):
        return self.seat(name).next(Filter(**wanted)).case

    def work(self, reasons=lambda case: [], **wanted):
        """Decide all that wait, and give them in their order."""
        done = []
        while case := self.next(**wanted):
            self.seat().decide(case.id, reasons(case))
            done.append(case)
        return done

    def waiting(self):
        return sum(lane.waiting for lane in self.seat("counting").next(Filter(lang="no such")).lanes)


def names(cases):
    return [case.key.partition(":")[2] for case in cases]


@contextmanager
def serving(database, settings, chores=()):
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    pages = server.pages(database, settings.but(console_port=0), chores)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        port = asyncio.run_coroutine_threadsafe(stack.enter_async_context(pages), loop).result()
        yield f"http://127.0.0.1:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
