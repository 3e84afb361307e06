import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import AsyncMock

import numpy as np
import pytest
from aiohttp.test_utils import make_mocked_request
from pydantic import SecretStr

from jurystream.api.coral import SoFar, answer
from jurystream.messages import MAX_RECORD_BYTES, MAX_TEXT
from jurystream.moderation.policy import ALLOW, Policy
from jurystream.moderation.reading import Reading
from jurystream.servers.api import LocalApi
from jurystream.settings import SettingsError
from jurystream.settings.api import ApiSettings
from tests.api.caller import (
    DOUBTFUL,
    FRENCH,
    HARMLESS,
    KEY,
    SECRET,
    SEXIST,
    Api,
    coral_body,
    error_of,
    rest,
    signature,
)
from tests.rig import kill, until
from tests.stream.test_security import certificate

FLAG = {"actions": [{"actionType": "FLAG", "reason": "COMMENT_DETECTED_TOXIC"}]}


def opinion(response):
    assert response.status_code == (200 if response.content else 204)
    return response.json() if response.content else None


def fallback(response, withheld=False):
    found = opinion(response)
    cause = found.pop("fallback")
    assert found == FLAG | ({"status": "SYSTEM_WITHHELD"} if withheld else {})
    return cause


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"<div>{HARMLESS}<br></div>", None),
        (f"<div><b>{SEXIST}</b><br></div>", FLAG | {"status": "SYSTEM_WITHHELD"}),
        (f"<blockquote>{SEXIST}</blockquote><div>{HARMLESS}</div>", FLAG),
        (f"<div>{FRENCH}</div>", FLAG),  # not scored is not allowed
        ("<div><br></div>", None),
    ],
)
def test_allow_is_no_opinion_review_a_flag_and_hold_withheld(api, body, expected):
    assert opinion(api.coral(body)) == expected


def test_a_comment_too_long_to_score_is_flagged(api):
    assert "longer than" in fallback(api.coral(HARMLESS + "<br>" * MAX_TEXT))
    assert "larger than" in fallback(api.coral(HARMLESS + " " * MAX_RECORD_BYTES))


def test_a_phase_set_to_plain_text_keeps_its_angle_brackets(api):
    text = f"<i {SEXIST} >"
    assert opinion(api.coral(text)) is None
    assert opinion(api.coral(text, format="text"))


def test_any_of_the_signatures_may_match_any_of_the_secrets(api):
    assert api.coral(DOUBTFUL, secrets=["new", SECRET]).ok
    assert api.coral(f"{DOUBTFUL} Grüße 😀", secrets=["old"]).ok


@pytest.mark.parametrize(
    "header",
    [
        None,
        "sha256=",
        "sha256=ü",
        signature(coral_body(SEXIST), ["wrong"]),
        signature(coral_body(""), [SECRET]),
    ],
)
def test_a_request_that_coral_did_not_sign_is_refused(api, header):
    response = api.call("POST", "/coral", data=coral_body(SEXIST), headers={"X-Coral-Signature": header})
    assert error_of(response)["status"] == "PERMISSION_DENIED"


def test_a_signed_request_without_a_comment_is_not_allowed(api):
    body = b'{"type": "STORY_CREATED"}'
    response = api.call("POST", "/coral", data=body, headers={"X-Coral-Signature": signature(body, [SECRET])})
    assert fallback(response) == "comment: Field required"
    assert "format must be" in fallback(api.coral(HARMLESS, format="xml"))


def test_a_comment_that_breaks_the_model_is_flagged(api):
    assert fallback(api.coral("poison", lang="en")) == "a model does not answer"
    assert 'jurystream_coral_fallbacks_total{cause="outage"} 0.0' not in api.get("/metrics").text


@pytest.fixture(scope="module")
def hurried(plain, deciding, tmp_path_factory):
    """As a site runs it: with TLS, and a Triton of its own. The deadline suits a busy machine."""
    cert, key = certificate(folder := tmp_path_factory.mktemp("hurried"), "api")
    settings = plain.but(bundle=[str(deciding.path)], threads=1, api_cert_file=cert, api_key_file=key)
    settings = settings.but(coral_deadline=1.5, api_capacity=4, api_connections=32, api_timeout=50)
    with Api(settings, folder, [KEY], [SECRET]) as server:
        yield server


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def allows(api, text=HARMLESS):
    return opinion(api.coral(text)) is None


def test_over_tls_the_discovery_document_sends_clients_to_https(hurried):
    assert hurried.get("/$discovery/rest").json()["rootUrl"] == f"https://127.0.0.1:{hurried.port}/"


def test_a_wrong_certificate_is_named_before_anything_starts(hurried):
    with pytest.raises(SettingsError, match="certificate and its key"):
        LocalApi(hurried.settings.but(api_port=0, api_key_file=hurried.settings.api_cert_file), None)


def test_a_reading_that_passed_the_gate_is_never_allowed_on_the_readers_word(deciding):
    policy, so_far = Policy.of(deciding.manifest, ["sexism"]), SoFar()
    assert so_far.action() == "review"
    doubt = (deciding.manifest.gates.unsure["base"].above + policy.limits["sexism"].review) / 2
    chances = np.array([[[doubt]] * 2, [[np.nan]] * 2])
    so_far([0], policy, reading := Reading({"sexism": chances}, np.array([1]), np.array([False])))
    assert (policy.asks(reading, 1).all(), policy.decide(reading).actions[0]) == (True, ALLOW)
    assert so_far.action() == "review"


def test_a_comment_gets_a_third_of_the_time_to_reach_the_models_and_then_all_of_it(monkeypatch):
    async def status(reaches_them):
        async def attempt(*_, begun, **__):
            if reaches_them:
                begun()
            await asyncio.sleep(1.5)

        guard = AsyncMock(attempt=attempt)
        guard.moderator.refereed.return_value = [SimpleNamespace(action="allow")]
        intake = SimpleNamespace(body=AsyncMock(return_value=b""))
        request = make_mocked_request("POST", "/coral", {"X-Coral-Signature": signature(b"", [SECRET])})
        settings = ApiSettings(coral_secrets=[SecretStr(SECRET)], coral_deadline=3.6)
        return (await answer(intake, guard, settings, request)).status

    monkeypatch.setattr("jurystream.api.coral.count_verdicts", list)
    assert [asyncio.run(status(reaches_them)) for reaches_them in (True, False)] == [204, 200]


def test_more_comments_than_there_is_room_for_are_flagged_while_triton_hangs(hurried):
    with frozen(hurried.descendant("bin/tritonserver")), ThreadPoolExecutor(12) as callers:
        causes = set(map(fallback, callers.map(hurried.coral, [HARMLESS] * 12)))
    assert causes == {"too many comments are under way", "no verdict within 1.5 s"}
    assert 'jurystream_coral_fallbacks_total{cause="deadline"} 0.0' not in hurried.get("/metrics").text
    until(lambda: allows(hurried))


def test_the_time_that_a_request_waited_for_a_busy_process_counts_towards_its_deadline(hurried):
    body = coral_body(HARMLESS)
    head = f"POST /coral HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: {len(body)}\r\n"
    until(lambda: allows(hurried))
    connection = hurried.connect()
    with frozen(hurried.descendant("spawn_main").parent()):
        connection.sendall(f"{head}X-Coral-Signature: {signature(body, [SECRET])}\r\n\r\n".encode() + body)
        time.sleep(hurried.settings.coral_deadline)
    assert "no verdict within" in rest(connection)


def test_long_comments_are_prepared_where_they_hold_up_no_other(hurried):
    long = f"{HARMLESS} " * 100
    until(lambda: allows(hurried, long))
    with frozen(preparing := hurried.descendant("spawn_main")):
        assert "no verdict within" in fallback(hurried.coral(f"https://example.com/{'a/b' * 30_000}"))
        until(lambda: allows(hurried))
    kill(preparing)
    until(lambda: allows(hurried, long))


def test_callers_who_hold_connections_open_shut_nobody_out(hurried):
    head = b"POST /batch HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/mixed; boundary=b\r\n"
    silent, uploading = [hurried.connect(handshake=False) for _ in range(32)], []
    for _ in range(40):
        uploading.append(hurried.connect())
        uploading[-1].sendall(head + b"Content-Length: 2000000\r\n\r\n--b")
    assert [rest(connection) for connection in silent] == [""] * 32
    until(lambda: allows(hurried))
    for connection in uploading:
        connection.close()


def test_coral_is_answered_while_the_apis_own_triton_dies_and_comes_back(hurried):
    kill(hurried.descendant("bin/tritonserver"))
    assert fallback(hurried.coral(SEXIST))
    until(lambda: allows(hurried))


def test_while_the_larger_encoder_hangs_the_reader_allows_only_what_stays_below_its_gate(hurried):
    """It comes last: Triton may not outlive a model that was frozen in mid-request."""
    with frozen(hurried.descendant("-base-")):
        assert fallback(hurried.coral(SEXIST), withheld=True)
        until(lambda: allows(hurried))
