"""Bundles: what training writes and serving reads. A manifest beside safetensors files."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from jurystream.errors import JurystreamError, describe
from jurystream.model.text import TEXT_VERSION

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parents[1] / "bundles"

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,47}$")]
Share = Annotated[float, Field(ge=0, le=1)]
Scheme = Literal["germs", "exist", "binary"]


class BundleError(JurystreamError):
    pass


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Base(Strict):
    """A pretrained encoder: a name on the Hugging Face Hub, or a folder."""

    model: str
    revision: str | None = None
    architecture: str | None = Field(None, description="The model_type, for a config that lacks one.")
    layers: int | None = Field(None, ge=1, description="Keep only this many layers, from the bottom.")


class Stage(Strict):
    name: Name
    labels: list[str]
    multi_label: bool = False
    annotators: dict[str, Share] = Field(
        default_factory=dict, description="Those with a head of their own, and their share of all votes."
    )

    @property
    def width(self) -> int:
        """Logits for one post: the shared head's, then each annotator's."""
        return len(self.labels) * (1 + len(self.annotators))


class Encoder(Strict):
    name: Name
    base: Base
    window: int = Field(ge=16, description="Tokens in one pass. A longer post takes several.")
    stages: list[Stage]
    sha256: str = ""

    @property
    def weights(self) -> str:
        return f"{self.name}.safetensors"

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def split(self, logits: np.ndarray) -> dict[str, np.ndarray]:
        """Each stage's columns of this encoder's logits."""
        parts = np.split(logits, np.cumsum([stage.width for stage in self.stages])[:-1], axis=-1)
        return {stage.name: part for stage, part in zip(self.stages, parts, strict=True)}


class Actions(Strict):
    """The scores from which a post goes to review, and from which it is held."""

    review: Share = 0.4
    hold: Share = 0.8

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.review > self.hold:
            raise ValueError("review must not be above hold")
        return self


class Versions(BaseModel):
    format_version: int = FORMAT_VERSION
    text_version: int = TEXT_VERSION


class Manifest(Versions, Strict):
    name: Name
    scheme: Scheme
    languages: list[str] = Field(min_length=1)
    encoders: list[Encoder] = Field(min_length=1)
    actions: Actions = Actions()
    thresholds: dict[str, float] = Field(default_factory=dict)
    data: list[str]
    terms: str
    validation: dict[str, float] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, name: str | Path) -> Self:
        """A shipped bundle by name, or any bundle by its folder."""
        path = SHIPPED / name if name in shipped() else Path(name)
        file = path / "manifest.json"
        if not file.is_file():
            raise BundleError(
                f"{name} is no bundle: give {', '.join(shipped())} or a folder with {file.name}"
            )
        try:
            if Versions.model_validate_json(file.read_bytes()) != Versions():
                raise BundleError(f"{file} was written by a newer jurystream: upgrade to open it")
            manifest = Manifest.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise BundleError(f"{file}: {describe(error)}") from None
        return cls(path.resolve(), manifest)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.manifest.model_dump_json().encode()).hexdigest()[:6]

    @cached_property
    def stages(self) -> dict[str, Stage]:
        return {stage.name: stage for encoder in self.manifest.encoders for stage in encoder.stages}

    @cached_property
    def models(self) -> dict[str, Encoder]:
        """The encoders by their Triton model's name, which changes with the weights."""
        return {f"{self.manifest.name}-{e.name}-{e.fingerprint}": e for e in self.manifest.encoders}


def shipped() -> list[str]:
    return sorted(file.parent.name for file in SHIPPED.glob("*/manifest.json"))
