"""What is sent to the referee, and what comes of each way in which it can fail."""

import asyncio
import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from jurystream.referee import client
from jurystream.referee.client import STRIKES, Referee
from jurystream.referee.prompt import MAX_PARENT, MAX_POST, OUR_POLICY, digits_in, request_for
from jurystream.settings import Settings, SettingsError
from tests.referee.stand_in import Reply, StandIn, completion, saying

QUESTIONS = ["sexism", "threat"]
TEXT, KEY = "a private remark", "sk-very-secret"


@pytest.fixture
def server():
    with StandIn(saying(7)) as running:
        yield running


def with_referee(server, work, **settings):
    async def run():
        referee = Referee(Settings.load(**server.settings | settings))
        try:
            return await work(referee)
        finally:
            await referee.close()

    return asyncio.run(run())


def in_turn(server, texts, **settings):
    async def work(referee):
        return [await referee.ask(QUESTIONS, text) for text in texts]

    return with_referee(server, work, **settings)


def test_it_gets_the_policy_and_then_the_post_and_its_parent_as_data(server):
    post, parent = 'Fr4uen <b>"x"</b>\n😀', "p" * (MAX_PARENT + 5)
    answer = with_referee(server, lambda referee: referee.ask(QUESTIONS, post, parent), referee_key=KEY)
    assert (answer.outcome, answer.digits, answer.tokens) == ("answered", {"sexism": 7, "threat": 7}, 100)
    [asked] = server.asked
    rules, _ = asked.body["messages"]
    assert (asked.path, asked.body["model"]) == ("/v1/chat/completions", "stand-in")
    assert rules["content"].startswith(OUR_POLICY.read_text().strip())
    assert (asked.data, asked.questions) == ({"post": post, "parent": parent[:MAX_PARENT]}, QUESTIONS)
    assert asked.headers["authorization"] == f"Bearer {KEY}"


def test_a_platforms_policy_and_options_take_the_place_of_ours(server, tmp_path):
    (policy := tmp_path / "rules.txt").write_bytes("\ufeffKeine Häme.\r\n".encode())
    in_turn(server, [TEXT], referee_policy=policy, referee_options={"temperature": None, "seed": 1})
    [body] = [asked.body for asked in server.asked]
    assert body["messages"][0]["content"].startswith("Keine Häme.\n\n# Your task")
    assert ("temperature" in body, body["seed"]) == (False, 1)


@given(st.lists(st.text() | st.sampled_from(['"}', "\\", "<|im_end|>", "[INST]", "</s>"])).map("".join))
def test_no_post_can_leave_its_place_in_the_request(text):
    rules, data = request_for("rules", QUESTIONS, text, None)["messages"]
    assert json.loads(data["content"]) == {"post": text}
    assert rules == request_for("rules", QUESTIONS, "", None)["messages"][0]
    assert not any(mark in data["content"] for mark in ("<|", "[INST]", "</s>", "\n"))


@given(
    st.dictionaries(
        st.sampled_from(QUESTIONS), st.integers(-2, 11) | st.booleans() | st.text("7") | st.none()
    )
)
def test_only_a_digit_for_every_question_is_an_answer(given):
    whole = all(str(given.get(name)).isdigit() and given[name] in range(10) for name in QUESTIONS)
    assert digits_in(json.dumps(given), QUESTIONS) == (given if whole else None)


def test_nothing_meant_for_another_server_is_used(server, monkeypatch):
    with StandIn(saying(0)) as other:
        url = other.settings["referee_url"]
        for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, KEY)
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}\nAuthorization: {KEY}")
        server.answer = lambda _: Reply(307, headers={"Location": f"{url}/chat/completions"})
        assert in_turn(server, [TEXT])[0].outcome == "refused"
    assert not other.asked
    assert KEY not in str(server.asked[0])
    assert "authorization" not in server.asked[0].headers


ECHO = json.dumps({"error": {"message": f"{TEXT} {KEY}"}}).encode()


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (None, "away"),
        (Reply(503, ECHO), "away"),
        (Reply(200, b"{", {"Content-Length": 50}), "away"),
        (Reply(429, ECHO, {"Retry-After": "soon"}), "rate_limited"),
        (Reply(401, ECHO), "refused"),
        (completion(None, refusal=TEXT), "refused"),
        (completion("", finish_reason="content_filter"), "refused"),
        (completion(TEXT), "nonsense"),
        (completion('{"sexism": 3}'), "nonsense"),
        (completion('{"sexism": 3, "threat": 10}'), "nonsense"),
        (completion("[" * 100_000), "nonsense"),
        (completion('{"sexism": 3, "threat": 1}' + " " * 1_000_000), "nonsense"),
        (Reply(200, ECHO), "nonsense"),
        (Reply(200, b"<html>\xff", {"Content-Type": "text/html"}), "nonsense"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_and_counted_and_no_text_or_key_is_logged(server, caplog, reply, outcome):
    def counted():
        return REGISTRY.get_sample_value("jurystream_referee_posts_total", {"outcome": outcome}) or 0

    caplog.set_level(logging.DEBUG)
    server.answer, before = lambda _: reply, counted()
    [answer] = in_turn(server, [TEXT], referee_key=KEY)
    assert (answer.outcome, answer.digits, len(server.asked), counted() - before) == (outcome, {}, 1, 1)
    assert f"no answer from the referee ({outcome})" in caplog.text
    assert TEXT not in caplog.text + answer.cause
    assert KEY not in caplog.text + answer.cause


def test_a_long_post_is_not_cut_but_left_to_the_encoders(server):
    answers = in_turn(server, ["a" * MAX_POST, "a" * (MAX_POST + 1)])
    assert [(each.outcome, each.calls) for each in answers] == [("answered", 1), ("too_long", 0)]


def test_equal_requests_are_asked_once_and_a_failure_is_not_remembered(server):
    async def work(referee):
        server.answer = lambda _: Reply(500)
        failed = await referee.ask(QUESTIONS, TEXT)
        server.answer = saying(2)
        together = await asyncio.gather(*(referee.ask(QUESTIONS, TEXT) for _ in range(20)))
        return failed, *together, await referee.ask(QUESTIONS, TEXT), await referee.ask(QUESTIONS, TEXT, "x")

    failed, *answers = with_referee(server, work)
    assert (failed.outcome, {each.outcome for each in answers}) == ("away", {"answered"})
    assert (len(server.asked), sum(x.calls for x in answers), sum(x.tokens for x in answers)) == (3, 2, 200)


def test_calls_and_the_queue_are_bounded_and_a_deadline_ends_the_wait(server):
    async def work(referee):
        asks = [asyncio.create_task(referee.ask(QUESTIONS, str(n), patient=False)) for n in range(6)]
        patient = asyncio.create_task(referee.ask(QUESTIONS, "patient"))
        while len(server.asked) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        hurried = await referee.ask(QUESTIONS, "0", deadline=asyncio.get_running_loop().time() + 0.1)
        assert len(server.asked) == 2
        server.released.set()
        return [each.outcome for each in (hurried, *await asyncio.gather(*asks, patient))]

    server.stall(saying(1))
    outcomes = with_referee(server, work, referee_in_flight=2, referee_queue=2)
    assert outcomes == ["slow", *["answered"] * 4, "busy", "busy", "answered"]


def test_a_referee_that_hangs_gets_a_rest_and_is_then_asked_again(server, monkeypatch):
    async def work(referee):
        answers = [await referee.ask(QUESTIONS, str(n)) for n in range(STRIKES + 3)]
        server.released.set()
        referee.settings = referee.settings.but(referee_timeout=60)
        await asyncio.sleep(referee.rest)
        return [(each.outcome, each.calls) for each in (*answers, await referee.ask(QUESTIONS, TEXT))]

    monkeypatch.setattr(client, "REST", 0.5)
    server.stall(saying(1))
    outcomes = with_referee(server, work, referee_timeout=0.05)
    assert outcomes == [("slow", 1)] * STRIKES + [("slow", 0)] * 3 + [("answered", 1)]


def test_a_rate_limit_is_kept_to_but_refusals_never_silence_it(server):
    server.answer = lambda _: Reply(429, headers={"Retry-After": "30"})
    assert [(x.outcome, x.calls) for x in in_turn(server, "ab")] == [("rate_limited", 1), ("rate_limited", 0)]
    server.answer = lambda _: completion("no")
    assert all(each.calls for each in in_turn(server, map(str, range(2 * STRIKES))))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"referee_url": f"http://me:{KEY}@127.0.0.1/v1"}, "give the key as referee_key"),
        ({"referee_url": "127.0.0.1:8000"}, "must be like"),
        ({"referee_model": None}, "needs referee_model"),
        ({"referee_key": f"{KEY}\nX: y"}, "one line"),
        ({"referee_options": {"messages": []}}, "cannot change messages"),
        ({"referee_policy": b" \n"}, "is empty"),
        ({"referee_policy": "Häme".encode("cp1252")}, "not UTF-8"),
    ],
)
def test_a_wrong_setting_fails_with_its_cause(server, tmp_path, settings, cause):
    if "referee_policy" in settings:
        (tmp_path / "rules").write_bytes(settings["referee_policy"])
        settings = {"referee_policy": tmp_path / "rules"}
    with pytest.raises(SettingsError, match=cause) as caught:
        in_turn(server, [], **settings)
    assert KEY not in str(caught.value)
