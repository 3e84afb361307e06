"""The queue, as one moderator meets it."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, exists, func, select, update

from jurystream.console import reasons
from jurystream.console.database import Database, put
from jurystream.console.decisions import is_current, record
from jurystream.console.tables import DECIDED, WAITING, cases, contents, decisions, lanes, skips
from jurystream.errors import JurystreamError
from jurystream.messages import Decision

CLAIM = 300  # seconds for which a post on one screen is on no other
SKIP = 3600  # seconds for which a skipped post is left to the others


class TooLateError(JurystreamError):
    """The post has moved on since the page was shown."""


class Filter(NamedTuple):
    lang: str = ""
    source: str = ""
    reason: str = ""

    def takes(self, lane: Row[Any]) -> bool:
        found = [lane.lang], [lane.source], lane.reasons.split()
        return all(not wanted or wanted in own for wanted, own in zip(self, found, strict=True))


class Turn(NamedTuple):
    case: Row[Any] | None
    lanes: Sequence[Row[Any]]  # all that have posts waiting
    skipped: int
    last: Row[Any] | None  # this seat's latest decision that stands


@dataclass(frozen=True)
class Seat:
    """A moderator at one browser."""

    database: Database
    id: str
    moderator: str

    def next(self, wanted: Filter) -> Turn:
        """The post that this seat has, or else the first that is free, which it then has."""
        now = time.time()
        with self.database.writing(lasting=False) as connection:
            busy = connection.execute(select(lanes).where(lanes.c.waiting > 0)).all()
            chosen = [lane.id for lane in busy if wanted.takes(lane)]
            own = connection.execute(select(cases).where(cases.c.claimed_by == self.id)).first()
            stays = own and own.state == WAITING and own.lane_id in chosen
            number = own.id if own and stays else self._first_free(connection, chosen, now)
            if own or number:
                self._claim(connection, number)
            mine = select(func.count()).select_from(skips).join(cases, cases.c.id == skips.c.case_id)
            mine = mine.where(skips.c.seat == self.id, skips.c.until > now, cases.c.decided_at.is_(None))
            case = whole_case(connection, number) if number else None
            return Turn(case, busy, connection.scalar(mine) or 0, self._last(connection))

    def _first_free(self, connection: Connection, chosen: list[int], now: float) -> int | None:
        skipped = exists().where(skips.c.seat == self.id, skips.c.case_id == cases.c.id, skips.c.until > now)
        # Asked for one lane by equality, PostgreSQL may walk all cases by their ids in place of that lane's.
        in_lane = cases.c.state == WAITING, cases.c.lane_id.between(lanes.c.id, lanes.c.id)
        free = select(cases.c.id).where(*in_lane, cases.c.claimed_until < now, ~skipped)
        first = free.order_by(cases.c.lane_id, cases.c.id).limit(1).scalar_subquery()
        heads = connection.execute(select(lanes.c.rank, first).where(lanes.c.id.in_(chosen)))
        return min(((rank, number) for rank, number in heads if number), default=(0, None))[1]

    def _claim(self, connection: Connection, number: int | None) -> None:
        released = update(cases).where(cases.c.claimed_by == self.id)
        connection.execute(released.values(claimed_by=None, claimed_until=0))
        if number:
            claimed = update(cases).where(cases.c.id == number)
            connection.execute(claimed.values(claimed_by=self.id, claimed_until=time.time() + CLAIM))

    def _last(self, connection: Connection) -> Row[Any] | None:
        own = select(decisions).where(decisions.c.seat == self.id).order_by(decisions.c.number.desc())
        latest = own.limit(100).subquery()
        stands = exists().where(cases.c.id == latest.c.case_id, cases.c.decision_id == latest.c.decision_id)
        return connection.execute(
            select(latest).where(stands).order_by(latest.c.number.desc()).limit(1)
        ).first()

    def decide(self, number: int, removed_for: Sequence[str]) -> None:
        """With no reason, the post is kept."""
        with self.database.writing() as connection:
            case = connection.execute(select(cases).where(cases.c.id == number)).first()
            if case and case.state == DECIDED:
                raise TooLateError("That post had been decided already, so nothing changed.")
            if not case or case.state != WAITING:
                raise TooLateError("That post was edited or deleted while you read it, so nothing changed.")
            if case.claimed_by != self.id and case.claimed_until > time.time():
                raise TooLateError("Another moderator has taken that post over, so nothing changed.")
            if removed_for:
                words = reasons.statement(removed_for, case.action, bool(case.earlier))
                decision = self._decision(case, decision="remove", reasons=removed_for, statement=words)
            else:
                decision = self._decision(case, decision="keep")
            record(connection, decision, case, self.id)

    def undo(self, decision_number: int) -> None:
        """The post comes back to this seat."""
        stands = (cases.c.id == decisions.c.case_id) & (cases.c.decision_id == decisions.c.decision_id)
        with self.database.writing() as connection:
            found = select(cases).join(decisions, stands).where(decisions.c.number == decision_number)
            if not (case := connection.execute(found).first()):
                raise TooLateError("That decision no longer stands, so nothing changed.")
            if not is_current(connection, case):
                raise TooLateError("That post has been edited or deleted since, so its decision stays.")
            record(connection, self._decision(case, decision="undo"), case, self.id)
            self._claim(connection, case.id)

    def skip(self, number: int) -> None:
        with self.database.writing() as connection:
            put(connection, skips, [{"seat": self.id, "case_id": number, "until": time.time() + SKIP}])
            self._claim(connection, None)

    def unskip(self) -> None:
        with self.database.writing() as connection:
            connection.execute(delete(skips).where(skips.c.seat == self.id))

    def leave(self) -> None:
        with self.database.writing() as connection:
            self._claim(connection, None)

    def _decision(self, case: Row[Any], **outcome: Any) -> Decision:
        source, _, name = case.key.partition(":")
        return Decision(
            decision_id=str(uuid.uuid4()),
            id=name,
            source=source,
            revision=case.revision,
            moderator=self.moderator,
            decided_at=datetime.now(UTC),
            action=case.action,
            reopened=bool(case.earlier),
            sample_chance=case.chance,
            lang=case.lang or None,
            score=case.score,
            action_model=case.model or None,
            **outcome,
        )


def whole_case(connection: Connection, number: int) -> Row[Any] | None:
    query = select(cases, contents.c.post, contents.c.image)
    query = query.outerjoin(contents, contents.c.case_id == cases.c.id)
    return connection.execute(query.where(cases.c.id == number)).first()
