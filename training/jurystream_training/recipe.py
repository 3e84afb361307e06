"""Recipes: which stages share which encoder, and how they are fitted."""

import tomllib
from pathlib import Path

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError, field_validator

from jurystream.errors import JurystreamError, describe
from jurystream.model.manifest import Actions, Base, Name, Ngrams, Pooling, Share, Strict, Unsure
from jurystream.schemes import SCHEMES

SHIPPED = Path(__file__).parent / "recipes"


class TrainingError(JurystreamError):
    pass


class Start(Strict):
    """An encoder that was fitted before. Its adapters, and the heads that both have, are fitted further."""

    bundle: str
    encoder: Name


class Showings(Strict):
    """How often an epoch shows each row of a source. Fractions are drawn anew each time."""

    sexist: NonNegativeFloat = 1
    women: NonNegativeFloat = Field(1, description="Harmless rows that speak of women, or hold a slur.")
    other: NonNegativeFloat = 1


class Fit(Strict):
    """How one encoder is fitted."""

    base: Base | Ngrams
    start: Start | None = None
    pooling: Pooling = Pooling()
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
    whole_filler: bool = Field(False, description="Filler is whole posts, of any language, not sentences.")
    typos: Share = Field(0.1, description="Share of posts that get a typing error.")
    harmless: Share = Field(0.04, description="Harmless posts added in each epoch, for each real one.")
    demeaning: Share = Field(0, description="Likewise for put-downs, in English and Spanish.")
    crops: Share = Field(0.6, description="Share of posts whose one sentence on women is also shown alone.")
    seed: int = 0


class Goals(Strict):
    """What thresholds and gates are fitted for, on held-out posts."""

    ordinary_flagged: Share = Field(
        0, description="The most of the sources' ordinary posts to flag, in any language. 0: keep `actions`."
    )
    harmless_held: Share = Field(0.001, description="With that: the most of plainly harmless posts to hold.")
    # A gate fitted right at an aim would miss it on new posts half the time.
    screen_keeps: Share = Field(
        0.985, description="Of the posts that the full model flags, in each language."
    )
    gain_kept: Share = Field(
        0.9, description="Of what a later encoder gains when it is asked about all posts."
    )


class Recipe(Strict):
    name: Name
    scheme: str
    languages: list[str] = Field(min_length=1)
    emoji_language: str | None = None
    data: list[str]
    terms: str
    sources: dict[str, Showings] = Field({}, description="Data sets by name, each with its own parts.")
    validation_share: float = Field(0.1, gt=0, lt=1)
    held_out_memes: int | None = Field(None, ge=2, description="Skip memes whose id is a multiple of this.")
    actions: Actions = Actions()
    goals: Goals = Goals()
    unsure: dict[Name, Unsure] = Field({}, description="Gates of later encoders that are not to be fitted.")
    encoders: dict[Name, Fit] = Field(min_length=1)

    @field_validator("scheme")
    @classmethod
    def _known(cls, scheme: str) -> str:
        if scheme not in SCHEMES:
            raise ValueError(f"must be one of {', '.join(SCHEMES)}")
        return scheme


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
