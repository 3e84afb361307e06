"""What `jurystream bench` compares with. Each runs in a process of its own, so that its memory is its own."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import psutil

from jurystream.evaluation.bench.timing import Timing
from jurystream.model.manifest import Base
from jurystream_engine.engine import Engine

PAPER_BATCH = 50
Unit = TypeVar("Unit")


def _timed(run: Callable[[Sequence[Unit]], object], posts: Sequence[Unit], singles: Sequence[Unit]) -> Timing:
    def seconds(batch: Sequence[Unit]) -> float:
        started = time.perf_counter()
        run(batch)
        return time.perf_counter() - started

    total, latencies = seconds(posts), [seconds([post]) for post in singles]
    return Timing.of(len(posts), total, latencies, [psutil.Process()])


def bare_loop(
    posts: list[tuple[Path, str]], singles: list[tuple[Path, str]], threads: int
) -> tuple[Timing, str]:
    """One pass of our engine and nothing else, on prepared texts, each given with its compiled encoder."""
    engines = {compiled: Engine.load(compiled, threads) for compiled, _ in dict(posts + singles).items()}

    def run(batch: Sequence[tuple[Path, str]]) -> None:
        texts = defaultdict(list)
        for compiled, text in batch:
            texts[compiled].append(text)
        for compiled, alike in texts.items():
            engines[compiled].read(alike)

    return _timed(run, posts, singles), next(iter(engines.values())).runner.name


def pipelines(
    base: Base, posts: list[tuple[str, list[str]]], singles: list[tuple[str, list[str]]], threads: int
) -> Timing:
    """An encoder for each stage, through the transformers pipeline, in fp32 and arrival order.

    Their heads are unfitted, so each post comes with the stages that it is to go through.
    """
    import torch
    import transformers

    from jurystream_engine.network import load_base

    if threads:
        torch.set_num_threads(threads)
    backbone, vocabulary = load_base(base)
    tokenizer = vocabulary.tokenizer
    padded = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token=tokenizer.id_to_token(backbone.config.pad_token_id or 0)
    )
    by_stage = {}
    for stage in sorted({stage for _, stages in posts + singles for stage in stages}):
        model = transformers.AutoModelForSequenceClassification.from_config(backbone.config)
        model.base_model.load_state_dict(backbone.state_dict(), strict=False)
        by_stage[stage] = transformers.pipeline("text-classification", model=model.eval(), tokenizer=padded)
        by_stage[stage]("Warm up.")
    del backbone

    def run(batch: Sequence[tuple[str, list[str]]]) -> None:
        for stage, pipeline in by_stage.items():
            if texts := [text for text, stages in batch if stage in stages]:
                pipeline(texts, batch_size=PAPER_BATCH, truncation=True, max_length=512)

    return _timed(run, posts, singles)
