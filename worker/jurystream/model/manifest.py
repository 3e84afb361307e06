"""A bundle's manifest, format 3. It holds every number that shapes a verdict, so the digest covers them."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT_VERSION = 3
TEXT_VERSION = 3  # a change that alters what an encoder reads needs a new number and new weights
SEXISM = "sexism"

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,47}$")]
Share = Annotated[float, Field(ge=0, le=1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Base(Strict):
    """A pretrained encoder: a name on the Hugging Face Hub, or a folder."""

    model: str
    revision: str | None = None
    architecture: str | None = Field(None, description="The model_type, for a config that lacks one.")
    layers: int | None = Field(None, ge=1, description="Keep only this many layers, from the bottom.")


class Pooling(Strict):
    """How a post is cut up for an encoder, and how its passages weigh in a research bundle's one answer."""

    # A model would learn from it that the writer is tidy, and so probably polite.
    final_stop: bool = Field(False, description="Whether a post's last full stop is read.")
    alone: bool = Field(False, description="Whether each passage is a slice of its own, with no context.")
    passage_sharpness: float = Field(2.0, gt=0, description="How much a window's strongest passage counts.")
    # Near-ties blend, so that rounding cannot flip a verdict between two windows.
    window_sharpness: float = Field(6.0, gt=0, description="Likewise for a post's strongest window.")
    slice: int = Field(3000, ge=256, description="Characters in one call. A longer post takes several.")


class Stage(Strict):
    """One classifier: a head on an encoder."""

    name: Name
    labels: list[str] = Field(min_length=1)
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
    pooling: Pooling = Pooling()
    stages: list[Stage] = Field(min_length=1)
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


def later_encoders(encoders: Sequence[Encoder]) -> list[str]:
    """The names of those that repeat an earlier one's stage, and so join it in an ensemble."""
    stages = [{stage.name for stage in encoder.stages} for encoder in encoders]
    return [each.name for at, each in enumerate(encoders) if any(stages[at] & old for old in stages[:at])]


class Calibration(Strict):
    """Applied to a stage's logits. The shift moves the odds of every answer but the harmless first."""

    scale: float = Field(1.0, gt=0)
    shift: float = 0.0


class Unsure(Strict):
    """When a later encoder is asked too, and its weight in the mean of the answers."""

    above: Share = Field(0, description="The score from which it is asked.")
    below: Share = Field(1, description="The score up to which it is asked for labels. Actions ignore this.")
    others: dict[Name, Share] = Field({}, description="`above` for each question but sexism, if it differs.")
    weight: Share = 0.5


class Gates(Strict):
    unsure: dict[Name, Unsure] = Field(default_factory=dict, description="By the later encoder's name.")


class Thresholds(Strict):
    review: Share = Field(0.4, description="The chance from which a post goes to review.")
    hold: Share = Field(0.8, description="The chance from which it is held.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.review > self.hold:
            raise ValueError("review must not be above hold")
        return self


class Actions(Strict):
    """The numbers of the decision rule. `moderation/policy.py` alone says what they mean."""

    questions: dict[Name, Thresholds] = Field({}, description="One that is not listed has the defaults.")
    own_words: Share = Field(0.5, description="No hold unless it is likelier that the author means it.")
    excuse: float = Field(0.6, ge=0, description="The most log odds that company can take from a passage.")
    referee_from: Share = Field(0.1, description="The chance from which a referee, if any, is asked.")
    referee_weight: Share = Field(0.8, description="Its share in the score of a post that it answered for.")
    parent_subject: Share = Field(0.5, description="It is also asked from this chance for a post's parent.")
    likely_threat: Share = Field(0.5, description="It cannot clear a post with this chance of a threat.")

    def of(self, question: str) -> Thresholds:
        return self.questions.get(question) or Thresholds()


class Provenance(Strict):
    """Where the weights came from. None of it changes a verdict."""

    data: list[str]
    terms: str
    choices: list[Name] = Field(default_factory=list, description="Stages fitted on unsettled rows alone.")
    validation: dict[str, float] = Field(default_factory=dict)


class Manifest(Strict):
    format_version: Literal[3] = 3
    text_version: int = Field(TEXT_VERSION, ge=1, description="The text preparation that it was fitted on.")
    name: Name
    scheme: Name
    languages: list[str] = Field(min_length=1)
    emoji_language: str | None = Field(None, description="Emoji are read by name. Null: in the post's own.")
    encoders: list[Encoder] = Field(min_length=1)
    calibration: dict[Name, Calibration] = Field(default_factory=dict, description="By stage.")
    gates: Gates = Gates()
    actions: Actions = Actions()
    parameters: dict[Name, dict[str, bool | float]] = Field(
        default_factory=dict, description="By system. Each system declares its own, and checks them."
    )
    provenance: Provenance

    @property
    def later_encoders(self) -> list[str]:
        """In the order in which they are asked."""
        return [encoder.name for encoder in self.encoders if encoder.name in self.gates.unsure]

    @model_validator(mode="after")
    def _names_what_it_has(self) -> Self:
        if len({encoder.name for encoder in self.encoders}) < len(self.encoders):
            raise ValueError("two encoders have one name")
        stages: dict[str, Stage] = {}
        for stage in (stage for encoder in self.encoders for stage in encoder.stages):
            if stages.setdefault(stage.name, stage) != stage:
                raise ValueError(f"two encoders give the stage {stage.name} different heads")
        if unknown := self.calibration.keys() - stages.keys():
            raise ValueError(f"calibration names the stage {min(unknown)}, which no encoder has")
        if odd := set(later_encoders(self.encoders)) ^ self.gates.unsure.keys():
            raise ValueError(
                f"gates.unsure must name just the encoders that repeat an earlier one's stage: see {min(odd)}"
            )
        return self
