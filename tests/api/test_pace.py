import asyncio

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.backends.pace import LARGEST_REQUEST, LIVE, SHORT_PASS, Pace
from jurystream.backends.triton import Triton

POST = "x" * 100


def passes(pace, seconds_for):
    """The length of each pass over a backlog, on a model with this cost."""
    lengths = []
    for request in pace.requests([POST] * 3000):
        lengths.append(seconds_for(len(request)))
        pace.note(request, np.array([lengths[-1]]))
    return lengths


@pytest.mark.parametrize("post_seconds", [0.0001, 0.001, 0.005])
def test_passes_settle_just_under_the_target_on_any_hardware(post_seconds):
    settled = passes(Pace(), lambda posts: 0.002 + posts * post_seconds)[5:-1]
    assert SHORT_PASS / 2 < min(settled) <= max(settled) <= SHORT_PASS * 1.05


def test_requests_are_large_again_once_no_live_ones_are_about():
    pace = Pace()
    passes(pace, lambda posts: posts * 0.1)
    assert pace.characters < len(POST)
    pace.note([POST], np.zeros(1))
    assert pace.characters == LARGEST_REQUEST


@given(st.lists(st.text(max_size=50)), st.floats(0, 5))
def test_no_text_is_lost_or_moved_whatever_a_pass_takes(texts, seconds):
    pace, sent = Pace(), []
    for request in pace.requests(texts):
        assert request
        sent += request
        pace.note(request, np.array([seconds]))
    assert sent == texts


def test_a_live_request_overtakes_the_backlog_that_came_before_it(served, germs):
    model, done = next(iter(germs.models)), []

    async def race():
        async with Triton.connect(served) as triton:

            async def ask(live):
                LIVE.set(live)
                await triton.infer(model, ["the bus " * 300])  # 120 ms, on the tests' Triton
                done.append(live)

            await asyncio.create_task(ask(True))
            await ask(False)
            await asyncio.gather(*map(ask, [False] * 8 + [True]))
            return triton.paces[model].characters

    assert asyncio.run(race()) < 500
    assert done[2:].index(True) < 4


def test_a_request_that_was_given_up_in_the_queue_is_never_read(served, germs, triton):
    model = next(iter(germs.models))

    async def give_up():
        async with Triton.connect(served) as client:
            LIVE.set(True)
            running = asyncio.create_task(client.probe([model], "the bus " * 4000))  # 1.6 s
            await asyncio.sleep(0.5)
            queued = asyncio.create_task(client.probe([model]))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.probe([model], "segfault"), 0.3)
            await asyncio.gather(running, queued, client.probe([model]))

    asyncio.run(give_up())
    assert triton.alive()
