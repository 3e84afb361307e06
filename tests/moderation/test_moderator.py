import asyncio
import logging
import os
import signal
import threading

import pytest

from jurystream import Moderator, Post
from jurystream.errors import JurystreamError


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
