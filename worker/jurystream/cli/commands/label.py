"""Have the referee grade a file's posts. Each answer is written at once, so a rerun goes on from there."""

import asyncio
import fcntl
import hashlib
import json
import os
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from typing import BinaryIO

from jurystream.datasets import model_labelled
from jurystream.datasets.disk_list import DiskList
from jurystream.datasets.model_labelled import BY, DIGITS, text_key
from jurystream.datasets.read import stream_items
from jurystream.errors import FileError, JurystreamError
from jurystream.evaluation.picking import pick
from jurystream.referee.answers import PASSING, Answer
from jurystream.referee.client import Referee
from jurystream.referee.prompt import MAX_POST, QUESTIONS, read_policy
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings, SettingsError

TRIES = 4  # calls for one post, if the fault may pass
PAUSE = 1  # seconds before the second, doubling
SUSPECT = 8  # posts in a row with no answer, after which a harmless one shows if they are to blame
GO_ON = "Run this again to go on"
ROW_START = f'{{"{BY}": '.encode()


def run(args: Namespace, settings: Settings) -> None:
    if not settings.referee_url:
        raise SettingsError("label needs a referee: set JURYSTREAM_REFEREE_URL and JURYSTREAM_REFEREE_MODEL")
    questions = list(dict.fromkeys(args.ask or QUESTIONS))
    policy = hashlib.sha256(read_policy(settings.referee_policy).encode()).hexdigest()[:6]
    by = f"{settings.referee_model}, policy {policy}"
    args.out.parent.mkdir(parents=True, exist_ok=True)
    with open(args.out, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
        done = _resume(out, by, questions)
        todo = _unlabelled(args, done)
        if args.most and len(todo) > (count := max(0, args.most - len(done))):
            todo = _picked(settings, todo, count) if count else []
        _say(f"{len(done)} posts are labelled already, and {len(todo)} are to do")
        labelling = Labelling(out, by, questions, len(todo))
        try:
            asyncio.run(labelling.run(settings, todo))
        finally:
            labelling.report(last=True)
    if missed := sum(labelling.outcomes[outcome] for outcome in PASSING):
        raise JurystreamError(
            f"the referee was slow, away or over its rate limit for {missed} posts. {GO_ON}"
        )
    if not done and not labelling.outcomes["answered"]:
        raise JurystreamError(f"no post was labelled: {labelling.cause or 'the file has none to ask about'}")


def _resume(out: BinaryIO, by: str, questions: Sequence[str]) -> set[str]:
    """The keys of the texts that the file has. A row that a crash cut short is taken away."""
    try:
        fcntl.flock(out, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise FileError(f"another run is writing {out.name}") from None
    done, whole = set(), out.seek(0)
    for number, line in enumerate(out, 1):
        if not line.strip():
            whole += len(line)
            continue
        try:
            row = json.loads(line)
            key, theirs = text_key(row["text"]), (row[BY], set(row[DIGITS]))
        except (ValueError, LookupError, TypeError, AttributeError):
            if line.endswith(b"\n") or not ROW_START.startswith(line[: len(ROW_START)]):
                raise FileError(
                    f"{out.name}, line {number}: `label` did not write this: change --out"
                ) from None
            out.truncate(whole)
            break
        if theirs != (by, set(questions)):
            raise FileError(f"{out.name} is from another model, policy or set of questions: change --out")
        done.add(key)
        whole += len(line)
        if not line.endswith(b"\n"):
            out.write(b"\n")
    out.seek(0, os.SEEK_END)
    return done


def _unlabelled(args: Namespace, done: set[str]) -> Sequence[Item]:
    """Each text once. The whole file is read before any call is paid for."""
    todo, too_long = DiskList[Item](), 0
    for item in stream_items(args.file, args.reading):
        if len(item.post.text) > MAX_POST:
            too_long += 1
        elif item.post.text.strip() and (key := text_key(item.post.text)) not in done and not todo.get(key):
            todo.put(item, key)
    if too_long:
        _say(f"{too_long} posts of over {MAX_POST} characters are left out")
    return todo


def _picked(settings: Settings, todo: Sequence[Item], count: int) -> Sequence[Item]:
    _say(f"Picking {count} of {len(todo)} posts")
    with Stack(settings) as stack:
        stack.need_models()
        return pick(stack.settings, todo, count)


class Labelling:
    def __init__(self, out: BinaryIO, by: str, questions: Sequence[str], total: int) -> None:
        self.out, self.by, self.questions, self.total = out, by, questions, total
        self.outcomes, self.tokens, self.in_a_row, self.cause = Counter[str](), 0, 0, ""
        self.started = self.reported = time.monotonic()

    async def run(self, settings: Settings, items: Sequence[Item]) -> None:
        referee, todo = Referee(settings), iter(items)

        async def work() -> None:
            for item in todo:
                self._note(item, await self._ask(referee, item.post.text))
                if self.in_a_row == SUSPECT:
                    control = await self._ask(referee, f"Thank you for part {self.outcomes.total()}.")
                    if not control.digits:
                        raise JurystreamError(f"the referee does not answer: {control.cause}. {GO_ON}")
                    self.in_a_row = 0

        workers = [asyncio.create_task(work()) for _ in range(settings.referee_in_flight)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await referee.close()

    async def _ask(self, referee: Referee, text: str) -> Answer:
        """With no parent: an encoder never sees one, so it could not learn a label that rests on it."""
        tries = 0  # while it rests, nothing is sent
        while (answer := await referee.ask(self.questions, text)).outcome in PASSING:
            if (tries := tries + answer.calls) == TRIES:
                break
            await asyncio.sleep(max(referee.rest, PAUSE * 2 ** (tries - 1)))
        return answer

    def _note(self, item: Item, answer: Answer) -> None:
        self.outcomes[answer.outcome] += 1
        self.tokens += answer.tokens
        if answer.digits:
            self.out.write(model_labelled.line(item.post, answer.digits, self.by))
            self.out.flush()
        self.in_a_row, self.cause = (0, self.cause) if answer.digits else (self.in_a_row + 1, answer.cause)
        self.report()

    def report(self, last: bool = False) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        if not last and now - self.reported < (0.5 if terminal else 30):
            return
        self.reported, seen = now, self.outcomes.total()
        parts = [f"{self.outcomes['answered']} of {self.total} posts labelled", f"{self.tokens} tokens"]
        parts += [f"{count} {outcome}" for outcome, count in self.outcomes.items() if outcome != "answered"]
        if not last:
            parts.append(f"{(now - self.started) * (self.total - seen) / seen / 60:.0f} min left")
        start, end = ("\r\033[K", "\n" * last) if terminal else ("", "\n")
        print(start + ", ".join(parts), end=end, file=sys.stderr, flush=True)


def _say(note: str) -> None:
    print(note, file=sys.stderr)
