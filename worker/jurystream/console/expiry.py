"""Erases what is older than the console may keep."""

import time

from sqlalchemy import delete, select

from jurystream.console.cases import DAY, move
from jurystream.console.chores import Chore
from jurystream.console.database import Database
from jurystream.console.tables import CLOSED, WAITING, cases, contents, posts, sessions, skips

PAUSE = 60  # seconds
AT_ONCE = 500  # rows, so that no moderator waits long


class Expiry(Chore):
    def __init__(self, database: Database, text_days: float) -> None:
        super().__init__("expiry")
        self.database, self.text_days = database, text_days

    def work(self) -> None:
        self.sweep(time.time())
        self.well()
        self.stopping.wait(PAUSE)

    def sweep(self, now: float) -> None:
        while self._erase_some(now - self.text_days * DAY) and not self.stopping.wait(0.01):
            pass
        with self.database.writing() as connection:
            for table in (skips, sessions):
                connection.execute(delete(table).where(table.c.until < now))
        self.database.forget()

    def _erase_some(self, before: float) -> bool:
        """A flagged post stays in the queue without its text, since the platform may still be holding it."""
        with self.database.writing() as connection:
            old = connection.scalars(
                select(contents.c.case_id).where(contents.c.at < before).limit(AT_ONCE)
            ).all()
            connection.execute(delete(contents).where(contents.c.case_id.in_(old)))
            for case in connection.execute(select(cases).where(cases.c.id.in_(old))).all():
                if case.state == WAITING and case.action == "allow" and not case.earlier:
                    move(connection, case, CLOSED)
            unused = select(posts.c.key).where(posts.c.case_id.is_(None), posts.c.seen_at < before)
            forgotten = connection.execute(delete(posts).where(posts.c.key.in_(unused.limit(AT_ONCE))))
            return bool(old or forgotten.rowcount)
