"""The messages on the topics. The JSON Schemas in schemas/ are generated from these."""

import base64
import json
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from jurystream.errors import JurystreamError, describe

MAX_RECORD_BYTES = 2_000_000
MAX_TEXT = 100_000
MAX_META_BYTES = 16_384
MAX_META_DEPTH = 32
MAX_PANEL = 100
DEFAULT_PANEL = 5
OTHER_RULE = "other"  # the reason for a removal that is no abuse, such as spam
PICTURE_FIELDS = ("image", "image_url")

SURROGATE = re.compile("[\ud800-\udfff]")

Source = Literal["forum", "tweets", "memes"]
SOURCES: tuple[Source, ...] = get_args(Source)
Status = Literal["scored", "empty", "no_words", "unread_picture", "unsupported_language", "failed"]
PictureStatus = Literal["read", "no_words", "broken", "too_large", "not_fetched", "not_read"]
Action = Literal["allow", "review", "hold"]
ACTIONS: tuple[Action, ...] = get_args(Action)  # from the mildest
RefereeOutcome = Literal[
    "answered", "too_long", "busy", "slow", "away", "rate_limited", "refused", "nonsense"
]
Labels = dict[str, bool | str | list[str] | None]
Spread = dict[str, dict[str, float]]
Identifier = Annotated[str, Field(min_length=1, max_length=256)]


class MalformedPostError(JurystreamError):
    pass


def _text_or_picture(schema: dict[str, Any]) -> None:
    schema["required"].remove("text")
    schema["anyOf"] = [{"required": [name]} for name in ("text", *PICTURE_FIELDS)]


class Post(BaseModel):
    """A post to judge. Unknown fields are ignored, and null stands for an absent field."""

    model_config = ConfigDict(strict=True, frozen=True, json_schema_extra=_text_or_picture)

    id: Identifier = Field(description="An integer is read as its digits.")
    text: str = Field(max_length=MAX_TEXT, repr=False, description="With a picture, it may be left out.")
    image: str | None = Field(None, repr=False, description="A picture, in base64 or as a data URI.")
    image_url: str | None = Field(None, repr=False, description="Fetched if it lies under IMAGE_URLS.")
    parent: str | None = Field(
        None, max_length=MAX_TEXT, repr=False, description="The text that it replies to. Context only."
    )
    lang: str | None = Field(None, max_length=64, description="Such as de or de-AT. Detected when absent.")
    revision: int = Field(0, ge=0, lt=2**63, description="Raise it with each edit.")
    format: Literal["text", "html"] = "text"
    panel_size: int | None = Field(None, ge=1, le=MAX_PANEL, description="Default: the annotators, or 5.")
    annotators: list[Identifier] = Field(default_factory=list, max_length=MAX_PANEL)
    meta: dict[str, Any] = Field(default_factory=dict, repr=False, description="Echoed in the label.")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        given = {k: v for k, v in fields.items() if v is not None and (v != "" or k not in PICTURE_FIELDS)}
        return given if given.keys().isdisjoint(PICTURE_FIELDS) else {"text": ""} | given

    @field_validator("image", mode="before")
    @classmethod
    def _in_base64(cls, value: Any) -> Any:
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value

    @field_validator("id", mode="before", json_schema_input_type=Identifier | int)
    @classmethod
    def _digits(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("text", "parent", *PICTURE_FIELDS, mode="before")
    @classmethod
    def _whole_characters(cls, value: Any) -> Any:
        """Half an emoji, as left by cutting a JavaScript string, must not keep a post from its verdict."""
        return SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value

    @field_validator("meta")
    @classmethod
    def _can_be_echoed(cls, meta: dict[str, Any]) -> dict[str, Any]:
        level: list[Any] = [meta]
        for _ in range(MAX_META_DEPTH):
            children = (c for node in level for c in (node.values() if isinstance(node, dict) else node))
            if not (level := [child for child in children if isinstance(child, dict | list)]):
                break
        else:
            raise ValueError(f"nested deeper than {MAX_META_DEPTH} levels")
        try:
            size = len(json.dumps(meta, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode())
        except ValueError:
            raise ValueError("holds a lone surrogate or a number that is not finite") from None
        if size > MAX_META_BYTES:
            raise ValueError(f"larger than {MAX_META_BYTES} bytes")
        return meta

    @model_validator(mode="after")
    def _panel_holds_annotators(self) -> Self:
        if self.panel < len(self.annotators):
            raise ValueError("panel_size is smaller than the number of annotators")
        return self

    @property
    def panel(self) -> int:
        return self.panel_size or len(self.annotators) or DEFAULT_PANEL

    @classmethod
    def of(cls, fields: Any) -> Self:
        if not isinstance(fields, dict):
            raise MalformedPostError("not a JSON object")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise MalformedPostError(describe(error)) from None

    @classmethod
    def decode(cls, record: bytes) -> Self:
        return cls.of(parse_record(record))

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()


def parse_record(record: bytes) -> Any:
    if len(record) > MAX_RECORD_BYTES:
        raise MalformedPostError(f"the record has {len(record)} bytes; the limit is {MAX_RECORD_BYTES}")
    try:
        text = record.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise MalformedPostError(f"not UTF-8 at byte {error.start}") from None
    return parse_json(text)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise MalformedPostError(
            f"not JSON: {error.msg.removesuffix(' at')} at character {error.pos}"
        ) from None
    except RecursionError:
        raise MalformedPostError("the JSON is nested too deeply") from None
    except ValueError:
        raise MalformedPostError("the JSON holds a number with too many digits") from None


def _unless_absent(description: str) -> Any:
    return Field(default=None, exclude_if=lambda value: value is None, description=description)


class Evidence(BaseModel):
    """The passage that drove the verdict, in code points of the text as sent. The end is exclusive.

    A passage in a picture has a box instead, and its start and end are 0.
    """

    start: int
    end: int
    picture: int | None = _unless_absent("Its place in the label's `pictures`, from 0.")
    frame: int | None = _unless_absent("The frame of that picture, from 0.")
    box: tuple[int, int, int, int] | None = _unless_absent("Left, top, right and bottom, in pixels.")


class Picture(BaseModel):
    """What became of one of a post's pictures. Its size, like a box, is that of the picture as shown."""

    field: Literal["image", "image_url", "text"] = Field(description="Where the post has it.")
    status: PictureStatus
    cause: str | None = Field(default=None, description="Why it was not read.")
    width: int | None = None
    height: int | None = None

    @property
    def unread(self) -> bool:
        return self.status not in ("read", "no_words")


class Refereed(BaseModel):
    """What came of asking the referee. Unless it answered, the verdict is the encoders' own."""

    outcome: RefereeOutcome
    action_before: Action = Field(description="The action that the encoders gave.")
    reasons_before: list[str] = Field(description="Their reasons.")
    calls: int = Field(description="1, or 0 if nothing was sent or an equal request had been.")
    tokens: int = Field(description="Read and written, as the server counted them.")


class Output(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    schema_version: Literal[1] = 1


class Label(Output):
    """The hard verdict on a post. Its key is source:id."""

    id: str
    source: Source
    revision: int
    lang: str | None
    status: Status
    score: float | None = Field(description="The chance that the post is sexist. Null: not scored.")
    action: Action
    kinds: dict[str, float] | None = Field(
        None,
        description="The chance of a threat, an insult and prejudice, if the deciding bundle gives them.",
    )
    attributes: dict[str, float] | None = Field(
        None, description="The chance of each other kind of abuse, if the deciding bundle gives them."
    )
    reasons: list[str] = Field([], description="The questions that led to the action.")
    labels: Labels | None = Field(description="Null, like the score, unless the status is scored.")
    evidence: Evidence | None
    pictures: list[Picture] = Field(default=[], description="One for each picture that the post shows.")
    stages: list[str] = Field(description="The stages of the system that the post reached.")
    model: str | None = Field(description="What gave the labels: bundle/system@digest.")
    action_model: str | None = Field(None, description="What gave the score and action: bundle@digest.")
    action_stages: list[str] = Field([], description="The stages of that bundle that the post reached.")
    referee: Refereed | None = Field(default=None, description="Null unless the post was passed to one.")
    meta: dict[str, Any]

    @property
    def key(self) -> str:
        return f"{self.source}:{self.id}"


class Distribution(Output):
    """The spread of a panel's votes on a scored post. Its key is source:id."""

    id: str
    source: Source
    revision: int
    model: str
    panel_size: int
    expected: Spread = Field(description="The model's vote shares: the ones to threshold.")
    likely: Spread = Field(description="The system's best guess at this panel's votes.")


class Verdict(Label):
    """What `classify` prints: a label with its distribution, which is null unless the post was scored."""

    distribution: Distribution | None
    picture_texts: list[str] = Field(
        default=[], repr=False, description="The words of each picture. They are on no topic."
    )

    def label_json(self) -> str:
        return self.model_dump_json(exclude={"distribution", "picture_texts"})


class DeadLetter(Output):
    """Where a record is that could not be judged, and the cause."""

    cause: str
    topic: str
    partition: int
    offset: int
    id: str | None = Field(None, description="The post's, if it can be told.")
    key: str | None = Field(None, description="Null. Earlier releases kept the record's key, in base64.")
    value: str | None = Field(None, description="Null. Earlier releases kept the record's bytes, in base64.")
    truncated: bool = Field(
        True, description="Key or value is missing or cut. The input topic has the whole record."
    )


class Decision(Output):
    """What a moderator made of a post. Its key is source:id, and the last one for a revision stands."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    decision_id: Identifier = Field(description="No two decisions share one.")
    id: Identifier
    source: Source
    revision: int = Field(0, ge=0, lt=2**63)
    decision: Literal["keep", "remove", "undo"] = Field(description="undo: the post is undecided again.")
    reasons: list[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,63}$")]] = Field(
        [], max_length=16, description="Why it was removed: questions such as sexism, or other."
    )
    statement: str | None = Field(None, max_length=2000, description="For a removal: the reason in words.")
    moderator: Identifier
    decided_at: AwareDatetime
    action: Action | None = Field(None, description="The label's. allow: it was not flagged automatically.")
    reopened: bool = Field(False, description="It was shown because it was edited after a decision.")
    sample_chance: float = Field(1, gt=0, le=1, description="The chance that such a post was shown.")
    lang: str | None = Field(None, max_length=64)
    score: float | None = Field(None, ge=0, le=1)
    action_model: str | None = Field(None, max_length=256)

    @model_validator(mode="after")
    def _removal_has_reason(self) -> Self:
        if bool(self.reasons) != (self.decision == "remove"):
            raise ValueError("a removal names its reasons, and no other decision has any")
        return self

    @property
    def key(self) -> str:
        return f"{self.source}:{self.id}"
