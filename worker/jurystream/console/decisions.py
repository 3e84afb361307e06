"""The record of decisions, the console's own and other tools'."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from jurystream.console.cases import move
from jurystream.console.database import Database
from jurystream.console.tables import CLOSED, DECIDED, WAITING, cases, contents, decisions, posts
from jurystream.messages import Decision

PAGE = 50


def record(connection: Connection, decision: Decision, case: Row[Any] | None, seat: str | None) -> None:
    """One that was made at a seat is still to be sent. Any other came from the topic."""
    row = {"decision_id": decision.decision_id, "key": decision.key, "moderator": decision.moderator}
    row |= {"message": decision.model_dump_json()}
    connection.execute(insert(decisions).values(**row, case_id=case and case.id, seat=seat, sent=not seat))
    if case:
        _apply(connection, decision, case)


def _apply(connection: Connection, decision: Decision, case: Row[Any]) -> None:
    if decision.decision == "undo":
        state = WAITING if is_current(connection, case) else CLOSED
        move(connection, case, state, decision_id=None, decided_at=None, removed_for=None)
    else:
        outcome = {"decided_at": decision.decided_at.timestamp(), "removed_for": " ".join(decision.reasons)}
        move(
            connection,
            case,
            DECIDED,
            decision_id=decision.decision_id,
            claimed_by=None,
            claimed_until=0,
            **outcome,
        )


def is_current(connection: Connection, case: Row[Any]) -> bool:
    """Whether its post has been neither edited nor deleted."""
    return bool(connection.scalar(select(posts.c.case_id).where(posts.c.key == case.key)) == case.id)


def _case_of(connection: Connection, decision: Decision) -> Row[Any] | None:
    """Where edits share a revision, it is about the last text that had been judged when it was made."""
    spans = cases.c.first_revision <= decision.revision, cases.c.revision >= decision.revision
    alike = select(cases).where(cases.c.key == decision.key, *spans)
    judged = cases.c.at <= decision.decided_at.timestamp()
    return connection.execute(alike.order_by(judged.desc(), cases.c.id.desc()).limit(1)).first()


def take_from_topic(connection: Connection, read: Sequence[Decision]) -> None:
    ids = [decision.decision_id for decision in read]
    known = set(connection.scalars(select(decisions.c.decision_id).where(decisions.c.decision_id.in_(ids))))
    for decision in read:
        if decision.decision_id not in known:
            known.add(decision.decision_id)
            record(connection, decision, _case_of(connection, decision), None)


def take_early(connection: Connection, keys: Sequence[str]) -> None:
    """For new cases and revisions: the decisions that were read before their labels."""
    early = select(decisions).where(decisions.c.key.in_(keys), decisions.c.case_id.is_(None))
    for row in connection.execute(early.order_by(decisions.c.number)).all():
        if case := _case_of(connection, decision := Decision.model_validate_json(row.message)):
            connection.execute(
                update(decisions).where(decisions.c.number == row.number).values(case_id=case.id)
            )
            _apply(connection, decision, case)


def history(
    database: Database, moderator: str | None, keys: Sequence[str], before: int | None
) -> Sequence[Row[Any]]:
    """A page of the latest decisions, each with whether it stands, and with its text while there is one."""
    stands = cases.c.decision_id == decisions.c.decision_id
    query = (
        select(decisions, contents.c.post, cases.c.shown, stands.label("stands"))
        .add_columns((posts.c.case_id == cases.c.id).label("current"))
        .outerjoin(cases, cases.c.id == decisions.c.case_id)
        .outerjoin(contents, contents.c.case_id == decisions.c.case_id)
        .outerjoin(posts, posts.c.key == decisions.c.key)
        .where(*[decisions.c.moderator == moderator] * bool(moderator))
        .where(*[decisions.c.key.in_(keys)] * bool(keys))
        .where(*([decisions.c.number < before] if before else []))
    )
    with database.reading() as connection:
        return connection.execute(query.order_by(decisions.c.number.desc()).limit(PAGE)).all()
