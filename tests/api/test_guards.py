import asyncio
import gzip
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pydantic import SecretStr

from jurystream.api.aside import SHORT_TEXT, Aside
from jurystream.api.guard import BULK_ROOM, COMMENT, GuardedModerator
from jurystream.api.listening import bind
from jurystream.api.refusal import RefusedError
from jurystream.api.verdicts import MAX_BODY
from jurystream.backends.triton import Triton
from jurystream.errors import JurystreamError
from jurystream.messages import Post
from jurystream.moderation.moderator import Moderator
from jurystream.servers.api import LocalApi
from jurystream.settings import SettingsError
from tests.api.caller import HARMLESS, KEY, SECRET, SEXIST, error_of, rest
from tests.rig import cli, json_lines, kill, until

HEAD = f"POST /v1/verdicts?key={KEY} HTTP/1.1\r\nHost: localhost\r\n"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_it_does_not_listen_beyond_loopback_without_keys(plain, host):
    with pytest.raises(SettingsError, match="API_KEYS"):
        bind(plain.but(host=host, api_port=0, coral_secrets=[SecretStr(SECRET)]))
    assert LocalApi(plain.but(host=host, api_port=0), None).settings.host == "127.0.0.1"


def test_a_taken_port_is_an_error_at_once_but_up_finds_another(plain, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(JurystreamError, match="api_port"):
            bind(plain.but(api_port=port))
        monkeypatch.setattr("jurystream.api.listening.API_PORT", port)
        assert LocalApi(plain.but(api_port=None), None).port != port


def test_a_triton_without_the_bundle_ends_it_with_the_cause(served, germs, tmp_path):
    manifest = json.loads((germs.path / "manifest.json").read_text()) | {"name": "absent"}
    for file in germs.path.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert "same --bundle" in cli(served.but(bundle=[str(tmp_path)], api_port=0), "api", fails=True).stderr


def test_an_oversized_body_is_refused_before_it_has_arrived(api):
    announced, chunked = api.connect(), api.connect()
    announced.sendall(f"{HEAD}Content-Length: {10**10}\r\n\r\n".encode())
    chunked.sendall(f"{HEAD}Transfer-Encoding: chunked\r\n\r\n{10**9:x}\r\n".encode())
    chunked.sendall(b" " * (MAX_BODY + 1))
    assert [rest(connection).split()[1] for connection in (announced, chunked)] == ["413", "413"]
    assert api.verdicts(data=gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"}).status_code == 415


@pytest.mark.parametrize(
    "beginning",
    ["--b\n\nPOST /v1alpha1/comments:analyze?key=wrong HTTP/1.1\n\n", "x" * 20_000],
    ids=["a wrong key", "no call"],
)
def test_a_batch_without_a_key_is_refused_before_it_has_arrived(api, beginning):
    head = "POST /batch HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/mixed; boundary=b\r\n"
    (connection := api.connect()).sendall(f"{head}Content-Length: 2000000\r\n\r\n{beginning}".encode())
    assert rest(connection).split()[1] == "401"


def test_nothing_is_left_to_load_when_the_first_comment_comes():
    check = """
import gc, functools
from jurystream.api.aside import _load_everything
_load_everything(["de"])
kind = type(functools.cache(id))
cached = [x for x in gc.get_objects() if type(x) is kind and "jurystream" in x.__module__]
print(*(x.__name__ for x in cached if not x.__wrapped__.__code__.co_argcount and not x.cache_info().currsize))
"""
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("\n", "")


def test_a_request_that_was_given_up_in_the_queue_is_never_read(served, germs, triton):
    model = next(iter(germs.models))

    async def give_up():
        async with Triton.connect(served) as client:
            running = asyncio.create_task(client.probe([model], "the bus " * 4000))  # 1.6 s
            await asyncio.sleep(0.5)
            queued = asyncio.create_task(client.probe([model]))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.probe([model], "segfault"), 0.3)
            await asyncio.gather(running, queued, client.probe([model]))

    asyncio.run(give_up())
    assert triton.alive()


def test_without_keys_or_secrets_only_coral_is_closed(bare):
    assert bare.call("POST", "/v1/verdicts", json={"text": ""}).status_code == 200
    assert "CORAL_SECRETS is set" in error_of(bare.coral(HARMLESS, secrets=[""]))["message"]


def test_slow_callers_are_cut_off(bare):
    silent, in_headers, in_body = bare.connect(), bare.connect(), bare.connect()
    in_headers.sendall(HEAD.encode())
    in_body.sendall(f"{HEAD}Content-Length: 100\r\n\r\n{{".encode())
    assert (rest(silent), rest(in_headers), rest(in_body).split()[1]) == ("", "", "408")


def guarded(settings, scene):
    async def run():
        async with Triton.connect(settings) as triton:
            guard = GuardedModerator(Moderator.on(triton, settings), triton, aside, settings)
            watch = asyncio.create_task(guard.watch())
            while guard.outage:  # noqa: ASYNC110
                await asyncio.sleep(0.05)

            async def status(count=1, length=0):
                try:
                    await guard.judge([Post(id="0", text=SEXIST.ljust(length), lang="de")] * count)
                except RefusedError as error:
                    return error.status
                return 200

            found = await scene(guard, status)
            watch.cancel()
            return found

    with closing(aside := Aside([])):
        return asyncio.run(run())


def test_overload_is_refused_and_large_requests_leave_room_for_comments(served):
    async def scene(guard, status):
        large = [status(length=2 * BULK_ROOM * COMMENT) for _ in range(2)]
        return await asyncio.gather(*large, status(), status(), status()), await status()

    assert guarded(served.but(api_capacity=2), scene) == ([200, 429, 200, 200, 429], 200)


def test_a_long_posts_pictures_and_quotations_are_not_looked_for_on_the_event_loop(served, monkeypatch):
    monkeypatch.setattr("jurystream.pictures.finding._embedded", None)  # in this process only
    monkeypatch.setattr("jurystream.model.text.quotes._quotations", None)
    post = Post(id="0", text=f"> {SEXIST}\n\n{HARMLESS} <img src=a.png>".ljust(SHORT_TEXT + 1), lang="de")
    [verdict] = guarded(served, lambda guard, _: guard.judge([post]))
    assert (verdict.action, [picture.status for picture in verdict.pictures]) == ("review", ["not_fetched"])


def test_a_hung_model_fails_the_requests_under_way_and_those_that_follow(served, germs):
    async def scene(guard, status):
        endless = "the bus " * 20_000  # eight seconds, on the tests' Triton
        hang = asyncio.gather(*(guard.triton.probe([model], endless) for model in germs.models))
        await asyncio.sleep(0.5)
        guard.timeout = guard.checks.timeout = 0.3
        found = await asyncio.gather(status(), status(count=50)), guard.outage, await status()
        await hang
        return found

    under_way, outage, later = guarded(served, scene)
    assert (under_way, later) == ([503, 503], 503)
    assert "does not answer" in outage


def test_a_post_that_breaks_the_model_fails_alone(api):
    with ThreadPoolExecutor(2) as callers:
        posts = [{"text": text, "lang": "en"} for text in ("poison", SEXIST)]
        assert [response.status_code for response in callers.map(api.verdicts, posts)] == [503, 200]
    assert api.ready()


def test_a_dead_model_is_503_on_every_path_but_corals_until_it_is_back(api, triton):
    kill(triton.watchdog.models[min(triton.bundles[0].models)].process)
    until(lambda: not api.ready())
    for response in (api.verdicts({"text": HARMLESS}), api.analyze(HARMLESS)):
        assert (error_of(response)["status"], response.headers["Retry-After"]) == ("UNAVAILABLE", "1")
    assert api.coral(SEXIST).status_code == 200
    assert api.get("/live").ok
    assert "jurystream_ready 0.0" in api.get("/metrics").text
    triton.restart()
    until(api.ready)
    assert api.coral(HARMLESS).status_code == 204


def test_neither_text_nor_a_key_reaches_the_log_or_the_metrics(api):
    word = "unrepeatable"
    api.analyze(f"{word} {SEXIST}", attributes=[word], languages=[word])
    api.analyze(f"{word} poison", languages=["en"])
    api.coral(f"{word} {SEXIST}")
    api.verdicts({"text": word, "lang": word})
    api.verdicts(data=f"{{{word}")
    assert api.get(f"/{word}", params={"key": KEY}).status_code == 404
    assert api.get("/v1/verdicts", params={"key": KEY}).headers["Allow"] == "POST"
    for malformed in (
        f"POST /?key={KEY} {word} HTTP/1.1\r\n\r\n",
        f"GET /?key={KEY}{word * 1000} HTTP/1.1\r\n\r\n",
        f"{HEAD}Authorization : Bearer {KEY}\r\n\r\n",
        f"{HEAD}Transfer-Encoding: chunked\r\n\r\n{word}\r\n",
    ):
        connection = api.connect()
        connection.sendall(malformed.encode())
        assert rest(connection).split()[1] == "400"
    log, metrics = api.log.read_text(), api.get("/metrics").text
    assert {"/coral", "other"} <= {line.get("path") for line in json_lines(log)}
    assert 'jurystream_http_requests_total{path="/coral",status="200"}' in metrics
    assert "jurystream_verdicts_total{" in metrics
    errors = [line["event"] for line in json_lines(log) if line["logger"] == "aiohttp.server"]
    assert errors and "127.0.0.1" not in str(errors)
    assert [hidden for hidden in (word, KEY, SECRET) if hidden in log + metrics] == []
