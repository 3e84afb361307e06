"""Perspective's request, response and errors."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from jurystream.api.intake import Text
from jurystream.api.refusal import RefusedError

MAX_COMMENT_BYTES = 20_480

LanguageTag = Annotated[str, Field(max_length=64)]


class Message(BaseModel):
    """As in Google's APIs, a field goes by either spelling of its name, and null stands for its absence."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if fields is None:
            return {}
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields


class TextEntry(Message):
    text: Text = Field("", repr=False, description=f"At most {MAX_COMMENT_BYTES} bytes of UTF-8.")
    type: Literal["TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT"] = "PLAIN_TEXT"


class ContextEntry(Message):
    text: Text = Field("", repr=False)


class ArticleAndParentComment(Message):
    article: ContextEntry = ContextEntry()
    parent_comment: ContextEntry = ContextEntry()


class Context(Message):
    entries: list[ContextEntry] = []
    article_and_parent_comment: ArticleAndParentComment = ArticleAndParentComment()

    @property
    def parent(self) -> str:
        both = self.article_and_parent_comment
        nearest_first = (both.parent_comment, *reversed(self.entries), both.article)
        return next((entry.text for entry in nearest_first if entry.text.strip()), "")


class AttributeParameters(Message):
    score_type: Literal["SCORE_TYPE_UNSPECIFIED", "PROBABILITY"] = "PROBABILITY"
    score_threshold: float = Field(0, allow_inf_nan=False, description="Lower scores are left out.")


class AnalyzeCommentRequest(Message):
    """Other fields, such as doNotStore, are ignored. Nothing is ever stored."""

    comment: TextEntry = TextEntry()
    context: Context = Field(Context(), description="What it replies to. Only a referee reads this.")
    requested_attributes: dict[Text, AttributeParameters] = Field({}, max_length=100)
    languages: list[LanguageTag] = Field([], max_length=100, description="Used if the text leaves it open.")
    span_annotations: bool = Field(False, description="Score each sentence too.")
    drop_unsupported_attributes: bool = Field(False, description="Leave out those that lack the language.")
    client_token: Text | None = Field(None, description="Echoed.")

    @field_validator("context", mode="wrap")
    @classmethod
    def _or_no_context(cls, given: Any, parse: ValidatorFunctionWrapHandler) -> Any:
        """It is only an aid, so one in another form does not keep a comment from its score."""
        try:
            return parse(given)
        except ValidationError:
            return Context()

    @model_validator(mode="before")
    @classmethod
    def _one_language(cls, fields: Any) -> Any:
        """Perspective takes "en" for ["en"], and clients have come to rely on that."""
        if isinstance(fields, dict) and isinstance(fields.get("languages"), str):
            return fields | {"languages": [fields["languages"]]}
        return fields


class Score(Message):
    value: float
    type: Literal["PROBABILITY"] = "PROBABILITY"


class SpanScore(Message):
    begin: int = Field(description="In UTF-16 units.")
    end: int = Field(description="Exclusive.")
    score: Score


class AttributeScores(Message):
    span_scores: list[SpanScore]
    summary_score: Score | None = None


class AnalyzeCommentResponse(Message):
    attribute_scores: dict[str, AttributeScores]
    languages: list[str] = Field(description="The language in which the comment was read.")
    detected_languages: list[str]
    client_token: str | None = None


def invalid(kind: str, message: str, **more: Any) -> RefusedError:
    detail = {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", "errorType": kind}
    return RefusedError(400, message, [detail | more])
