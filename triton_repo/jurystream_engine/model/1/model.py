"""Triton's entry point: one engine behind the Python backend."""

import json
import time
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from jurystream.model.readout import passages_in
from jurystream_engine.engine import Engine
from jurystream_engine.precedence import Precedence

LIVE_FOR = 60  # seconds after a live request in which more are expected. A running API keeps sending probes


def _failure(cause: str) -> Any:
    return triton.InferenceResponse(error=triton.TritonError(cause))


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        given = {
            key: value["string_value"]
            for key, value in json.loads(args["model_config"])["parameters"].items()
        }
        self.engine = Engine.load(Path(given["compiled"]), int(given["threads"]), given["device"])
        self.live_until, self.precedence = 0.0, Precedence(Path(args["model_repository"]).parent)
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
        if any(json.loads(request.parameters() or "{}").get("live") for request in requests):
            self.live_until = time.monotonic() + LIVE_FOR
            with self.precedence.live():
                return self._read(requests)
        if time.monotonic() < self.live_until:
            self.precedence.give_way()
        return self._read(requests)

    def _read(self, requests: list[Any]) -> list[Any]:
        started = time.monotonic()
        columns = [triton.get_input_tensor_by_name(request, "TEXT").as_numpy()[:, 0] for request in requests]
        texts = [[text.decode() for text in column] for column in columns]
        readout = self.engine.read([text for own in texts for text in own])
        ends = np.cumsum([sum(map(passages_in, own)) for own in texts])[:-1]
        outputs = {name.upper(): np.split(values, ends) for name, values in readout._asdict().items()}
        seconds = time.monotonic() - started if started < self.live_until else 0
        outputs["SECONDS"] = [np.full((len(column), 1), seconds, np.float32) for column in columns]
        return [
            triton.InferenceResponse([triton.Tensor(name, parts[index]) for name, parts in outputs.items()])
            for index in range(len(requests))
        ]
