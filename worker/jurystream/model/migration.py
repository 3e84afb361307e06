"""Manifests of earlier formats, in today's. The weights' files have not changed."""

from typing import Any

from pydantic import Field

from jurystream.model.manifest import Strict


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


def from_format_1(fields: Any) -> dict[str, Any]:
    """Sort the one dict of thresholds into sections. What format 1 fixed in code are today's defaults."""
    old = Format1.model_validate(fields)
    provenance: dict[str, Any] = old.model_dump(include={"data", "terms", "validation"}) | {"choices": []}
    new = old.model_dump(include={"text_version", "name", "scheme", "languages", "encoders", "actions"})
    new |= {"calibration": {}, "gates": {}, "parameters": {}, "provenance": provenance}
    for key, value in old.thresholds.items():
        owner, _, name = key.partition(".")
        if not name:
            provenance["choices"].append(key)
        elif key == "screen.clear_below":
            new["gates"][name] = value
        elif name in ("scale", "shift") and owner != "jury":
            new["calibration"].setdefault(owner, {})[name] = value
        else:
            plain = name.removeprefix("meme_")
            new["parameters"].setdefault(name.removesuffix(plain) + owner, {})[plain] = value
    return new
