"""Triton's entry point for pictures. It holds no network itself: see recogniser.py."""

import json
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from jurystream_engine.pictures.recogniser import Recogniser


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        given = json.loads(args["model_config"])["parameters"]
        self.recogniser = Recogniser(int(given["threads"]["string_value"]), given["python"]["string_value"])

    def execute(self, requests: list[Any]) -> list[Any]:
        return list(map(self._answer, requests))

    def finalize(self) -> None:
        self.recogniser.close()

    def _answer(self, request: Any) -> Any:
        if request.is_cancelled():
            return triton.InferenceResponse(error=triton.TritonError("cancelled"))
        picture = triton.get_input_tensor_by_name(request, "PICTURE").as_numpy()[0, 0]
        sight = self.recogniser.submit(picture).result()
        return triton.InferenceResponse([triton.Tensor("SIGHT", np.array([[sight.encode()]], object))])
