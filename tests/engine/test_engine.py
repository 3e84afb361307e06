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
from jurystream.model.manifest import Pooling, SecondLook
from jurystream.model.readout import MAX_BATCH, Readout, read_whole
from jurystream_engine import engine as engine_module
from jurystream_engine.engine import Engine
from jurystream_engine.repository import compile_bundles
from jurystream_engine.runners import CpuRunner
from jurystream_engine.shapes import in_few_shapes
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


def test_an_encoder_that_reads_passages_alone_scores_a_padded_one_as_it_does_the_bare_one(engine):
    alone = engine.encoder.model_copy(update={"pooling": Pooling(alone=True)})
    engine = Engine(alone, engine.reader.vocabulary, engine.runner)
    padded = "the sunny bus\nthe sunny tree\nthe thunder\nthe sunny river"
    assert [window.passages for window in engine.reader.windows([padded])] == [[0], [1], [2], [3]]
    bare, buried = engine.probabilities(["the thunder", padded])
    assert buried == pytest.approx(bare, abs=0.02)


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


@pytest.mark.parametrize(("fading", "strength"), [(0.05, 2.8), (1, 3 - SecondLook().excuse)])
def test_a_second_look_undoes_what_padding_takes_but_leaves_a_little_to_context(engine, fading, strength):
    [[marker]] = engine.reader.vocabulary.ids(["thunder"])

    class Distractible:
        """Its one logit is the strength: 3 for the marker, less for each other passage in the window."""

        batches = staticmethod(in_few_shapes)

        def __call__(self, batch):
            marked = (batch.pieces * (batch.input_ids == marker)[:, None]).any(-1)
            others = batch.pieces.any(-1).sum(-1) - 1
            strengths = np.where(marked.any(-1), 3 - fading * others, -5)
            return strengths[:, None], strengths, marked.astype(float)

    padded = "the bus.\nthe tree.\nthe paper.\nthe thunder.\nthe river."
    readout = with_runner(engine, Distractible()).read(["the bus.\nthe tree.", padded])
    assert readout.logits[:, 0] == pytest.approx([-5, strength], abs=0.02)
    assert readout.evidence[1].tolist() == [3, 3]


def test_probabilities_match_fp32_whatever_shares_the_batch(engine, compiled):
    reference = with_runner(engine, TorchRunner.load(compiled, engine.encoder, "cpu", half=False))
    alone = np.concatenate([reference.probabilities([text]) for text in TEXTS])
    assert np.abs(engine.probabilities(TEXTS) - alone).max() < 0.02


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


def test_merging_windows_in_steps_gives_the_same_as_at_once():
    rng = np.random.default_rng(0)
    parts = Readout(rng.normal(size=(6, 3)), rng.normal(size=(6, 1)) / 4, np.arange(12).reshape(6, 2))
    stepwise = parts.merge(np.array([1, 0, 1, 2, 0, 2]), 6).merge(np.zeros(3, int), 6)
    assert stepwise.logits == pytest.approx(parts.merge(np.zeros(6, int), 6).logits)


def test_triton_takes_any_number_of_texts_and_finds_one_passage_in_a_long_post(served, germs, engine):
    harmless = [tiny.sentence(RNG, 0) for _ in range(400)]
    long = "\n".join([*harmless[:333], "the thunder today.", *harmless[333:]])
    assert len(long) > 2 * engine.pooling.slice
    short = ["the sunny bus."] * (MAX_BATCH + 1)

    async def ask():
        async with Triton.connect(served) as triton:
            return await read_whole(triton.infer, next(iter(germs.models)), [long, *short], engine.pooling)

    readout = asyncio.run(ask())
    assert readout.evidence[0].tolist() == [333, 333]
    assert readout.logits[-1] == pytest.approx(engine.read(short[:1]).logits[0], abs=0.2)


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
