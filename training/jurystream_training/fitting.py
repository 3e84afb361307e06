"""The training loop. It saves its state as it goes, and takes up from there when run again."""

import hashlib
import random
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from itertools import islice
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from tqdm import tqdm

from jurystream.model.bundle import Bundle
from jurystream_engine.gpu import uses_gpu
from jurystream_training.examples import Example, epoch_of
from jurystream_training.learner import Learner
from jurystream_training.recipe import Fit

SAVE_EVERY = 60  # seconds
BLOCK = 20_000  # examples in memory at once
WARM_UP = 0.06
HEAD_RATE = 5e-4
WEIGHT_DECAY = 0.01
BIAS_DECAY = 1.0


def best_device() -> tuple[torch.device, bool]:
    """Where to train, and whether bfloat16 is native there."""
    if uses_gpu("auto"):
        return torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.device("cpu"), torch.cpu._is_avx512_bf16_supported()


def run_name(fit: Fit, examples: Sequence[Example]) -> str:
    """Changes with the recipe and the data, so that a checkpoint never resumes another run."""
    left_out = {"pooling": {"slice"}, "start": {"bundle"}}
    digest = hashlib.sha256(fit.model_dump_json(exclude=left_out).encode())
    if fit.start:
        encoders = Bundle.read(fit.start.bundle).manifest.encoders
        digest.update("".join(each.sha256 for each in encoders if each.name == fit.start.encoder).encode())
    for example in examples:
        digest.update(repr(astuple(example)).encode())
    return digest.hexdigest()[:12]


def _batches(examples: Iterable[Example], size: int, rng: random.Random) -> list[list[Example]]:
    ordered = sorted(examples, key=lambda example: len(example.text) * rng.uniform(0.9, 1.1))
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    rng.shuffle(batches)
    return batches


def _schedule(examples: Sequence[Example], fit: Fit) -> Iterator[list[Example]]:
    """Each step's batch. A block is drawn from all over the data, which may be sorted by label or date."""
    blocks = -(-len(examples) // BLOCK)
    for epoch in range(fit.epochs):
        rng = random.Random(f"{fit.seed} {epoch}")
        for block in range(blocks):
            yield from _batches(epoch_of(examples[block::blocks], fit, rng), fit.batch_size, rng)


def _optimiser(learner: Learner) -> torch.optim.AdamW:
    weights = learner.trainable()
    biases = [weights.pop("biases.weight")]
    body = [weights.pop(name) for name in list(weights) if name.startswith("network.backbone.")]
    groups = [
        {"params": body, "peak": learner.fit.learning_rate},
        {"params": list(weights.values()), "peak": max(HEAD_RATE, learner.fit.learning_rate)},
        {"params": biases, "peak": HEAD_RATE, "weight_decay": BIAS_DECAY},
    ]
    return torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)


def _save(learner: Learner, optimiser: torch.optim.AdamW, step: int, checkpoint: Path) -> None:
    tensors = {}
    for name, weight in learner.trainable().items():
        tensors[name] = weight.data
        tensors |= {f"{name}:{key}": value for key, value in optimiser.state[weight].items()}
    save_file(tensors, checkpoint.with_suffix(".part"), {"step": str(step)})
    checkpoint.with_suffix(".part").replace(checkpoint)


def _resume(learner: Learner, optimiser: torch.optim.AdamW, checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    weights = learner.trainable()
    for entry, tensor in load_file(checkpoint).items():
        name, _, key = entry.partition(":")
        if key:
            optimiser.state[weights[name]][key] = tensor.to(weights[name].device, copy=True)
        else:
            weights[name].data.copy_(tensor)
    with safe_open(checkpoint, "pt") as file:
        return int(file.metadata()["step"])


def fit_encoder(learner: Learner, examples: Sequence[Example], checkpoint: Path) -> None:
    fit, name = learner.fit, learner.encoder.name
    device, bfloat16 = best_device()
    learner.prepare_for(device, bfloat16)
    optimiser = _optimiser(learner)
    steps = sum(1 for _ in _schedule(examples, fit))
    done = _resume(learner, optimiser, checkpoint)
    resumed = f", resuming at step {done}" if done else ""
    print(f"{name}: {len(examples)} posts on {device.type}{resumed}", file=sys.stderr)
    saved, recent = time.monotonic(), 0.0
    pause = 0.5 if sys.stderr.isatty() else 30
    with tqdm(desc=name, total=steps, initial=done, mininterval=pause, maxinterval=60) as progress:
        for step, batch in islice(enumerate(_schedule(examples, fit)), done, None):
            torch.manual_seed(fit.seed * 1_000_003 + step)
            rate = min((step + 1) / (WARM_UP * steps), 1 - step / steps)
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * rate
            with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
                loss = learner.loss(batch)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(learner.trainable().values(), 5.0)
            optimiser.step()
            optimiser.zero_grad()
            recent += (loss.item() - recent) / min(step - done + 1, 50)
            progress.set_postfix(loss=f"{recent:.3f}", refresh=False)
            progress.update()
            if step + 1 == steps or time.monotonic() - saved > SAVE_EVERY:
                _save(learner, optimiser, step + 1, checkpoint)
                saved = time.monotonic()
    learner.eval()
