"""A server's output: passed on to its log, and searched for the cause of a failure."""

import os
import re
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

LARGEST_LOG = 20_000_000
# Triton's errors, Java's and Python's exceptions, and a worker's error lines.
FAILURE = re.compile(r'^E\d{4} |\bERROR\b|^Error\b|^Caused by: |^[\w.]+(Exception|Error)\b|"level": "error"')
HARMLESS = "CudaDriverHelper has not been initialized"  # Triton, on any machine without a GPU
FULL_DISK = re.compile("No space left on device|Disk quota exceeded")


class Output:
    """It goes through us, since the log may be a terminal, or lie on the disk that is full."""

    def __init__(self, pipe: IO[bytes], log: Path | None) -> None:
        self.failures: deque[str] = deque(maxlen=100)
        self.last: deque[str] = deque(maxlen=5)
        self.thread = threading.Thread(target=self._follow, args=(pipe, _opened(log)), daemon=True)
        self.thread.start()

    def _follow(self, pipe: IO[bytes], target: int) -> None:
        with pipe:
            for data in pipe:
                with suppress(OSError):
                    os.write(target, data)
                line = data.decode(errors="replace").strip()[:1000]
                self.last.append(line)
                failure = (FAILURE.search(line) or FULL_DISK.search(line)) and HARMLESS not in line
                if failure and line not in self.failures:
                    self.failures.append(line)
        os.close(target)

    def cause(self, starting: bool) -> str:
        """One that fails to start goes on to log its shutdown, so the cause is among its first errors."""
        self.thread.join(1)
        failures = list(self.failures)
        if full := [line for line in failures if FULL_DISK.search(line)]:
            return f"a disk is full\n{full[0]}"
        return (
            "\n".join((failures[:4] if starting else failures[-2:]) or list(self.last)) or "it gave no cause"
        )


def _opened(log: Path | None) -> int:
    if not log:
        return os.dup(2)
    log.parent.mkdir(parents=True, exist_ok=True)
    anew = log.exists() and log.stat().st_size > LARGEST_LOG
    return os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | (os.O_TRUNC if anew else 0), 0o644)
