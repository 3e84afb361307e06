"""The models of one Triton share its cores. While one answers a live request, the others' backlog waits."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PATIENCE = 0.1  # seconds, so that steady live requests cannot stop a backlog
GLANCE = 0.001


class Precedence:
    def __init__(self, shared: Path) -> None:
        """Each model has a process of its own, so they meet at a lock on a folder that all know."""
        self.folder = os.open(shared, os.O_RDONLY)

    @contextmanager
    def live(self) -> Iterator[None]:
        """It never waits, not even for a process that hangs with the lock."""
        self._lock(fcntl.LOCK_SH)
        try:
            yield
        finally:
            self._lock(fcntl.LOCK_UN)

    def give_way(self) -> None:
        until = time.monotonic() + PATIENCE
        while not self._lock(fcntl.LOCK_EX) and time.monotonic() < until:
            time.sleep(GLANCE)
        self._lock(fcntl.LOCK_UN)

    def _lock(self, kind: int) -> bool:
        """False if another holds it. Where the file system has no locks, nobody waits."""
        try:
            fcntl.flock(self.folder, kind | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True
