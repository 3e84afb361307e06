"""The ways to run a compiled network. The CPU's needs no torch, which spares each Triton model its memory."""

import mmap
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from jurystream.model.manifest import Encoder
from jurystream_engine.gpu import Device, uses_gpu
from jurystream_engine.shapes import filled, in_few_shapes
from jurystream_engine.vocabulary import EMBEDDINGS
from jurystream_engine.windows import Batch, Window

FUSED = {"Gelu": 0, "ScaledDotProductAttention": 1}  # by operation: the input that comes from such a product


class Runner(Protocol):
    name: str

    def batches(self, windows: Sequence[Window]) -> Iterator[list[Window]]: ...

    def __call__(self, batch: Batch) -> tuple[np.ndarray, ...]: ...


def import_openvino() -> ModuleType:
    """OpenVINO reports its use to its maker on import, unless its telemetry package is missing."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def unfuse(network: Any) -> None:
    """Keep GELU and the keys' scale out of the matrix products before them. No output changes.

    In fp32, a product with a fused step gets kernels that copy its weights for each of several layouts.
    """
    maximum = import_openvino().opset13.maximum
    for node in network.get_ops():
        if (port := FUSED.get(node.get_type_name())) is not None:
            value = node.input_value(port)
            node.input(port).replace_source_output(maximum(value, value).output(0))


class CpuRunner:
    def __init__(self, compiled: Path, precision: str, threads: int) -> None:
        self.name = f"OpenVINO {precision}"
        config = {
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the cores are shared with other models
        }
        openvino = import_openvino()
        with (compiled / "network.bin").open("rb") as file:
            self.weights = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        core, weights = openvino.Core(), openvino.Tensor(np.frombuffer(self.weights, np.uint8), True)
        network = core.read_model((compiled / "network.xml").read_bytes(), weights)
        if precision == "f32":
            unfuse(network)
        model = core.compile_model(network, "CPU", config)
        self.passes, self.threads = 0, model.get_property("INFERENCE_NUM_THREADS")
        self.request = model.create_infer_request()
        # Most of a multilingual model is this table. Mapped, only the rows of tokens that occur take memory.
        self.embeddings = np.load(compiled / EMBEDDINGS, mmap_mode="r")
        self.embeddings.base.madvise(mmap.MADV_RANDOM)

    def batches(self, windows: Sequence[Window]) -> Iterator[list[Window]]:
        return in_few_shapes(windows, self.threads)

    def __call__(self, batch: Batch) -> tuple[np.ndarray, ...]:
        batch = filled(batch)
        embedded = np.asarray(self.embeddings[batch.input_ids], np.float32)
        outputs = self.request.infer([embedded, *batch[1:]], share_inputs=True).to_tuple()
        self.passes += 1
        if self.passes.bit_count() == 1:  # in its first passes, OpenVINO makes its own copy of the weights
            self.weights.madvise(mmap.MADV_DONTNEED)
        return outputs


def candidates(
    compiled: Path, encoder: Encoder, threads: int, device: Device
) -> Iterator[Callable[[], Runner]]:
    """What this machine can run, fastest first."""
    if uses_gpu(device):
        from jurystream_engine.torch_runners import GraphRunner, TorchRunner

        yield lambda: GraphRunner(TorchRunner.load(compiled, encoder, "cuda", half=True), encoder.window)
        yield partial(TorchRunner.load, compiled, encoder, "cuda", half=True)
        yield partial(TorchRunner.load, compiled, encoder, "cuda", half=False)
        return
    if "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        yield partial(CpuRunner, compiled, "bf16", threads)
    yield partial(CpuRunner, compiled, "f32", threads)
