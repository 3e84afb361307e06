"""Recipes: which stages share which encoder, and how they are fitted."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError, field_validator
from safetensors import safe_open

from jurystream.errors import JurystreamError, describe
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SEXISM, Actions, Base, Name, Pooling, Share, Strict, Unsure
from jurystream.schemes import SCHEMES
from jurystream.schemes.binary import Binary, further_questions
from jurystream_training.old_recipes import NOW_THE_READER, migrated

SHIPPED = Path(__file__).parent / "recipes"
FURTHER_QUESTION = 1.0  # the weight in the loss of a question that a user adds


class TrainingError(JurystreamError):
    pass


class Start(Strict):
    """An encoder that was fitted before. Its adapters, and the heads that both have, are fitted further."""

    bundle: str
    encoder: Name


class Showings(Strict):
    """How often an epoch shows each row of a source. Fractions are drawn anew each time."""

    sexist_threat: NonNegativeFloat | None = Field(None, description="Default: as other sexist rows.")
    sexist: NonNegativeFloat = 1
    threat: NonNegativeFloat | None = Field(None, description="Other rows that threaten. Default: as below.")
    women: NonNegativeFloat = Field(1, description="Other rows that speak of women or of violence.")
    toxic: NonNegativeFloat | None = Field(None, description="Other rows that are toxic. Default: as below.")
    other: NonNegativeFloat = 1


class Before(Strict):
    """A first round on yes-or-no sources. What it leaves unsaid is as in the main round."""

    sources: dict[str, Showings] = Field(min_length=1)
    unlabelled: dict[str, Showings] = Field({}, description="For a pupil. The others' first rounds score it.")
    stages: dict[str, PositiveFloat] = Field({"votes": 1.0, "kinds": 1.0, "stance": 0.2}, min_length=1)
    epochs: int = Field(1, ge=1)
    batch_size: int = Field(32, ge=1)
    learning_rate: PositiveFloat = 6e-4
    least_showings: Share | None = None
    filler: Share | None = None
    seed: int = 0


class Fit(Strict):
    """How one encoder is fitted."""

    base: Base
    start: Start | None = None
    before: Before | None = None
    pupil: bool = Field(False, description="It also learns the other encoders' scores on unlabelled posts.")
    least_showings: Share = Field(0, description="It sees each row of a published source at least so often.")
    pooling: Pooling = Pooling()
    stages: dict[str, PositiveFloat] = Field(min_length=1, description="Each stage's weight in the loss.")
    window: int = Field(128, ge=16, le=512)
    rank: int = Field(16, ge=0, description="Of the LoRA adapters. 0 fits every weight of the encoder.")
    frozen_layers: int = Field(0, ge=0, description="Bottom layers that get no adapter.")
    epochs: int = Field(3, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: PositiveFloat = 4e-4
    dropout: Share = 0.1
    temperature: float = Field(
        1,
        ge=1,
        exclude_if=lambda temperature: temperature == 1,
        description="Divides log odds in the loss, so that a teacher's very low scores are told apart too.",
    )
    ordinal: Share = Field(0.5, description="Share of the votes' loss that heeds the order of the labels.")
    filler: Share = Field(0.25, description="Share of short posts that get harmless sentences around them.")
    whole_filler: bool = Field(False, description="Filler is whole posts, of any language, not sentences.")
    typos: Share = Field(0.1, description="Share of posts that get a typing error.")
    names: Share = Field(0, description="Share of posts that get a name in the place of a pronoun.")
    seed: int = 0


class Goals(Strict):
    """What thresholds and gates are fitted for, on held-out posts."""

    ordinary_flagged: dict[Name, Share] = Field(
        {}, description="By question: the most of the sources' ordinary posts to flag, in any language."
    )
    harmless_held: Share = Field(0.001, description="With that: the most of plainly harmless posts to hold.")
    # A gate fitted right at an aim would miss it on new posts half the time.
    gate_keeps: Share = Field(
        0.985, description="Of the posts that are rightly flagged without it, in each language."
    )
    gate_keeps_held: Share = Field(0.997, description="Of those that are rightly held without it.")
    gain_kept: Share = Field(
        0.9, description="For research: of what a later encoder gains when it is always asked."
    )


class Recipe(Strict):
    name: Name
    scheme: str
    languages: list[str] = Field(min_length=1)
    emoji_language: str | None = None
    question: Name = Field(SEXISM, description="What the votes in a user's file are about.")
    data: list[str]
    terms: str
    sources: dict[str, Showings] = Field({}, description="Data sets by name, each with its own parts.")
    unlabelled: dict[str, Showings] = Field({}, description="Sources whose texts a pupil learns on.")
    validation_share: float = Field(0.1, gt=0, lt=1)
    folds: int | None = Field(
        None, ge=2, description="Fit this many times, each without one part of the data."
    )
    model_votes: int = Field(0, ge=0, description="What our model labels of a shared task's post count as.")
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

    @property
    def reads_sources(self) -> bool:
        return bool(self.sources or self.unlabelled) or any(fit.before for fit in self.encoders.values())

    @property
    def in_order(self) -> list[str]:
        """The encoders, as they are fitted. Pupils come last, since they learn the others' scores."""
        return sorted(self.encoders, key=lambda name: self.encoders[name].pupil)

    def starts_from(self) -> Bundle | None:
        """The bundle of its own scheme that it goes on from. Its thresholds and gates are the first guess."""
        starts = (Bundle.read(fit.start.bundle) for fit in self.encoders.values() if fit.start)
        return next((bundle for bundle in starts if bundle.manifest.scheme == self.scheme), None)

    def asking(self, question: str) -> "Recipe":
        """For votes on another question. If it is a new one, each encoder gets a head for it."""
        if question == SEXISM:
            return self
        if not SCHEMES[self.scheme].decides:
            raise TrainingError(f"{self.scheme} votes are on sexism: leave out --question")
        if not further_questions([question]):
            raise TrainingError(f"{question} is the name of another head: give --question a name of its own")
        encoders = {
            name: fit.model_copy(update={"stages": fit.stages | {question: FURTHER_QUESTION}})
            for name, fit in self.encoders.items()
        }
        try:
            return Recipe.model_validate(
                {**self.model_dump(exclude_unset=True), "question": question, "encoders": encoders}
            )
        except ValidationError as error:
            raise TrainingError(describe(error)) from None

    def first_round(self, name: str) -> "Recipe":
        """An encoder's `before`, as a recipe of its own."""
        fit = self.encoders[name]
        assert fit.before
        own = fit.before.model_dump(exclude={"sources", "unlabelled"}, exclude_none=True)
        return self.model_copy(
            update={
                "scheme": Binary.name,
                "model_votes": 0,
                "sources": fit.before.sources,
                "unlabelled": fit.before.unlabelled,
                "encoders": {name: fit.model_copy(update={"before": None} | own)},
            }
        )


def shipped() -> list[str]:
    return sorted(file.stem for file in SHIPPED.glob("*.toml"))


def _merged(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """An encoder's own key replaces the shared one. Its `before`, if it has one, adds to the shared one."""
    before = shared.get("before", {}) | own["before"] if "before" in own else None
    return shared | own | {"before": before}


def _shaped_like_start(name: str, fit: dict[str, Any]) -> dict[str, Any]:
    """An encoder that starts from another has that one's base, rank and frozen layers."""
    if not fit.get("start"):
        return fit
    start = Start.model_validate(fit["start"])
    bundle = Bundle.read(start.bundle)
    encoders = {encoder.name: encoder for encoder in bundle.manifest.encoders}
    first = bundle.manifest.encoders[0] if (start.bundle, start.encoder) in NOW_THE_READER else None
    if not (old := encoders.get(start.encoder, first)):
        raise ValueError(f"{name} starts from {start.encoder}, but {start.bundle} has {', '.join(encoders)}")
    with safe_open(bundle.path / old.weights, "np") as file:
        keys = file.keys()
        ranks = {key: file.get_slice(key).get_shape()[0] for key in keys if key.endswith("lora_down")}
    layers = (int(part) for key in ranks for part in key.split(".") if part.isdigit())
    shape = {
        "base": old.base,
        "rank": max(ranks.values(), default=0),
        "frozen_layers": min(layers, default=0),
    }
    return fit | shape | {"start": {"bundle": start.bundle, "encoder": old.name}}


def load_recipe(name: str) -> Recipe:
    """A shipped recipe by name, or any by its path. `[every_encoder]` holds what all encoders share."""
    path = SHIPPED / f"{name}.toml" if name in shipped() else Path(name)
    if not path.is_file():
        raise TrainingError(f"{name} is no recipe: give {', '.join(shipped())} or a TOML file")
    try:
        fields = tomllib.loads(path.read_text("utf-8-sig"))
        shared = fields.pop("every_encoder", {})
        if "before" in shared and not any("before" in own for own in fields.get("encoders", {}).values()):
            raise ValueError(
                "every_encoder.before applies to encoders with a `before` of their own, and none has"
            )
        fields["encoders"] = {name: _merged(shared, own) for name, own in fields.get("encoders", {}).items()}
        fields = migrated(fields)
        fields["encoders"] = {name: _shaped_like_start(name, fit) for name, fit in fields["encoders"].items()}
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise TrainingError(f"{path}: {describe(error)}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise TrainingError(f"{path}: {error}") from None
