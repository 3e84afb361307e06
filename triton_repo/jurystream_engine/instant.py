"""A Triton model that answers at once, with made-up logits. It exists to measure what a worker costs."""

import json
from typing import Any

import numpy as np
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.width = int(json.loads(args["model_config"])["output"][0]["dims"][0])
        self.random = np.random.default_rng(0)

    def execute(self, requests: list[Any]) -> list[Any]:
        responses = []
        for request in requests:
            texts = triton.get_input_tensor_by_name(request, "TEXT").as_numpy()[:, 0]
            rows = sum(text.count(b"\n") + 1 for text in texts)
            outputs = {
                "LOGITS": self.random.normal(size=(rows, self.width)).astype(np.float32),
                "WEIGHTS": np.zeros((rows, 1), np.float32),
            }
            responses.append(triton.InferenceResponse([triton.Tensor(*output) for output in outputs.items()]))
        return responses
