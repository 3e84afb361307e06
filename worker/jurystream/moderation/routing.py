"""Which bundles, system and thresholds judge each language."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Actions
from jurystream.schemes import SCHEMES
from jurystream.settings.judging import JudgingSettings
from jurystream.settings.kinds import SettingsError
from jurystream.systems import DEFAULT, systems_of

USUAL_LANGUAGES = ("de", "en", "es")


@dataclass(frozen=True)
class Model:
    """A bundle as it is run."""

    bundle: Bundle
    system: str
    clear_below: float  # the screen's gate

    @cached_property
    def name(self) -> str:
        return f"{self.bundle.manifest.name}/{self.system}@{self.bundle.digest}"

    @cached_property
    def short_name(self) -> str:
        return f"{self.bundle.manifest.name}@{self.bundle.digest}"


class Route(NamedTuple):
    deciding: Model  # gives the score, action, kinds and evidence
    labelling: Model  # gives the labels and the distribution. It may be the same
    actions: Actions


def gate_for(bundle: Bundle, review: float) -> float:
    """The gate was fitted to keep what the bundle's threshold flags. A lower threshold flags more."""
    usual = bundle.manifest.actions.review
    return bundle.manifest.gates.clear_below * (review / usual if review < usual else 1)


def plan_routes(settings: JudgingSettings, bundles: Sequence[Bundle]) -> dict[str, Route]:
    """Fails on settings that don't fit the bundles, so commands call it before they start anything."""
    deciding = _by_language([bundle for bundle in bundles if SCHEMES[bundle.manifest.scheme].decides])
    research = _by_language([bundle for bundle in bundles if not SCHEMES[bundle.manifest.scheme].decides])

    def model(bundle: Bundle, review: float) -> Model:
        system = next((name for name in settings.system if name in systems_of(bundle)), DEFAULT)
        return Model(bundle, system, gate_for(bundle, review) if settings.screen else 0)

    routes = {}
    for lang, bundle in (research | deciding).items():
        actions = settings.actions_for(lang, bundle.manifest.actions)
        decides, labels = model(bundle, actions.review), research.get(lang, bundle)
        routes[lang] = Route(decides, decides if labels is bundle else model(labels, 1), actions)
    if unserved := {*settings.review_from, *settings.hold_from} - {*routes, *USUAL_LANGUAGES, "*"}:
        raise SettingsError(f"a threshold is set for {min(unserved)}, but no bundle is for that language")
    if unused := set(settings.system) - {route.labelling.system for route in routes.values()} - {DEFAULT}:
        offer = "; ".join(f"{b.manifest.name} runs {', '.join(systems_of(b))}" for b in bundles)
        raise SettingsError(f"no bundle is left to run the system {min(unused)}: {offer}")
    return routes


def _by_language(bundles: Sequence[Bundle]) -> dict[str, Bundle]:
    found: dict[str, Bundle] = {}
    for bundle in bundles:
        for lang in bundle.manifest.languages:
            if (other := found.setdefault(lang, bundle)) is not bundle:
                raise SettingsError(
                    f"two bundles of one kind are for {lang}, {other.manifest.name} and "
                    f"{bundle.manifest.name}: name only one"
                )
    return found
