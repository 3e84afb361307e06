"""Systems: short async functions from a batch of posts to answers. They know nothing of Kafka or gRPC."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from jurystream.errors import describe
from jurystream.messages import SOURCES
from jurystream.model.bundle import MANIFEST, Bundle, BundleError
from jurystream.model.manifest import Manifest
from jurystream.schemes import SCHEMES
from jurystream.schemes.exist.labels import COHORTS
from jurystream.schemes.scheme import VOTES, Answer, Parameters, Scheme
from jurystream.systems import ficode, jury, uned
from jurystream.systems.stages import Case, Stages


class System(NamedTuple):
    run: Callable[[Sequence[Case], Stages], Awaitable[list[Answer]]]
    stages: Sequence[str] = ()  # those that it needs beside the scheme's own
    parameters: type[Parameters] | None = None  # None: the scheme's


DEFAULT = "jury"
SYSTEMS = {
    "jury": System(jury.jury),
    "ficode": System(ficode.ficode, ["m1", "m2", "m3", "m4", "m5", "m6"], ficode.Thresholds),
    "uned-1": System(uned.uned_1, ["sexist", "intention_or_no", "categories_or_no"], uned.OneModel),
    "uned-2": System(uned.uned_2, ["clear_no", "clear_yes", "rest"], uned.Gated),
    "uned-3": System(uned.uned_3, ["extremes", *COHORTS], uned.Gated),
}


def own_names(scheme: Scheme, names: Iterable[str]) -> set[str]:
    """What these stages are called, over all sources."""
    return {scheme.own_name(name, source) for name in names for source in SOURCES}


def needed_stages(scheme: Scheme) -> set[str]:
    """Those that give the score and the expected shares."""
    return own_names(scheme, [VOTES, *scheme.details])


def systems_of(bundle: Bundle) -> list[str]:
    """The systems for which a bundle has all the stages."""
    scheme = SCHEMES[bundle.manifest.scheme]

    def has(stage: str) -> bool:
        names = own_names(scheme, [stage]) & scheme.tasks.keys()
        return bool(names) and names <= bundle.stages.keys()

    return [name for name, system in SYSTEMS.items() if all(map(has, system.stages))]


def open_bundle(name: str | Path) -> Bundle:
    """A shipped bundle by name, or any by its folder. One that could not judge a post does not open."""
    bundle = Bundle.read(name)
    if fault := _stage_fault(bundle) or _parameter_fault(bundle.manifest):
        raise BundleError(f"{bundle.path / MANIFEST}: {fault}")
    return bundle


def _stage_fault(bundle: Bundle) -> str | None:
    if not (scheme := SCHEMES.get(bundle.manifest.scheme)):
        return f"the scheme must be one of {', '.join(SCHEMES)}"
    if missing := needed_stages(scheme) - bundle.stages.keys():
        return f"it lacks the stage {min(missing)}"
    for name, stage in bundle.stages.items():
        task = scheme.task_of(name)
        if not task or (task.labels, task.multi_label) != (stage.labels, stage.multi_label):
            return f"the scheme {scheme.name} has no stage {name} with the labels {', '.join(stage.labels)}"
    return None


def _parameter_fault(manifest: Manifest) -> str | None:
    scheme = SCHEMES[manifest.scheme]
    declared = {
        section: system.parameters or scheme.parameters
        for name, system in SYSTEMS.items()
        for section in own_names(scheme, [name])
    }
    for section, values in manifest.parameters.items():
        if section not in declared:
            return f"parameters.{section} belongs to no system"
        try:
            declared[section].model_validate(values)
        except ValidationError as error:
            return f"parameters.{section}: {describe(error)}"
    return None
