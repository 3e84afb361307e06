"""Bundles: what training writes and serving reads. A manifest beside safetensors files."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from jurystream.errors import JurystreamError, describe
from jurystream.model.manifest import FORMAT_VERSION, TEXT_VERSION, Encoder, Manifest, Stage
from jurystream.model.migration import migrated

SHIPPED = Path(__file__).parents[1] / "bundles"
MANIFEST = "manifest.json"


class BundleError(JurystreamError):
    pass


class Versions(BaseModel):
    model_config = ConfigDict(extra="allow")

    format_version: int = Field(1, ge=1)
    text_version: int = Field(1, ge=1)


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def read(cls, name: str | Path) -> Self:
        """A shipped bundle by name, or any by its folder. `systems.open_bundle` also checks that it runs."""
        path = SHIPPED / name if name in shipped() else Path(name)
        file = path / MANIFEST
        if not file.is_file():
            raise BundleError(f"{name} is no bundle: give {', '.join(shipped())} or a folder with {MANIFEST}")
        try:
            found = Versions.model_validate_json(file.read_bytes())
            if found.format_version > FORMAT_VERSION or found.text_version > TEXT_VERSION:
                raise BundleError(f"{file} was written by a newer jurystream: upgrade to open it")
            manifest = Manifest.model_validate(migrated(found.model_dump()))
        except ValidationError as error:
            raise BundleError(f"{file}: {describe(error)}") from None
        except (KeyError, TypeError, AttributeError) as error:
            raise BundleError(f"{file} is no manifest of format {found.format_version}: {error!r}") from None
        return cls(path.resolve(), manifest)

    def write(self) -> None:
        (self.path / MANIFEST).write_text(self.manifest.model_dump_json(indent=1) + "\n", "utf-8")

    @cached_property
    def digest(self) -> str:
        """Of the manifest, with its weights' hashes, and of the text preparation that is in use."""
        return hashlib.sha256(f"{TEXT_VERSION}{self.manifest.model_dump_json()}".encode()).hexdigest()[:6]

    @cached_property
    def stages(self) -> dict[str, Stage]:
        return {stage.name: stage for encoder in self.manifest.encoders for stage in encoder.stages}

    @cached_property
    def models(self) -> dict[str, Encoder]:
        """All encoders by their model's name, which changes with the weights."""
        return {f"{self.manifest.name}-{e.name}-{e.fingerprint}": e for e in self.manifest.encoders}

    @cached_property
    def models_of(self) -> dict[str, list[str]]:
        """For each stage, the models that have it, in the order in which they are asked."""
        return {
            stage: [name for name, encoder in self.models.items() if spec in encoder.stages]
            for stage, spec in self.stages.items()
        }

    def weights_of(self, encoder: Encoder) -> bytes:
        file = self.path / encoder.weights
        if not file.is_file() or hashlib.sha256(weights := file.read_bytes()).hexdigest() != encoder.sha256:
            raise BundleError(f"{file} is missing, or is not the file that its manifest describes")
        return weights


def shipped() -> list[str]:
    return sorted(file.parent.name for file in SHIPPED.glob(f"*/{MANIFEST}"))
