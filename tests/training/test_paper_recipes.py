"""The papers' recipes on tiny encoders, with Triton's own counts as the proof of each gate."""

from collections import Counter

import pytest
from tritonclient.grpc import InferenceServerClient

from jurystream.datasets.read import Reading, load_items
from jurystream.evaluation.direct import direct
from jurystream.schemes.exist.labels import COHORTS
from jurystream.servers.triton import LocalTriton
from tests import tiny


def counted(settings, bundle, items, system):
    """The verdicts, and how many texts Triton says that each encoder got."""

    def counts():
        with InferenceServerClient(settings.triton) as client:
            statistics = client.get_inference_statistics().model_stats
        by_model = {model.name: model.inference_count for model in statistics}
        return Counter({encoder.name: by_model[model] for model, encoder in bundle.models.items()})

    before = counts()
    verdicts = direct(settings.but(system=[system], bundle=[str(bundle.path)]), items).verdicts
    return verdicts, counts() - before


def test_ficode_on_six_encoders(base, plain, tmp_path):
    bundle = tiny.fit_bundle("ficode-paper", base, tmp_path)
    items = load_items([tiny.write_lines(tmp_path / "test.jsonl", tiny.germs_rows(40, seed=1))], Reading())
    with LocalTriton(tmp_path, plain, [bundle]) as triton:
        verdicts, counts = counted(plain.but(triton=triton.address), bundle, items, "ficode")
    one, most, every = (sum(v.labels[name] for v in verdicts) for name in ("bin_one", "bin_maj", "bin_all"))
    assert 0 < every < most < one < 40
    assert counts == {"m1": 40, "m2": one, "m3": one, "m4": most, "m5": 40, "m6": 40 - every}


@pytest.fixture(scope="module")
def uned(base, plain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("uned")
    bundle = tiny.fit_bundle("uned-paper", base, folder, epochs=5)
    with LocalTriton(folder, plain.but(threads=1), [bundle]) as triton:
        yield plain.but(triton=triton.address), bundle


@pytest.mark.parametrize(
    ("system", "memes", "first", "gated"),
    [
        ("uned-1", False, "sexist", []),
        ("uned-2", False, "clear_yes", ["rest"]),
        ("uned-2", True, "meme_clear_no", ["meme_clear_yes", "meme_rest"]),
        ("uned-3", False, "extremes", COHORTS),
        ("uned-3", True, "meme_extremes", COHORTS),
    ],
)
def test_uned_on_separate_encoders(uned, tmp_path, system, memes, first, gated):
    items = load_items(
        [tiny.write_exist(tmp_path / "dev.json", tiny.exist_rows(40, memes, seed=1))], Reading()
    )
    verdicts, counts = counted(*uned, items, system)
    assert counts[first] == 40
    for stage in gated:
        assert 0 < counts[stage] == sum(stage in verdict.stages for verdict in verdicts) < 40
    assert (
        sum(v.labels["sexist"] == (item.share > 0.5) for item, v in zip(items, verdicts, strict=True)) >= 32
    )
