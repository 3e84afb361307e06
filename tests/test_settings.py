import json
import logging
import os
from pathlib import Path

import pytest

from jurystream.logs import JsonLines
from jurystream.settings import PREFIX, Settings, SettingsError


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("KAFAK", "a:1", "did you mean JURYSTREAM_KAFKA"),
        ("KAFKA", "kafka://user:hunter2@a:1", "kafka:"),
        ("SYSTEM", "fcode", "system"),
        ("REVIEW_FROM", "de=40", "review_from.de"),
        ("KAFKA_PASSWORD", "hunter2", "go together"),
        ("LABELS_TOPIC", "posts.forum", "different names"),
    ],
)
def test_a_wrong_setting_fails_with_its_cause_and_no_secret(monkeypatch, name, value, cause):
    monkeypatch.setenv(PREFIX + name, value)
    with pytest.raises(SettingsError, match=cause) as caught:
        Settings.load()
    assert "hunter2" not in str(caught.value)


def test_the_service_links_of_kubernetes_are_no_settings(monkeypatch):
    for name, value in {
        "TRITON_PORT": "tcp://127.0.0.1:1",
        "SERVICE_HOST": "x",
        "PORT_80_TCP_PORT": "80",
    }.items():
        monkeypatch.setenv(PREFIX + name, value)
    assert Settings.load().triton_port == 8001


def test_a_child_process_gets_the_same_settings(monkeypatch):
    secret = {"kafka_protocol": "SASL_SSL", "kafka_username": "me", "kafka_password": "hunter2"}
    settings = Settings.load(bundle=["a,b", "c"], review_from="0.3,de=0.5", screen=False, **secret)
    monkeypatch.setattr(os, "environ", settings.environment())
    assert Settings.load() == settings
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


def test_every_setting_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in page] == []


def test_logs_hold_neither_payloads_nor_the_messages_of_unknown_exceptions():
    error = ValueError("SECRET")
    record = logging.LogRecord(
        "faust", 40, "", 0, "%r at %d: %r", (b"SECRET", 7, error), (ValueError, error, None)
    )
    line = JsonLines().format(record)
    assert json.loads(line)["event"] == "'<bytes>' at 7: '<ValueError>'"
    assert "SECRET" not in line
