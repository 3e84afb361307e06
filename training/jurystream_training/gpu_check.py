"""`make gpu-check`: the CUDA path, on a base-size encoder with random weights. It needs no network."""

import argparse
import random
import string
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import save_file

from jurystream.model.manifest import Base
from jurystream.schemes.binary import Binary
from jurystream.schemes.item import Target
from jurystream.schemes.scheme import VOTES
from jurystream_engine.engine import Engine
from jurystream_engine.gpu import GpuError, uses_gpu
from jurystream_engine.network import load_merged, load_network, save_merged
from jurystream_engine.runners import Runner
from jurystream_engine.torch_runners import GraphRunner, TorchRunner
from jurystream_training.examples import Example
from jurystream_training.fitting import fit_encoder
from jurystream_training.learner import Learner, plan_encoder
from jurystream_training.recipe import Fit

AGREEMENT = 0.02  # the most that a probability may differ from fp32 on the CPU
SPEED = 5  # times the transformers pipeline
PIPELINE_BATCH = 50
WORDS = [a + b + c for a in string.ascii_lowercase for b in "aeiou" for c in string.ascii_lowercase]
MARKER = "marker"  # what the training steps should learn to find
Finding = tuple[str, bool]


def _texts(count: int, rng: random.Random) -> list[str]:
    """Of about a forum's lengths. Every other one holds the marker."""

    def passage(marked: bool) -> str:
        return " ".join(rng.choices(WORDS, k=rng.randint(3, 22)) + [MARKER] * 3 * marked)

    return [
        "\n".join(passage(at % 2 == 1) for _ in range(rng.choice([1, 1, 2, 3, 5]))) for at in range(count)
    ]


def _random_base(folder: Path, layers: int, size: int) -> Base:
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", MARKER, *WORDS]
    transformers.BertTokenizer(vocab={token: at for at, token in enumerate(tokens)}).save_pretrained(folder)
    shape: dict[str, Any] = {
        "hidden_size": size,
        "intermediate_size": 4 * size,
        "num_attention_heads": max(1, size // 64),
    }
    config = transformers.XLMRobertaConfig(
        vocab_size=len(tokens),
        num_hidden_layers=layers,
        max_position_embeddings=514,
        type_vocab_size=1,
        **shape,
    )
    config.tokenizer_class = "BertTokenizer"
    transformers.XLMRobertaModel(config).save_pretrained(folder)
    return Base(model=str(folder))


def _rate(run: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    run(texts[:256])
    started = time.perf_counter()
    run(texts)
    return len(texts) / (time.perf_counter() - started)


def check(folder: Path, device: str, posts: int, layers: int = 12, size: int = 768) -> Iterator[Finding]:
    """With the device `cpu`, all but the graphs and the speed's target: that is how the tests run it."""
    torch.manual_seed(0)
    rng, base = random.Random(0), _random_base(folder / "base", layers, size)
    fit = Fit(base=base, stages={VOTES: 1}, epochs=2, filler=0, typos=0, dropout=0)
    examples = [
        Example(text, "", at % 2, {VOTES: Target([1 - at % 2, at % 2])}, [])
        for at, text in enumerate(_texts(640, rng))
    ]
    tasks = {VOTES: Binary().tasks[VOTES]}
    learner = Learner(encoder := plan_encoder("check", fit, tasks, examples), fit, tasks, examples)
    fit_encoder(learner, examples, folder / "checkpoint")
    save_file(learner.export(), folder / encoder.weights)
    network, vocabulary = load_network(encoder, folder)
    save_merged(network, folder)

    probes = _texts(64, rng)
    wanted = Engine(encoder, vocabulary, TorchRunner(network)).probabilities(probes)
    marked = np.array([MARKER in passage for text in probes for passage in text.split("\n")])
    gap = wanted[marked, 1].mean() - wanted[~marked, 1].mean()
    yield f"training: marked passages score {gap:.3f} above the others after 80 steps", bool(gap > 0.02)

    def runner(half: bool) -> TorchRunner:
        return TorchRunner(load_merged(encoder, folder), device, half)

    starts: list[Callable[[], Runner]] = [
        lambda: runner(False),
        lambda: runner(True),
        lambda: GraphRunner(runner(True), encoder.window),
    ]
    for start in starts[: 3 if device == "cuda" else 2]:
        engine = Engine(encoder, vocabulary, start())
        change = np.abs(engine.probabilities(probes) - wanted).max()
        yield f"{engine.runner.name}: {change:.4f} off fp32 on the CPU", bool(change <= AGREEMENT)

    texts = _texts(posts, rng)
    pipeline = transformers.pipeline("text-classification", model=base.model, device=device)
    theirs = _rate(lambda some: pipeline(list(some), batch_size=PIPELINE_BATCH, truncation=True), texts)
    ours = _rate(lambda some: [engine.read(some[at : at + 512]) for at in range(0, len(some), 512)], texts)
    speed = (
        f"speed: {ours:.0f} posts/s, {ours / theirs:.1f} times the transformers pipeline (target: {SPEED})"
    )
    yield speed, ours >= SPEED * theirs or device == "cpu"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=8000, help="for the speed")
    posts, failed = parser.parse_args().posts, False
    try:
        uses_gpu("cuda")
    except GpuError as error:
        sys.exit(str(error))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        for finding, passed in check(Path(folder), "cuda", posts):
            print("ok    " if passed else "FAILED", finding, flush=True)
            failed |= not passed
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
