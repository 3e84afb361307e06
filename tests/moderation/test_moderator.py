import asyncio
import logging
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from jurystream import Moderator, Post
from jurystream.errors import JurystreamError
from jurystream_engine.repository import COMPILED, compile_bundles


@pytest.fixture(scope="module")
def moderator(deciding, germs, plain):
    with Moderator([deciding.path, germs.path], cache_dir=plain.cache_dir, threads=1, batch_size=2) as opened:
        yield opened


def test_texts_dicts_and_posts_are_judged_in_this_process(moderator):
    posts = ["the sunny bus.", {"id": 7, "text": "the thunder today.", "lang": "de"}, Post(id="x", text=" ")]
    fine, threat, empty = moderator.judge(posts)
    assert [(v.id, v.action) for v in (fine, threat, empty)] == [
        ("0", "allow"),
        ("7", "hold"),
        ("x", "allow"),
    ]
    assert (fine.action_stages, threat.action_stages) == (["votes"], ["votes", "base"])
    assert max(threat.kinds, key=threat.kinds.get) == "threat"
    assert (threat.action_model[:10], threat.model[:16]) == ("tiny-open@", "tiny-germs/jury@")
    assert (empty.score, empty.kinds, empty.action_model) == (None, None, None)
    assert moderator.kinds == list(threat.kinds)


def test_it_serves_plain_and_async_callers_inside_a_running_loop(moderator):
    async def call():
        texts = ["the sunny bus.", "the stormy bus."] * 3
        together = await asyncio.gather(*(moderator.judge_async([text]) for text in texts))
        return [verdict.action for [verdict] in together], [
            verdict.action for verdict in moderator.judge(texts)
        ]

    concurrent, plain = asyncio.run(call())
    assert concurrent == plain
    assert [action == "allow" for action in plain] == [True, False] * 3


def test_on_triton_it_gives_the_same_and_leaves_the_process_as_it_was(served, germs, moderator, monkeypatch):
    monkeypatch.setenv("JURYSTREAM_REVIEW_FROM", "nonsense")
    post = {"text": "the stormy bus.", "lang": "de"}

    def state():
        root = logging.getLogger()
        return dict(os.environ), root.level, root.handlers[:], signal.getsignal(signal.SIGINT)

    async def call():
        async with Moderator([germs.path], triton=served.triton) as remote:
            return await remote.judge_async([post])

    before = state(), [thread.name for thread in threading.enumerate()].count("jurystream")
    [remote], [local] = asyncio.run(call()), moderator.judge([post])
    assert (state(), [thread.name for thread in threading.enumerate()].count("jurystream")) == before
    assert (remote.labels, remote.model) == (local.labels, local.model)


def test_mistakes_are_named(moderator, deciding, served):
    with pytest.raises(JurystreamError, match="post 1: text"):
        moderator.judge(["a", {"id": 1}])
    with pytest.raises(TypeError, match="list of posts"):
        moderator.judge("one text")
    with pytest.raises(JurystreamError, match="open the Moderator first"):
        Moderator([deciding.path]).judge(["a"])
    with pytest.raises(JurystreamError, match="revew_from"):
        Moderator([deciding.path], revew_from=0.5)
    with (
        pytest.raises(JurystreamError, match="same --bundle"),
        Moderator([deciding.path], triton=served.triton),
    ):
        pass


def test_a_null_id_is_no_id(moderator):
    assert [verdict.id for verdict in moderator.judge(["a", {"id": None, "text": "b"}])] == ["0", "1"]


def test_a_forked_child_is_told_at_once_and_the_parent_goes_on(moderator, deciding):
    if not (child := os.fork()):
        told = 0
        try:
            signal.alarm(30)
            for call in (lambda: moderator.judge(["a"]), Moderator([deciding.path]).__enter__):
                with pytest.raises(JurystreamError, match="after the fork"):
                    call()
                told += 1
            moderator.__exit__()
        finally:
            os._exit(told)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert moderator.judge(["the sunny bus."])[0].action == "allow"


def test_calls_under_way_at_close_get_our_error(deciding, plain):
    begun = threading.Semaphore(0)

    async def endless(*_):
        begun.release()
        await asyncio.Event().wait()

    with ThreadPoolExecutor(2) as callers:
        with Moderator([deciding.path], cache_dir=plain.cache_dir, threads=1) as closing:
            closing.judge_entries = endless
            calls = [
                callers.submit(closing.judge, ["a"]),
                callers.submit(asyncio.run, closing.judge_async(["a"])),
            ]
            assert all(begun.acquire(timeout=60) for _ in calls)
        for call in calls:
            with pytest.raises(JurystreamError, match="closed during this call"):
                call.result()


@pytest.mark.parametrize("damage", [b"", b"torn", None])
def test_any_damage_to_the_cache_names_the_folder_to_delete(deciding, plain, tmp_path, damage):
    for model, folder in compile_bundles([deciding], plain.cache_dir).items():
        copy = shutil.copytree(folder, tmp_path / COMPILED / model)
    named = []
    for file in list(copy.iterdir()):
        whole = file.read_bytes()
        file.unlink() if damage is None else file.write_bytes(damage)
        try:
            with Moderator([deciding.path], cache_dir=tmp_path, threads=1, device="cpu"):
                pass  # a file that only a GPU needs
        except JurystreamError as error:
            assert f"delete {copy}" in str(error)
            named.append(file.name)
        file.write_bytes(whole)
    assert {"encoder.json", "network.bin", "network.xml"} < {*named}
