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
            rows = triton.get_input_tensor_by_name(request, "TEXT").shape()[0]
            outputs = {
                "LOGITS": self.random.normal(size=(rows, self.width)).astype(np.float32),
                "STRENGTH": np.zeros((rows, 1), np.float32),
                "EVIDENCE": np.zeros((rows, 2), np.int32),
            }
            responses.append(triton.InferenceResponse([triton.Tensor(*output) for output in outputs.items()]))
        return responses
