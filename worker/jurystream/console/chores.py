"""Work that goes on beside the pages, and begins again after any fault."""

import logging
import random
import threading

from confluent_kafka import KafkaException

from jurystream.errors import JurystreamError
from jurystream.logs import fields

log = logging.getLogger(__name__)


class Chore(threading.Thread):
    """All its state is in the database, so it may be cut short at any time."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self.fault: str | None = None  # why it is held up, while it is

    def work(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self.work()
            except (JurystreamError, KafkaException) as error:
                cause = f"Kafka: {error.args[0].str()}" if isinstance(error, KafkaException) else str(error)
                if cause != self.fault:
                    log.warning("held up", extra=fields(chore=self.name, cause=cause))
                self.fault = cause
            except Exception as error:
                log.exception("failed", extra=fields(chore=self.name))
                self.fault = f"an unexpected {type(error).__name__}: see the console's log"
            self.stopping.wait(random.uniform(0.5, 2))

    def well(self) -> None:
        if self.fault:
            log.info("going on", extra=fields(chore=self.name))
        self.fault = None
