"""Several Tritons behind one name."""

import asyncio
import socket

import pytest

from jurystream.backends import replicas
from jurystream.backends.triton import Triton, TritonError
from jurystream.moderation.checks import ModelChecks
from jurystream.servers.process import free_port
from jurystream.servers.triton import LocalTriton

NAME = "triton.test"
TEXT = ["the green river walks to the window today."]


@pytest.fixture(scope="module")
def second(plain, germs, tmp_path_factory):
    with LocalTriton(tmp_path_factory.mktemp("second"), plain.but(threads=1), [germs]) as server:
        yield server


@pytest.fixture
def ports(monkeypatch):
    """The name stands for these ports on loopback."""
    listed = []

    def resolve(host, *_):
        assert host == NAME
        if not listed:
            raise socket.gaierror("no such name")
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port)) for port in listed]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(replicas, "LOOK_AGAIN", 0.05)
    return listed


def on_the_name(served, scene):
    async def run():
        async with asyncio.timeout(90), Triton.connect(served.but(triton=f"{NAME}:1")) as client:
            await scene(client)

    asyncio.run(run())


async def answers(client, model):
    try:
        return len((await client.infer(model, TEXT)).logits) == 1
    except TritonError:
        return False


def test_a_replica_that_fails_or_is_gone_costs_no_request(served, triton, second, germs, ports):
    async def scene(client):
        await client.check([germs])
        assert all(await asyncio.gather(*(answers(client, model) for model in list(germs.models) * 20)))
        assert await ModelChecks(client, list(germs.models), 60).problem(busy=True) is None

    ports += [triton.port, second.port, free_port()]
    triton.cramped.touch()
    try:
        on_the_name(served, scene)
    finally:
        triton.cramped.unlink()


def test_a_replica_that_hangs_is_left_out_once_a_probe_is_late(
    served, triton, second, germs, ports, monkeypatch
):
    async def scene(client):
        checks = ModelChecks(client, [model], 60)
        while await checks.problem(busy=False):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        assert all(await asyncio.gather(*(answers(client, model) for _ in range(10))))

    [model] = (name for name in germs.models if "-main-" in name)
    monkeypatch.setattr(replicas, "REST", 0)
    ports += [triton.port, second.port]
    triton.stuck.touch()
    try:
        on_the_name(served, scene)
    finally:
        triton.stuck.unlink()


def test_replicas_are_found_and_dropped_without_a_restart(served, triton, second, germs, exist, ports):
    async def scene(client):
        async def comes_to(model, answering):
            while await answers(client, model) != answering:  # noqa: ASYNC110
                await asyncio.sleep(0.05)

        with pytest.raises(TritonError, match="cannot be resolved"):
            await client.check([germs])
        ports.append(second.port)
        await comes_to(on_both, True)
        ports.append(triton.port)  # no connection has dropped
        await comes_to(on_the_first, True)
        ports.remove(triton.port)
        await comes_to(on_the_first, False)
        ports.clear()
        await asyncio.sleep(0.3)
        assert await answers(client, on_both)

    on_both, on_the_first = next(iter(germs.models)), next(iter(exist.models))
    on_the_name(served, scene)
