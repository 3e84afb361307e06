"""Manifests of earlier formats, in today's. The weights' files have not changed."""

from typing import Any

from pydantic import Field

from jurystream.model.manifest import SEXISM, Strict

SCREEN = "screen"  # the stage of an encoder that stood in for the others on harmless posts


class Format1(Strict):
    format_version: int = 1
    text_version: int = 1
    name: str
    scheme: str
    languages: list[str]
    encoders: list[dict[str, Any]]
    actions: dict[str, float] = Field(default_factory=dict)
    thresholds: dict[str, float] = Field(default_factory=dict)
    data: list[str]
    terms: str
    validation: dict[str, float] = Field(default_factory=dict)


def migrated(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["format_version"] == 1:
        fields = _from_format_1(fields)
    return fields if fields.get("format_version") == 3 else _from_format_2(fields)


def _from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """A bundle loses its screen. The encoders that it stood in for answer every post."""
    new: dict[str, Any] = fields | {"format_version": 3, "encoders": []}
    threats, excuse = False, dict[str, float]()
    for encoder in fields["encoders"]:
        stages, pooling = [stage["name"] for stage in encoder["stages"]], encoder.get("pooling", {})
        threats |= "kinds" in stages
        if SCREEN not in stages:
            new["encoders"].append(encoder | {"pooling": pooling_from_format_2(pooling)})
            excuse |= {key: x for key, x in pooling.get("second_look", {}).items() if key == "excuse"}
    new["gates"] = {key: x for key, x in fields.get("gates", {}).items() if key != "clear_below"}
    new["calibration"] = {key: x for key, x in fields.get("calibration", {}).items() if SCREEN not in key}
    return new | {"actions": actions_from_format_2(fields.get("actions", {}), threats) | excuse}


def pooling_from_format_2(pooling: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in pooling.items() if key not in ("second_look", "neighbour")}


def actions_from_format_2(actions: dict[str, Any], threats: bool) -> dict[str, Any]:
    """Threats had three thresholds. The lowest flagged a post, and `threat` held it."""
    rest = dict(actions)
    questions = {SEXISM: {key: rest.pop(key) for key in ("review", "hold") if key in rest}}
    hold = rest.pop("threat", 0.5)
    review = min(rest.pop("possible_threat", 1), rest.pop("likely_threat", 0.5), hold)
    return rest | {"questions": questions | ({"threat": {"review": review, "hold": hold}} if threats else {})}


def _from_format_1(fields: Any) -> dict[str, Any]:
    """Sort the one dict of thresholds into sections. What format 1 fixed in code are format 2's defaults."""
    old = Format1.model_validate(fields)
    provenance: dict[str, Any] = old.model_dump(include={"data", "terms", "validation"}) | {"choices": []}
    new = old.model_dump(include={"text_version", "name", "scheme", "languages", "encoders", "actions"})
    new |= {"calibration": {}, "gates": {}, "parameters": {}, "provenance": provenance}
    for key, value in old.thresholds.items():
        owner, _, name = key.partition(".")
        if not name:
            provenance["choices"].append(key)
        elif owner == SCREEN:
            continue
        elif name in ("scale", "shift") and owner != "jury":
            new["calibration"].setdefault(owner, {})[name] = value
        else:
            plain = name.removeprefix("meme_")
            new["parameters"].setdefault(name.removesuffix(plain) + owner, {})[plain] = value
    return new
