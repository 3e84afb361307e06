"""Recipes that were written for an earlier release, in today's terms. Each change is said on stderr."""

import sys
from typing import Any

from jurystream.model.manifest import SEXISM
from jurystream.model.migration import SCREEN, actions_from_format_2, pooling_from_format_2
from jurystream.schemes.binary import KINDS
from jurystream.schemes.scheme import UNSETTLED

TEMPLATES = ("harmless", "demeaning", "crops")
NOW_THE_READER = [("open", "small"), ("open", "screen")]  # encoders that a recipe could start from


def migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """`fields` has each encoder's shared keys merged in."""
    encoders = {name: _encoder(name, fit) for name, fit in fields["encoders"].items()}
    for name in [name for name, fit in encoders.items() if SCREEN in fit.get("stages", {})]:
        _say(f"{name}: left out, since a bundle has no screen: list a small encoder first, as its reader")
        del encoders[name]
    new = fields | {"encoders": encoders}
    if len(encoders) < len(fields["encoders"]) and not any(fit.get("pupil") for fit in encoders.values()):
        new.pop("unlabelled", None)  # they were for the screen
    if goals := fields.get("goals"):
        new["goals"] = {key: x for key, x in goals.items() if key != "screen_keeps"}
    if "actions" in fields and "questions" not in fields["actions"]:
        threats = any(KINDS in fit.get("stages", {}) for fit in encoders.values())
        new["actions"] = actions_from_format_2(fields["actions"], threats)
    if isinstance(most := fields.get("goals", {}).get("ordinary_flagged"), int | float):
        new["goals"] = new["goals"] | {"ordinary_flagged": {SEXISM: most} if most else {}}
    return new


def _encoder(name: str, fit: dict[str, Any]) -> dict[str, Any]:
    if asked := [key for key in TEMPLATES if fit.get(key)]:
        _say(f"{name}: {', '.join(asked)}: no effect, since no sentences are added")
    new = {key: value for key, value in fit.items() if key not in TEMPLATES}
    for section in (key for key in ("start", "before") if fit.get(key)):
        new[section] = dict(fit[section])
        if new[section].pop("average", False):
            _say(f"{name}: {section}.average: no effect, since only folds are averaged")
    if "pooling" in fit:
        new["pooling"] = pooling_from_format_2(fit["pooling"])
    stages = fit.get("stages", {})
    if rivals := [
        stage for stage in stages if stage.endswith(UNSETTLED) and stage.removesuffix(UNSETTLED) in stages
    ]:
        _say(f"{name}: {', '.join(rivals)}: left out. To use one, leave out the stage of its plain name")
        new["stages"] = {stage: weight for stage, weight in stages.items() if stage not in rivals}
    return new


def _say(note: str) -> None:
    print(note, file=sys.stderr)
