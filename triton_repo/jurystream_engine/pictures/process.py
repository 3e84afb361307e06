"""The recogniser's own process: a picture's bytes in, a Sight out."""

import os
import resource
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from jurystream.model.sight import Sight, UnreadError

NICENESS = 5  # texts go first


def serve(descriptor: int, threads: int, memory: int, cpu_seconds: float, idle_seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its pipe closes
    os.nice(NICENESS)
    from jurystream_engine.pictures.lines import LineReader
    from jurystream_engine.pictures.words import look

    pipe, reader = Connection(descriptor), LineReader(threads)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the picture
    with suppress(ValueError):  # there is a lower limit already
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    with suppress(EOFError, ConnectionError):
        while pipe.poll(idle_seconds):
            data = pipe.recv_bytes()
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # which ends the process, even inside a decoder
            try:
                sight = look(data, reader)
            except UnreadError as error:
                sight = error.sight
            except MemoryError:
                sight = Sight(fault="too_large", cause=f"it takes more than {memory} bytes of memory to read")
            except Exception as error:  # the type alone: its message may quote the words
                sight = Sight(fault="not_read", cause=f"the recogniser raised {type(error).__name__}")
            signal.setitimer(signal.ITIMER_PROF, 0)
            pipe.send_bytes(sight.encode())


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:4]), *map(float, sys.argv[4:]))  # type: ignore[call-arg]
