"""Triton's entry point: one engine behind the Python backend."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from jurystream_engine.engine import Engine


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        given = {
            key: value["string_value"]
            for key, value in json.loads(args["model_config"])["parameters"].items()
        }
        self.engine = Engine.load(Path(given["compiled"]), int(given["threads"]))
        triton.Logger.log_info(f"{args['model_name']} runs as {self.engine.runner.name}")

    def execute(self, requests: list[Any]) -> list[Any]:
        try:
            return self._answer(requests)
        except Exception as error:
            if len(requests) > 1:  # one bad request must not fail those batched with it
                return [self.execute([request])[0] for request in requests]
            # The type alone: an exception's message may quote the post.
            return [triton.InferenceResponse(error=triton.TritonError(f"raised {type(error).__name__}"))]

    def _answer(self, requests: list[Any]) -> list[Any]:
        columns = [triton.get_input_tensor_by_name(request, "TEXT").as_numpy()[:, 0] for request in requests]
        heard = self.engine.read([text.decode() for column in columns for text in column])
        ends = np.cumsum([len(column) for column in columns])[:-1]
        outputs = {name.upper(): np.split(values, ends) for name, values in heard._asdict().items()}
        return [
            triton.InferenceResponse([triton.Tensor(name, parts[index]) for name, parts in outputs.items()])
            for index in range(len(requests))
        ]
