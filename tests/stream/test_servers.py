"""A server that does not start names the cause, and its log stays short."""

import logging
import shutil
import sys
from pathlib import Path

import pytest

from jurystream import logs
from jurystream.servers.kafka import VERSION, LocalKafka
from jurystream.servers.process import Service, StackError
from jurystream.servers.triton import LocalTriton
from jurystream_engine.repository import COMPILED

DYING = """
import sys
try:
    with open("/dev/full", "w") as file:
        file.write("x")
except OSError as error:
    print(f"could not write: {error}")
print(*["shutting down"] * 100, sep="\\n")
sys.exit(1)
"""


def test_a_full_disk_is_named_though_the_log_lies_on_it_too():
    with pytest.raises(StackError, match="a disk is full") as failure:
        Service(Path("/dev/full")).spawn([sys.executable, "-c", DYING], {}, lambda: False)
    assert "shutting down" not in str(failure.value)


def test_damaged_jars_are_named_with_their_folder(tmp_path):
    (jars := tmp_path / f"kafka-{VERSION}").mkdir()
    (jars / "kafka.jar").write_bytes(b"torn")
    with pytest.raises(StackError, match=f"Delete {jars}"), LocalKafka(tmp_path / "data", tmp_path):
        pass


def test_a_damaged_compiled_model_is_named_with_its_folder(plain, germs, triton, tmp_path):
    for model in germs.models:
        folder = shutil.copytree(plain.cache_dir / COMPILED / model, tmp_path / COMPILED / model)
        for file in folder.iterdir():
            file.write_bytes(b"torn")
    server = LocalTriton(tmp_path, plain.but(cache_dir=tmp_path), [germs], log=False)
    with pytest.raises(StackError, match=f"(?s)failed to load.*Error.*delete {tmp_path}"), server:
        pass


def test_a_library_that_repeats_itself_is_heard_once_a_minute(monkeypatch):
    once = logs.OnceAMinute()

    def heard(name, second):
        monkeypatch.setattr(logs, "monotonic", lambda: second)
        record = logging.LogRecord(name, logging.ERROR, f"{name}.py", 1, "no connection", (), None)
        return once.filter(record) and getattr(record, "fields", True)

    assert [heard("aiokafka", second) for second in (0, 1, 59, 60)] == [True, False, False, {"left_out": 2}]
    assert all(heard("jurystream.stream.agent", second) for second in (0, 1))
