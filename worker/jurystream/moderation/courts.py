"""Which bundle, system and thresholds judge each language."""

from collections.abc import Sequence
from typing import NamedTuple

from jurystream.model.bundle import Actions, Bundle
from jurystream.settings import Settings, SettingsError
from jurystream.systems import DEFAULT, systems_of


class Court(NamedTuple):
    bundle: Bundle
    system: str
    thresholds: dict[str, float]
    actions: Actions

    @property
    def model(self) -> str:
        return f"{self.bundle.manifest.name}/{self.system}@{self.bundle.digest}"


def open_courts(settings: Settings, bundles: Sequence[Bundle]) -> dict[str, Court]:
    """Fails on settings that don't fit the bundles, so commands call it before they start anything."""
    courts: dict[str, Court] = {}
    for bundle in bundles:
        if not (runnable := systems_of(bundle)):
            raise SettingsError(f"the bundle {bundle.path} lacks its votes stages")
        system = next((name for name in settings.system if name in runnable), DEFAULT)
        for lang in bundle.manifest.languages:
            if lang in courts:
                raise SettingsError(f"two bundles are for {lang}: name only one")
            actions = settings.actions_for(lang, bundle.manifest.actions)
            thresholds = dict(bundle.manifest.thresholds)
            if not settings.screen:
                thresholds.pop("screen.clear_below", None)
            elif "screen.clear_below" in thresholds and actions.review < bundle.manifest.actions.review:
                # The gate was fitted to keep what the bundle's threshold flags. A lower one flags more.
                thresholds["screen.clear_below"] *= actions.review / bundle.manifest.actions.review
            courts[lang] = Court(bundle, system, thresholds, actions)
    if unserved := {*settings.review_from, *settings.hold_from} - {*courts, "de", "en", "es", "*"}:
        raise SettingsError(f"a threshold is set for {min(unserved)}, but no bundle is for that language")
    if unused := set(settings.system) - {court.system for court in courts.values()} - {DEFAULT}:
        offer = "; ".join(f"{b.manifest.name} runs {', '.join(systems_of(b))}" for b in bundles)
        raise SettingsError(f"no bundle is left to run the system {min(unused)}: {offer}")
    return courts
