import asyncio
import importlib.metadata
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jurystream.backends.triton import Triton
from jurystream.model.bundle import Bundle, BundleError
from jurystream.model.manifest import Pooling
from jurystream.model.read_once import ReadOnce
from jurystream.model.readout import MAX_BATCH, Readout, passages_in, probabilities, slices_of
from jurystream_engine import engine as engine_module
from jurystream_engine.engine import Engine
from jurystream_engine.repository import compile_bundles
from jurystream_engine.runners import CpuRunner
from jurystream_engine.torch_runners import GraphRunner, TorchRunner
from tests import tiny

RNG = random.Random(0)
TEXTS = ["\n".join(tiny.sentence(RNG, RNG.randrange(4)) for _ in range(1 + n % 12)) for n in range(80)]


@pytest.fixture(scope="module")
def compiled(plain, germs):
    return next(iter(compile_bundles([germs], plain.cache_dir).values()))


@pytest.fixture(scope="module")
def engine(compiled):
    return Engine.load(compiled, threads=1)


def with_runner(engine, runner):
    return Engine(engine.encoder, engine.reader.vocabulary, runner)


@given(st.lists(st.text("ab, ", min_size=1, max_size=150).filter(str.strip), min_size=1, max_size=6))
def test_windows_hold_every_token_once_and_none_overflows(engine, passages):
    reader = engine.reader
    windows = reader.windows(["\n".join(passages)])
    expected = [token for text in passages for token in reader.vocabulary.ids([text])[0]]
    assert [token for window in windows for token in window.ids[1:-1]] == expected
    assert all(2 < len(window.ids) <= engine.encoder.window for window in windows)


@given(st.lists(st.text("ab ", min_size=1, max_size=300), min_size=1, max_size=9), st.booleans())
def test_slices_hold_every_passage_once(passages, alone):
    slices = slices_of("\n".join(passages), Pooling(alone=alone, slice=256))
    assert "\n".join(slices).split("\n") == passages
    assert all("\n" not in part or (not alone and len(part.replace("\n", "")) <= 256) for part in slices)


def test_each_passage_gets_a_row_however_many_windows_it_takes(engine):
    texts = ["the thunder\n" + "the sunny tree " * 40, "the sunny bus", "the thunder"]
    assert (engine.probabilities(texts)[:, 0] > 0.5).tolist() == [False, True, True, False]


def test_capitals_are_read_as_the_usual_spelling_and_special_tokens_as_text(engine):
    shouted, usual, special = engine.reader.windows(["the THUNDER rIvEr", "the thunder river", "[SEP]"])
    assert shouted.ids == usual.ids
    assert special.ids.count(engine.reader.closing) == 1


def test_a_final_full_stop_is_not_read(engine):
    stopped, bare, trailing = engine.reader.windows(
        ["the bus.\nthe tree.", "the bus.\nthe tree", "the bus..."]
    )
    assert stopped.ids == bare.ids
    assert trailing.lengths == [5]


def test_probabilities_match_fp32_whatever_shares_the_batch(engine, compiled):
    reference = with_runner(engine, TorchRunner.load(compiled, engine.encoder, "cpu", half=False))
    alone = Readout.join([reference.read([text]) for text in TEXTS])
    votes = engine.encoder.stages[0]
    exact = with_runner(engine, CpuRunner(compiled, "f32", 1))
    fastest, in_fp32, wanted = (
        probabilities(engine.encoder.split(each.merged(list(map(passages_in, TEXTS))).logits)["votes"], votes)
        for each in (engine.read(TEXTS), exact.read(TEXTS), alone)
    )
    assert in_fp32 == pytest.approx(wanted, abs=1e-4)
    # In bfloat16, the worst text depends on where this fit of the tiny model happens to be steep.
    assert np.abs(fastest - wanted).max(axis=(1, 2)).mean() < engine_module.PROBE_TOLERANCE


def test_padding_to_the_graphs_shapes_changes_nothing(engine, compiled):
    class Unrecorded(GraphRunner):
        def record(self, inputs):
            return lambda: self.eager.network(*inputs)

    eager = TorchRunner.load(compiled, engine.encoder, "cpu", half=False)
    bucketed = with_runner(engine, Unrecorded(eager, engine.encoder.window))
    assert bucketed.probabilities(TEXTS) == pytest.approx(
        with_runner(engine, eager).probabilities(TEXTS), abs=1e-4
    )


def test_a_runner_that_strays_from_fp32_is_passed_over(compiled, monkeypatch):
    class Sloppy(CpuRunner):
        def __call__(self, batch):
            logits, *rest = super().__call__(batch)
            return -logits, *rest

    runners = [lambda: Sloppy(compiled, "f32", 1), lambda: CpuRunner(compiled, "f32", 1)]
    monkeypatch.setattr(engine_module, "candidates", lambda *_: runners)
    assert type(Engine.load(compiled).runner) is CpuRunner


def test_in_fp32_no_matrix_product_has_a_fused_step(compiled):
    graph = CpuRunner(compiled, "f32", 1).request.get_compiled_model().get_runtime_model()
    nodes = [{key: x.astype(str) for key, x in node.get_rt_info().items()} for node in graph.get_ops()]
    products = [node["originalLayersNames"] for node in nodes if node["layerType"] == "FullyConnected"]
    assert len(products) >= 6
    assert [names for names in products if "Gelu" in names or "Multiply" in names] == []


def test_merging_passages_in_steps_gives_the_same_as_at_once():
    rng = np.random.default_rng(0)
    rows = Readout(rng.normal(size=(6, 3)), rng.normal(size=(6, 1)))
    assert rows.merged([1, 3, 2]).merged([3]).logits == pytest.approx(rows.merged([6]).logits)


def test_triton_takes_any_number_of_texts_and_finds_one_passage_in_a_long_post(served, germs, engine):
    harmless = [tiny.sentence(RNG, 0) for _ in range(400)]
    long = "\n".join([*harmless[:333], "the thunder today.", *harmless[333:]])
    assert len(long) > 2 * engine.pooling.slice
    short = [f"the sunny bus {number}" for number in range(MAX_BATCH + 1)]

    async def ask():
        async with Triton.connect(served) as triton:
            return await ReadOnce(germs, triton.infer)(next(iter(germs.models)), [[long], short])

    readout = asyncio.run(ask())
    assert readout.weights.argmax() == 333
    assert readout.logits[-1] == pytest.approx(engine.read(short[-1:]).logits[0], abs=0.2)


def test_weights_that_do_not_match_their_manifest_are_refused(germs, tmp_path, capfd):
    (tmp_path / "manifest.json").write_bytes((germs.path / "manifest.json").read_bytes())
    (tmp_path / "main.safetensors").write_bytes(b"other")
    with pytest.raises(BundleError):
        compile_bundles([Bundle.read(tmp_path)], tmp_path / "cache")
    assert "not the file that its manifest describes" in capfd.readouterr().err


def test_openvino_is_loaded_without_its_telemetry():
    check = "import sys; from jurystream_engine.runners import *; import_openvino().convert_model\n"
    check += (
        "print([name for name, module in sys.modules.items() if module and name.startswith('openvino_tel')])"
    )
    assert importlib.metadata.version("openvino-telemetry")  # it is there to be loaded
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "[]\n"
