"""Child processes that never outlive us."""

import ctypes
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from jurystream.errors import JurystreamError
from jurystream.servers.output import Output

PR_SET_PDEATHSIG = 1


class StackError(JurystreamError):
    pass


def free_port(port: int = 0, host: str = "127.0.0.1") -> int:
    """The port if it is free, or any free one for 0."""
    try:
        with socket.create_server((host, port)) as server:
            return int(server.getsockname()[1])
    except OSError as error:
        raise StackError(f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}") from None


def listening(address: str) -> bool:
    host, _, port = address.rpartition(":")
    with suppress(OSError), socket.create_connection((host, int(port)), timeout=1):
        return True
    return False


class Service:
    """A server in its own process group. Start it from the main thread: it ends with its parent thread."""

    name = "service"
    grace = 15.0
    process: subprocess.Popen[bytes] | None = None
    output: Output | None = None

    def __init__(self, log: Path | None) -> None:
        self.log = log

    def start(self) -> None:
        raise NotImplementedError

    def spawn(
        self, command: Sequence[str | Path], env: Mapping[str, str], answers: Callable[[], bool]
    ) -> None:
        prctl = ctypes.CDLL(None).prctl
        self.process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,  # not a session: Linux would schedule that apart, whatever its priority
            restore_signals=False,  # if we are killed, SIGPIPE must not cut its shutdown short
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
        )
        assert self.process.stdout
        self.output = Output(self.process.stdout, self.log)
        deadline = time.monotonic() + 600
        while not answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise StackError(f"{self.name} did not start{self.last_words(starting=True)}")
            time.sleep(0.1)

    def last_words(self, starting: bool = False) -> str:
        if not (self.process and self.output):
            return ""
        cause = self.output.cause(starting)
        if (status := self.process.poll() or 0) == -signal.SIGKILL:
            cause = "it was killed, perhaps for lack of memory"
        elif status < 0:
            cause = f"{signal.strsignal(-status)}\n{cause}"
        return f": {cause}{self.advice(cause)}"

    def run_at(self, niceness: int) -> None:
        """All its threads and children. Where the system refuses, it keeps its priority."""
        with suppress(OSError):
            if self.process:
                os.setpriority(os.PRIO_PGRP, self.process.pid, niceness)

    def advice(self, cause: str) -> str:
        return ""

    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def fault(self) -> str | None:
        """Why it needs a restart, if it does."""
        return None if self.alive() else f"{self.name} stopped{self.last_words()}"

    def processes(self) -> list[psutil.Process]:
        """The server, then its children."""
        assert self.process
        server = psutil.Process(self.process.pid)
        return [server, *server.children()]

    def stop(self, kill: bool = False) -> None:
        if process := self.process:
            try:
                if not kill:
                    process.terminate()
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(self.grace)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                self.process = None
                if self.output:
                    self.output.thread.join(1)

    def restart(self) -> None:
        self.stop(kill=True)
        self.start()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop(kill=True)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
