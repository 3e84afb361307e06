"""Running the network in torch: on CUDA, and as the fp32 reference."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from jurystream.model.manifest import Encoder
from jurystream_engine.network import Network, load_merged
from jurystream_engine.windows import Batch, Window, by_length

Shape = tuple[int, int]
ROWS = (4, 16, 64)
TOKEN_STEP = 32


class TorchRunner:
    def __init__(self, network: Network, device: str = "cpu", half: bool = False) -> None:
        half_type, half_name = (torch.bfloat16, "bf16") if device == "cpu" else (torch.float16, "fp16")
        self.name = f"torch {device} {half_name if half else 'fp32'}"
        self.budget, self.waste = (1024, 24) if device == "cpu" else (8192, 2048)
        self.device = device
        if half:  # before the upload, which would need twice the memory. Pooling and heads stay in fp32
            network.backbone.to(half_type)  # type: ignore[arg-type]
        self.network = network.to(device)

    @classmethod
    def load(cls, compiled: Path, encoder: Encoder, device: str, half: bool) -> Self:
        return cls(load_merged(encoder, compiled), device, half)

    def batches(self, windows: Sequence[Window]) -> Iterator[list[Window]]:
        return by_length(windows, self.budget, self.waste)

    @torch.inference_mode()
    def __call__(self, batch: Batch) -> tuple[np.ndarray, ...]:
        outputs = self.network(*(torch.from_numpy(array).to(self.device) for array in batch))
        return tuple(output.cpu().numpy() for output in outputs)


class GraphRunner:
    """Pads each batch to one of a few shapes, and replays the CUDA graph recorded for that shape."""

    def __init__(self, eager: TorchRunner, window: int) -> None:
        self.name = f"{eager.name} with CUDA graphs"
        self.eager = eager
        self.pool: object = None
        lengths = range(TOKEN_STEP, window + TOKEN_STEP, TOKEN_STEP)
        self.graphs = {(rows, tokens): self._bucket((rows, tokens)) for rows in ROWS for tokens in lengths}

    @torch.inference_mode()
    def _bucket(self, shape: Shape) -> tuple[list[Tensor], Callable[[], tuple[Tensor, ...]]]:
        ids = torch.zeros(shape, dtype=torch.int64, device=self.eager.device)
        inputs = [ids, torch.zeros_like(ids), torch.zeros(*shape, shape[1], device=ids.device)]
        inputs[1][:, 0] = 1  # recorded with padding, so that the mask is part of the graph
        return inputs, self.record(inputs)

    def record(self, inputs: list[Tensor]) -> Callable[[], tuple[Tensor, ...]]:
        self.eager.network(*inputs)
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.pool):  # type: ignore[arg-type]
            outputs = self.eager.network(*inputs)
        self.pool = graph.pool()

        def replay() -> tuple[Tensor, ...]:
            graph.replay()
            return outputs

        return replay

    def batches(self, windows: Sequence[Window]) -> Iterator[list[Window]]:
        return self.eager.batches(windows)

    def __call__(self, batch: Batch) -> tuple[np.ndarray, ...]:
        starts = range(0, len(batch.input_ids), ROWS[-1])
        parts = [self._replay(Batch(*(array[at : at + ROWS[-1]] for array in batch))) for at in starts]
        return tuple(np.concatenate(outputs) for outputs in zip(*parts, strict=True))

    @torch.inference_mode()
    def _replay(self, batch: Batch) -> list[np.ndarray]:
        rows, tokens = batch.input_ids.shape
        inputs, replay = self.graphs[min(s for s in self.graphs if s[0] >= rows and s[1] >= tokens)]
        for static, array in zip(inputs, batch, strict=True):
            static.zero_()
            static[tuple(map(slice, array.shape))].copy_(torch.from_numpy(array))
        inputs[1][:, 0] = 1
        return [output[:rows].cpu().numpy() for output in replay()]
