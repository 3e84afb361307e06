"""Recipes: which stages share which encoder, and how they are fitted."""

import tomllib
from pathlib import Path

from pydantic import Field, PositiveFloat, ValidationError

from jurystream.errors import JurystreamError, describe
from jurystream.model.bundle import Actions, Base, Name, Scheme, Share, Strict

SHIPPED = Path(__file__).parent / "recipes"


class TrainingError(JurystreamError):
    pass


class Fit(Strict):
    """How one encoder is fitted."""

    base: Base
    stages: dict[str, PositiveFloat] = Field(min_length=1, description="Each stage's weight in the loss.")
    window: int = Field(128, ge=16, le=512)
    rank: int = Field(16, ge=0, description="Of the LoRA adapters. 0 fits every weight of the encoder.")
    frozen_layers: int = Field(0, ge=0, description="Bottom layers that get no adapter.")
    epochs: int = Field(3, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: PositiveFloat = 4e-4
    dropout: Share = 0.1
    ordinal: Share = Field(0.5, description="Share of the votes' loss that heeds the order of the labels.")
    filler: Share = Field(0.25, description="Share of short posts that get harmless sentences around them.")
    typos: Share = Field(0.1, description="Share of posts that get a typing error.")
    harmless: Share = Field(0.04, description="Harmless posts added in each epoch, for each real one.")
    demeaning: Share = Field(0, description="Likewise for put-downs, in English and Spanish.")
    crops: Share = Field(0.6, description="Share of posts whose one sentence on women is also shown alone.")
    seed: int = 0


class Recipe(Strict):
    name: Name
    scheme: Scheme
    languages: list[str] = Field(min_length=1)
    data: list[str]
    terms: str
    validation_share: float = Field(0.1, gt=0, lt=1)
    held_out_memes: int | None = Field(None, ge=2, description="Skip memes whose id is a multiple of this.")
    actions: Actions = Actions()
    encoders: dict[Name, Fit] = Field(min_length=1)


def shipped() -> list[str]:
    return sorted(file.stem for file in SHIPPED.glob("*.toml"))


def load_recipe(name: str) -> Recipe:
    """A shipped recipe by name, or any by its path. `[every_encoder]` holds what all encoders share."""
    path = SHIPPED / f"{name}.toml" if name in shipped() else Path(name)
    if not path.is_file():
        raise TrainingError(f"{name} is no recipe: give {', '.join(shipped())} or a TOML file")
    try:
        fields = tomllib.loads(path.read_text("utf-8-sig"))
        shared = fields.pop("every_encoder", {})
        fields["encoders"] = {key: shared | own for key, own in fields.get("encoders", {}).items()}
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise TrainingError(f"{path}: {describe(error)}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise TrainingError(f"{path}: {error}") from None
