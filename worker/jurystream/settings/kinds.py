"""What all groups of settings share: their base, their error, and the kinds of value."""

import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_settings import NoDecode

from jurystream.errors import JurystreamError
from jurystream.model.manifest import Share


class SettingsError(JurystreamError):
    pass


def as_list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else [x.strip() for x in value.split(",") if x.strip()]


def _by_language(value: Any) -> Any:
    """`de=0.5,en=0.6`, or one number for every language."""
    if isinstance(value, int | float):
        return {"*": value}
    if not isinstance(value, str):
        return value
    if value.startswith("{"):
        return json.loads(value)
    pairs = (part.rpartition("=") for part in as_list(value))
    return {lang.strip().lower() or "*": number for lang, _, number in pairs}


ByLanguage = Annotated[dict[str, Share], NoDecode, BeforeValidator(_by_language)]
Topic = Annotated[str, Field(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]
Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]
Port = Annotated[int, Field(ge=0, le=65535)]
HOST_AND_PORT = r"[^\s,/@]+:\d{1,5}"


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
