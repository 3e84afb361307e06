"""Which bundles, system and thresholds judge each language."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SEXISM
from jurystream.moderation.policy import Limits, Policy
from jurystream.moderation.reading import questions_of
from jurystream.schemes import SCHEMES
from jurystream.settings.judging import USUALLY, JudgingSettings
from jurystream.settings.kinds import SettingsError
from jurystream.systems import DEFAULT, systems_of

USUAL_LANGUAGES = ("de", "en", "es")


@dataclass(frozen=True)
class Model:
    """A bundle as it is run."""

    bundle: Bundle
    system: str

    @cached_property
    def name(self) -> str:
        return f"{self.bundle.manifest.name}/{self.system}@{self.bundle.digest}"

    @cached_property
    def short_name(self) -> str:
        return f"{self.bundle.manifest.name}@{self.bundle.digest}"


class Route(NamedTuple):
    deciding: Model  # gives the score, action, kinds and evidence
    labelling: Model  # gives the labels and the distribution. It may be the same
    policy: Policy


def plan_routes(settings: JudgingSettings, bundles: Sequence[Bundle]) -> dict[str, Route]:
    """Fails on settings that don't fit the bundles, so commands call it before they start anything."""
    deciding = _by_language([bundle for bundle in bundles if SCHEMES[bundle.manifest.scheme].decides])
    research = _by_language([bundle for bundle in bundles if not SCHEMES[bundle.manifest.scheme].decides])

    @cache
    def model(bundle: Bundle) -> Model:
        system = next((name for name in settings.system if name in systems_of(bundle)), DEFAULT)
        return Model(bundle, system)

    @cache  # languages that share a policy are read in one call
    def policy(bundle: Bundle, limits: tuple[tuple[str, tuple[float, float]], ...]) -> Policy:
        by_question = {name: Limits(*each) for name, each in limits}
        return Policy(bundle.manifest, by_question, settings.screen, _referee_from(settings, bundle))

    routes = {}
    for lang, bundle in (research | deciding).items():
        limits = tuple((name, _limits(settings, bundle, lang, name)) for name in _acted_on(settings, bundle))
        routes[lang] = Route(model(bundle), model(research.get(lang, bundle)), policy(bundle, limits))
    known = {*routes, *USUAL_LANGUAGES, "*", *(name for r in routes.values() for name in r.policy.limits)}
    if unknown := {*settings.review_from, *settings.hold_from} - known:
        raise SettingsError(
            f"a threshold is set for {min(unknown)}, but no bundle is for that language, "
            "and ACT_ON has no such question"
        )
    if SEXISM not in settings.act_on and "*" in {*settings.review_from, *settings.hold_from}:
        raise SettingsError(
            "a plain threshold is for sexism, which is not in ACT_ON: "
            f"name its question, as in {settings.act_on[0]}=0.7"
        )
    if unused := set(settings.system) - {route.labelling.system for route in routes.values()} - {DEFAULT}:
        offer = "; ".join(f"{b.manifest.name} runs {', '.join(systems_of(b))}" for b in bundles)
        raise SettingsError(f"no bundle is left to run the system {min(unused)}: {offer}")
    return routes


def _acted_on(settings: JudgingSettings, bundle: Bundle) -> list[str]:
    """A bundle may lack a question of the default, since a research bundle knows only sexism."""
    has, usual = questions_of(bundle), set(settings.act_on) == set(USUALLY)
    wanted = [name for name in dict.fromkeys(settings.act_on) if name in has or not usual]
    if lacking := [name for name in wanted if name not in has]:
        raise SettingsError(
            f"act_on names {lacking[0]}, but {bundle.manifest.name} has only {', '.join(has)}"
        )
    return wanted


def _limits(settings: JudgingSettings, bundle: Bundle, lang: str, question: str) -> tuple[float, float]:
    """A plain number, or one for a language, is for sexism."""
    keys, usual = (
        [lang, SEXISM, "*"] if question == SEXISM else [question],
        bundle.manifest.actions.of(question),
    )
    review, hold = (
        next((given[key] for key in keys if key in given), own)
        for given, own in ((settings.review_from, usual.review), (settings.hold_from, usual.hold))
    )
    if review > hold:
        raise SettingsError(f"for {keys[0]}, review_from ({review}) is above hold_from ({hold})")
    return review, hold


def _referee_from(settings: JudgingSettings, bundle: Bundle) -> float | None:
    if not settings.referee_url:
        return None
    return bundle.manifest.actions.referee_from if settings.referee_from is None else settings.referee_from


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
