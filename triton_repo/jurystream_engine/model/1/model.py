"""Triton's entry point: one engine behind the Python backend."""

import json
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from jurystream.model.readout import passages_in
from jurystream_engine.engine import Engine


def _failure(cause: str) -> Any:
    return triton.InferenceResponse(error=triton.TritonError(cause))


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        given = {
            key: value["string_value"]
            for key, value in json.loads(args["model_config"])["parameters"].items()
        }
        self.engine = Engine.load(Path(given["compiled"]), int(given["threads"]), given["device"])
        triton.Logger.log_info(f"{args['model_name']} runs as {self.engine.runner.name}")

    def execute(self, requests: list[Any]) -> list[Any]:
        """Triton hands over requests that were given up while they queued. Under overload, most are."""
        wanted = [len(requests) == 1 or not request.is_cancelled() for request in requests]  # asking costs
        answers = iter(self._isolated(list(compress(requests, wanted))) if any(wanted) else [])
        return [next(answers) if still else _failure("cancelled") for still in wanted]

    def _isolated(self, requests: list[Any]) -> list[Any]:
        try:
            return self._answer(requests)
        except Exception as error:
            if len(requests) > 1:  # one bad request must not fail those batched with it
                return [self._isolated([request])[0] for request in requests]
            # The type alone: an exception's message may quote the post.
            return [_failure(f"raised {type(error).__name__}")]

    def _answer(self, requests: list[Any]) -> list[Any]:
        columns = [triton.get_input_tensor_by_name(request, "TEXT").as_numpy()[:, 0] for request in requests]
        texts = [[text.decode() for text in column] for column in columns]
        readout = self.engine.read([text for own in texts for text in own])
        ends = np.cumsum([sum(map(passages_in, own)) for own in texts])[:-1]
        outputs = {name.upper(): np.split(values, ends) for name, values in readout._asdict().items()}
        return [
            triton.InferenceResponse([triton.Tensor(name, parts[index]) for name, parts in outputs.items()])
            for index in range(len(requests))
        ]
