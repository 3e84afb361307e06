"""Sends each decision to its topic once, whatever dies on the way."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Row, select, update

from jurystream.console.chores import Chore
from jurystream.console.database import Database
from jurystream.console.tables import decisions
from jurystream.messages import Decision
from jurystream.settings import Settings
from jurystream.stream.clients import PATIENCE, Sender, create_topics, read_to_end


class Outbox(Chore):
    """A decision is in the database before its moderator sees the next post. From there it goes out."""

    def __init__(self, database: Database, settings: Settings) -> None:
        super().__init__("outbox")
        self.database, self.settings, self.news = database, settings, threading.Event()

    def work(self) -> None:
        settings, fenced = self.settings, self.settings.kafka_transactions
        if self.fault is None and not self._wait_for_some():  # or two consoles fence each other for nothing
            return
        create_topics(settings, [settings.decisions_topic])

        # 1. Fence whoever sent before us. What they had begun is then committed or aborted for good.
        config = {"transactional.id": f"{settings.group}-console", "transaction.timeout.ms": 30_000}
        sender = Sender(settings, **(config | {"message.timeout.ms": 30_000} if fenced else {}))
        try:
            if fenced:
                sender.producer.init_transactions(PATIENCE * 2)

            # 2. They may have died between sending a decision and noting that. The topic tells.
            if unsent := {row.decision_id for row in self._unsent(None)}:
                self._note(unsent & self._on_topic())
            self.well()

            # 3. Send in order, and note it once the broker has it. Any fault leads back to step 1.
            while rows := self._wait_for_some():
                if fenced:
                    sender.producer.begin_transaction()
                for row in rows:
                    sender.send(settings.decisions_topic, row.key.encode(), row.message.encode())
                sender.flush()
                if fenced:
                    sender.producer.commit_transaction(PATIENCE * 2)
                self._note({row.decision_id for row in rows})
        finally:
            sender.producer.purge()

    def _wait_for_some(self) -> Sequence[Row[Any]]:
        """None only when the console stops."""
        while True:
            self.news.clear()
            if (rows := self._unsent(500)) or self.stopping.is_set():
                return rows
            self.news.wait(1)

    def _unsent(self, most: int | None) -> Sequence[Row[Any]]:
        unsent = select(decisions).where(decisions.c.sent.is_(False)).order_by(decisions.c.number)
        with self.database.reading() as connection:
            return connection.execute(unsent.limit(most)).all()

    def _on_topic(self) -> set[str]:
        found = set()
        for message in read_to_end(self.settings, [self.settings.decisions_topic]):
            with suppress(ValueError):
                found.add(Decision.model_validate_json(message.value() or b"").decision_id)
        return found

    def _note(self, sent: set[str]) -> None:
        with self.database.writing(lasting=False) as connection:
            connection.execute(update(decisions).where(decisions.c.decision_id.in_(sent)).values(sent=True))
