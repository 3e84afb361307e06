import pytest

from tests.api.caller import KEY, SECRET, Api
from tests.rig import until


@pytest.fixture(scope="package")
def started(plain, triton, tmp_path_factory):
    if not triton.alive():
        triton.restart()
    settings = plain.but(triton=triton.address, bundle=[str(bundle.path) for bundle in triton.bundles])
    settings = settings.but(coral_deadline=50)
    with Api(settings, tmp_path_factory.mktemp("api"), ["other", KEY], ["old", SECRET]) as server:
        yield server


@pytest.fixture
def api(started, served):
    """The real command with a key and a Coral secret, logging all that it can, on the tiny bundles."""
    until(started.ready)
    return started


@pytest.fixture(scope="package")
def bare(plain, deciding, tmp_path_factory):
    """With no key or secret, on a deciding bundle alone, and a Triton that it starts itself."""
    settings = plain.but(
        bundle=[str(deciding.path)], threads=1, api_timeout=3, api_url="https://proxy.invalid/a"
    )
    with Api(settings, tmp_path_factory.mktemp("bare")) as server:
        process = server.process
        yield server
    assert process.returncode == 0
