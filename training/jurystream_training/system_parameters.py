"""Fit each system's parameters on the validation part, by running the very function that serves."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jurystream.model.manifest import Manifest
from jurystream.schemes.scheme import Dial
from jurystream.systems import SYSTEMS
from jurystream_training.held_out import HeldOut, but

ROUNDS = 2
SMOOTHING = np.array([1, 2, 3, 2, 1])


def tune(held: HeldOut, system: str, manifest: Manifest) -> Manifest:
    scheme = held.scheme
    declared, section = SYSTEMS[system].parameters or scheme.parameters, scheme.own_name(system, held.source)
    fixed = {}
    if declared is scheme.parameters:
        fixed = scheme.fit_parameters(
            held.items, held.run(lambda cases, stages: stages.panels(cases), manifest)
        )

    def with_values(values: Mapping[str, Any]) -> Manifest:
        return but(
            manifest, parameters=manifest.parameters | {section: declared(**fixed, **values).model_dump()}
        )

    def measure(values: Mapping[str, Any]) -> float:
        return sum(scheme.merit(held.task_scores(with_values(values), system)).values())

    fields = declared.model_fields.items()
    dials = {name: dial for name, field in fields for dial in field.metadata if isinstance(dial, Dial)}
    return with_values(climb(dials, declared().model_dump(include=set(dials)), measure))


def climb(
    dials: Mapping[str, Dial], starts: Mapping[str, Any], measure: Callable[[Mapping[str, Any]], float]
) -> dict[str, Any]:
    """One dial at a time. Of equal steps, the one nearest to the start wins."""
    values = dict(starts)
    for _ in range(ROUNDS):
        for name, dial in dials.items():
            scores = smoothed(np.array([measure(values | {name: step}) for step in dial.steps]))
            ties = [
                step for step, score in zip(dial.steps, scores, strict=True) if score > max(scores) - 1e-9
            ]
            values[name] = ties[int(np.abs(np.array(ties, float) - starts[name]).argmin())]
    return values


def smoothed(scores: np.ndarray) -> np.ndarray:
    """A lone peak on few posts is luck."""
    if len(scores) <= len(SMOOTHING):
        return scores
    return np.convolve(np.pad(scores, 2, "edge"), SMOOTHING / SMOOTHING.sum(), "valid")
