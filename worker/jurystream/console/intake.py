"""From labels to cases. Only a post that joins the queue has its text fetched and stored."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from jurystream.console import decisions
from jurystream.console.cases import DAY, Lanes, Row, band_of, count_waiting, digest_of, is_drawn, shown
from jurystream.console.database import Database, put
from jurystream.console.tables import CLOSED, DECIDED, WAITING, cases, contents, counts, posts
from jurystream.messages import Distribution, Label, Post
from jurystream.settings import Settings
from jurystream.stream.last_word import Origin, is_stale

KEPT_FIELDS = {"text", "parent", "format", "image_url", "meta"}


class Word(NamedTuple):
    """A record on the labels topic. With no label, the post was deleted."""

    key: str
    label: Label | None
    origin: Origin | None
    at: float


class Spread(NamedTuple):
    distribution: Distribution
    origin: Origin | None


FindPosts = Callable[[Sequence[Word]], Sequence[Post | None]]


class Intake:
    def __init__(self, database: Database, settings: Settings, find: FindPosts) -> None:
        self.database, self.settings, self.find = database, settings, find

    @contextmanager
    def taking(self, words: Sequence[Word], spreads: Sequence[Spread] = ()) -> Iterator[Connection]:
        """Store a batch. What the caller adds in the block is in the same transaction."""
        # 1. Fetch the texts, which takes too long to keep other writers waiting.
        wanted = self._wanted(words)
        fetched = dict(zip(wanted, self.find([words[at] for at in wanted]), strict=True))
        looks = {
            at: shown(label, fetched[at], self.settings.act_on) for at in wanted if (label := words[at].label)
        }
        # 2. Work through the batch in memory, and write what changed.
        panels = [spread for spread in spreads if len(spread.distribution.expected) > 1]  # not just the score
        with self.database.writing(lasting=False) as connection:
            keys = {word.key for word in words} | {_key_of(spread) for spread in panels}
            batch = _Batch(connection, keys, self.settings)
            for at, word in enumerate(words):
                batch.take(word, fetched.get(at), looks.get(at))
            for spread in panels:
                batch.take_spread(spread)
            batch.write()
            yield connection
        if batch.erased:
            self.database.forget()

    def _wanted(self, words: Sequence[Word]) -> list[int]:
        """Those that are flagged or drawn, or are about a post that has a case."""
        with_case = select(posts.c.key, posts.c.case_id).where(posts.c.key.in_({word.key for word in words}))
        with self.database.reading() as connection:
            keys = {key for key, case in connection.execute(with_case) if case}
        keys |= {word.key for word in words if word.label and word.label.action != "allow"}
        share = self.settings.audit_share
        return [at for at, x in enumerate(words) if x.label and (x.key in keys or is_drawn(x.key, share))]


def _key_of(spread: Spread) -> str:
    return f"{spread.distribution.source}:{spread.distribution.id}"


def _text_of(origin: Origin | None) -> str | None:
    return origin.encode().decode() if origin else None


class _Batch:
    def __init__(self, connection: Connection, keys: set[str], settings: Settings) -> None:
        self.connection, self.settings, self.now = connection, settings, time.time()
        blank = dict.fromkeys(posts.columns.keys())
        self.posts: dict[str, Row] = {key: blank | {"key": key} for key in keys}
        self.posts |= {row["key"]: row for row in self._rows(select(posts).where(posts.c.key.in_(keys)))}
        numbers = [post["case_id"] for post in self.posts.values() if post["case_id"]]
        self.cases = {row["id"]: row for row in self._rows(select(cases).where(cases.c.id.in_(numbers)))}
        self.last_number = connection.scalar(select(func.max(cases.c.id))) or 0
        self.lanes, self.waiting = Lanes(connection), Counter[int]()
        self.counts, self.contents = Counter[tuple[Any, ...]](), list[Row]()
        self.revised, self.erased = list[str](), set[str]()

    def _rows(self, query: Any) -> list[Row]:
        return [dict(row) for row in self.connection.execute(query).mappings()]

    def take(self, word: Word, content: Post | None, look: Row | None) -> None:
        post, label, origin = self.posts[word.key], word.label, _text_of(word.origin)
        if is_stale(word.origin, Origin.decode(post["origin"]) if post["origin"] else None):
            return
        case, before, again = (
            self.cases.get(post["case_id"]),
            post["action"],
            origin and origin == post["origin"],
        )
        early = post["early_spread"]
        post |= {"origin": origin, "action": label and label.action}
        if spread := early and early["origin"] == origin and early["spread"]:
            post["early_spread"] = None
        if not label:
            self._close(post, case)
            self._erase(word.key)
            return

        # A platform sends a post again for many reasons, its moderation among them. Only new words reopen it.
        digest = content and digest_of(content)
        same = case and (again or (digest and digest == case["digest"]))
        if case and same and (case["state"] == DECIDED or case["action"] == label.action):
            case["revision"] = max(case["revision"], label.revision)
            self.revised.append(word.key)
            return
        self._close(post, case)

        earlier = case and (case["earlier"] if case["state"] != DECIDED else _outcome(case))
        if label.action != "allow":
            chance = 1.0
        elif case and earlier:
            chance = case["chance"]
        else:
            drawn = content and label.status != "empty" and is_drawn(word.key, self.settings.audit_share)
            chance = self.settings.audit_share if drawn and not self._is_old(word) else 0
        stratum = {"lang": label.lang or "", "model": label.action_model or "", "action": label.action}
        stratum_and_band: Row = stratum | {"band": band_of(label)}
        if chance or before != label.action:
            self.counts[int(word.at // DAY), *stratum_and_band.values()] += 1
        if chance and look:
            known = {"chance": chance, "digest": digest, "earlier": earlier, "spread": spread or None}
            self._open(word, label, content, stratum_and_band | known | {"shown": look})

    def _is_old(self, word: Word) -> bool:
        return word.at < self.now - self.settings.text_days * DAY

    def _open(self, word: Word, label: Label, content: Post | None, known: Row) -> None:
        self.last_number = number = self.last_number + 1
        lane = self.lanes.of(label, known["shown"]["reasons"])
        case = dict.fromkeys(cases.columns.keys()) | known | {"id": number, "key": word.key, "at": word.at}
        case |= {"first_revision": label.revision, "revision": label.revision}
        case |= {"score": label.score, "lane_id": lane}
        self.cases[number] = case | {"state": WAITING, "claimed_until": 0}
        self.posts[word.key]["case_id"] = number
        self.waiting[lane] += 1
        self.revised.append(word.key)
        if content and not self._is_old(word):
            post = content.model_dump(include=KEPT_FIELDS, exclude_defaults=True)
            self.contents.append({"case_id": number, "at": word.at, "post": post, "image": content.image})

    def _close(self, post: Row, case: Row | None) -> None:
        """A text that nobody decided on is of no further use."""
        post["case_id"] = None
        if case and case["state"] == WAITING:
            case |= {"state": CLOSED, "claimed_by": None, "digest": None}
            self.waiting[case["lane_id"]] -= 1
            self.contents = [row for row in self.contents if row["case_id"] != case["id"]]
            self.connection.execute(delete(contents).where(contents.c.case_id == case["id"]))

    def _erase(self, key: str) -> None:
        self.erased.add(key)
        for case in self.cases.values():
            if case["key"] == key:
                case["digest"] = None

    def take_spread(self, spread: Spread) -> None:
        post, origin = self.posts[_key_of(spread)], _text_of(spread.origin)
        shares = spread.distribution.model_dump(include={"panel_size", "expected"})
        if origin == post["origin"] and post["action"]:
            if case := self.cases.get(post["case_id"]):
                case["spread"] = shares
        elif not is_stale(spread.origin, Origin.decode(post["origin"])):
            post["early_spread"] = {"origin": origin, "spread": shares}

    def write(self) -> None:
        connection = self.connection
        if self.erased:  # before the new rows, since a post can come back within a batch
            own = cases.c.key.in_(self.erased)
            gone = connection.execute(
                delete(contents).where(contents.c.case_id.in_(select(cases.c.id).where(own)))
            )
            connection.execute(update(cases).where(own).values(digest=None))
            if not gone.rowcount and not any(case["key"] in self.erased for case in self.cases.values()):
                self.erased.clear()
        put(connection, posts, [post | {"seen_at": self.now} for post in self.posts.values()])
        put(connection, cases, list(self.cases.values()))
        if self.contents:
            connection.execute(insert(contents), self.contents)
        names = counts.columns.keys()
        added = [dict(zip(names, (*stratum, n), strict=True)) for stratum, n in self.counts.items()]
        put(connection, counts, added, adding=True)
        count_waiting(connection, self.waiting)
        if self.revised:
            decisions.take_early(connection, self.revised)


def _outcome(case: Row) -> str:
    return "remove" if case["removed_for"] else "keep"
