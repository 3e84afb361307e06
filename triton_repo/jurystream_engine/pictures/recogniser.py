"""Pictures are read in a process of their own, which starts with the first one and ends when none come.

So those who send no pictures pay nothing for it, and no picture can take more than that process's share of
memory and time, or crash anything else.
"""

import importlib.util
import os
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from jurystream.model.sight import SIGNATURE, Sight

EXTRA = ("openvino", "PIL", "rapidocr")
MEMORY = 2_000_000_000  # bytes
CPU_SECONDS = 60  # for one picture
IDLE_SECONDS = 300
MOST_THREADS = 4  # more gain little, and each takes memory
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "0", "MALLOC_ARENA_MAX": "2"}


class Recogniser:
    def __init__(self, threads: int = 0, python: str = sys.executable) -> None:
        self.threads, self.python = min(threads or len(os.sched_getaffinity(0)), MOST_THREADS), python
        self.process: subprocess.Popen[bytes] | None = None
        self._pipe: Connection
        self._thread, self._closed = ThreadPoolExecutor(1, "jurystream-pictures"), False

    def submit(self, picture: bytes) -> Future[Sight]:
        return self._thread.submit(self._look, picture)

    def close(self) -> None:
        """It does not wait for the picture that is being read."""
        self._closed = True
        if process := self.process:
            process.kill()
        self._thread.shutdown(cancel_futures=True)
        self._end()

    def _look(self, data: bytes) -> Sight:
        if not SIGNATURE.match(data):
            return Sight(fault="broken", cause="it is no JPEG, PNG, WebP or GIF")
        if not all(map(importlib.util.find_spec, EXTRA)):
            cause = "install jurystream with its [pictures] extra where the models run"
            return Sight(fault="not_read", cause=cause)
        for _ in range(2):  # the process may have ended for want of work
            process = self.process or self._start()
            try:
                self._pipe.send_bytes(data)
                return Sight.decode(self._pipe.recv_bytes())
            except (EOFError, OSError):
                status = process.wait()
                self._end()
            if self._closed:
                break
            if status == -signal.SIGPROF:
                return Sight(fault="too_large", cause=f"it takes more than {CPU_SECONDS} CPU seconds to read")
        return Sight(fault="not_read", cause=f"the recogniser ended with status {status}")

    def _end(self) -> None:
        if process := self.process:
            self.process = None
            process.kill()
            process.wait()
            self._pipe.close()

    def _start(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = Pipe()
        numbers = theirs.fileno(), self.threads, MEMORY, CPU_SECONDS, IDLE_SECONDS
        with theirs:
            self.process = subprocess.Popen(
                [self.python, "-P", "-m", "jurystream_engine.pictures.process", *map(str, numbers)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | ENVIRONMENT,
            )
        return self.process
