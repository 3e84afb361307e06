import os

import pytest
from hypothesis import settings as hypothesis

from jurystream.servers.kafka import PROPERTIES, VERSION, LocalKafka, fetch_jars
from jurystream.servers.process import free_port
from jurystream.settings import PREFIX, Settings
from tests import tiny
from tests.rig import FragileTriton, Rig

hypothesis.register_profile("quick", max_examples=150, deadline=None, derandomize=True, database=None)
hypothesis.load_profile("quick")
for name in [name for name in os.environ if name.startswith(PREFIX)]:
    del os.environ[name]
os.environ["OMP_NUM_THREADS"] = "1"  # tiny encoders gain nothing from more, and tests run side by side


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return tiny.make_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="session")
def germs(base, tmp_path_factory):
    return tiny.fit_bundle("germs", base, tmp_path_factory.mktemp("germs"))


@pytest.fixture(scope="session")
def exist(base, tmp_path_factory):
    return tiny.fit_bundle("exist", base, tmp_path_factory.mktemp("exist"), epochs=6)


@pytest.fixture(scope="session")
def deciding(base, tmp_path_factory):
    """Like `open`: a reader and a larger encoder, with kinds and attributes."""
    return tiny.fit_bundle("open", base, tmp_path_factory.mktemp("deciding"))


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """Settings that name no server, and leave the user's own local stack alone."""
    cache, jars = tmp_path_factory.mktemp("cache"), fetch_jars(Settings().cache_dir)
    (cache / jars.name).symlink_to(jars)
    folders = {"cache_dir": cache, "data_dir": tmp_path_factory.mktemp("data")}
    ports = {"kafka_port": 0, "triton_port": 0, "health_port": 0}
    return Settings(partitions=3, session_timeout=4, batch_size=32, **ports, **folders)


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


@pytest.fixture(scope="session")
def kafka(plain, tmp_path_factory):
    if docker_answers():
        from testcontainers.core.container import DockerContainer
        from testcontainers.core.wait_strategies import LogMessageWaitStrategy

        port = free_port()
        container = DockerContainer(f"apache/kafka:{VERSION}").with_bind_ports(9092, ("127.0.0.1", port))
        for name, value in {
            **PROPERTIES,
            "controller.quorum.voters": "1@localhost:9093",
            "listeners": "HOST://:9092,INTERNAL://localhost:9094,CONTROLLER://localhost:9093",
            "advertised.listeners": f"HOST://127.0.0.1:{port},INTERNAL://localhost:9094",
            "listener.security.protocol.map": "HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "INTERNAL",
            "log.cleaner.backoff.ms": "500",
        }.items():
            container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", value)
        with container.waiting_for(LogMessageWaitStrategy("Kafka Server started")):
            yield f"127.0.0.1:{port}"
    else:
        extra = {"log.cleaner.backoff.ms": "500"}
        with LocalKafka(tmp_path_factory.mktemp("kafka"), plain.cache_dir, extra=extra) as local:
            yield local.address


@pytest.fixture(scope="session")
def triton(plain, germs, exist, tmp_path_factory):
    with FragileTriton(tmp_path_factory.mktemp("triton"), plain.but(threads=1), [germs, exist]) as server:
        yield server


@pytest.fixture
def served(plain, triton):
    """Settings for the tiny bundles on a running Triton."""
    if not triton.alive():
        triton.restart()
    return plain.but(triton=triton.address, bundle=[str(bundle.path) for bundle in triton.bundles])


@pytest.fixture
def rig(served, kafka, tmp_path):
    with Rig(served.but(kafka=kafka), tmp_path) as running:
        yield running
