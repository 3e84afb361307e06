"""comments:analyze. A score that no model gave is an error, and never a number."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import message_of
from jurystream.api.language import Languages
from jurystream.api.perspective.messages import (
    MAX_COMMENT_BYTES,
    AnalyzeCommentRequest,
    AnalyzeCommentResponse,
    AttributeScores,
    Score,
    SpanScore,
    invalid,
)
from jurystream.api.refusal import RefusedError
from jurystream.messages import Post, Verdict
from jurystream.model.text import prepare
from jurystream.moderation.language import language_code
from jurystream.moderation.metrics import count_verdicts

Span = tuple[int, int]


def attributes(kinds: Iterable[str]) -> list[str]:
    return ["SEXISM", *(kind.upper() for kind in kinds)]


def scores_of(verdict: Verdict) -> dict[str, float]:
    if verdict.score is None:
        return {}
    kinds = verdict.kinds or {}
    return dict(zip(attributes(kinds), [verdict.score, *kinds.values()], strict=True))


def in_utf16(text: str, spans: Iterable[Span]) -> list[Span]:
    offsets = [0, *accumulate(2 if character > "\uffff" else 1 for character in text)]
    return [(offsets[start], offsets[end]) for start, end in spans]


def request_of(body: bytes, known: Sequence[str]) -> AnalyzeCommentRequest:
    """The messages begin as Perspective's do, since some clients look for those words."""
    try:
        asked = message_of(body, AnalyzeCommentRequest)
    except RefusedError as error:
        raise invalid("INVALID_REQUEST", str(error)) from None
    if not asked.comment.text.strip():
        raise invalid("COMMENT_EMPTY", "Comment must be non-empty.")
    if len(asked.comment.text.encode()) > MAX_COMMENT_BYTES:
        raise invalid("COMMENT_TOO_LONG", f"Comment text too long. The limit is {MAX_COMMENT_BYTES} bytes.")
    if not asked.requested_attributes:
        raise invalid("NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes")
    for name in asked.requested_attributes:
        if name not in known:
            raise invalid(
                "INVALID_REQUEST",
                f"Unknown requested attribute: {name[:100]}. This server scores {', '.join(known)}.",
            )
    return asked


def response_to(
    asked: AnalyzeCommentRequest, whole: Verdict, spans: Sequence[tuple[Span, Verdict]]
) -> AnalyzeCommentResponse:
    if whole.status == "empty":
        raise invalid("COMMENT_EMPTY", "Comment must be non-empty. This one has no words to read.")
    lang, summary, found = str(whole.lang), scores_of(whole), {}
    by_span = [(span, scores_of(verdict)) for span, verdict in spans]
    for name, parameters in asked.requested_attributes.items():
        if name not in summary:
            if asked.drop_unsupported_attributes:
                continue
            origin = "requested" if lang in map(language_code, asked.languages) else "detected"
            raise invalid(
                "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
                f"Attribute {name} does not support request languages: {lang}",
                languageNotSupportedByAttributeError={"attribute": name, f"{origin}Languages": [lang]},
            )
        least = parameters.score_threshold
        scores = AttributeScores(
            span_scores=[
                SpanScore(begin=begin, end=end, score=Score(value=own[name]))
                for (begin, end), own in by_span
                if name in own and own[name] >= least
            ],
            summary_score=Score(value=summary[name]) if summary[name] >= least else None,
        )
        if scores.span_scores or scores.summary_score:
            found[name] = scores
    return AnalyzeCommentResponse(
        attribute_scores=found, languages=[lang], detected_languages=[lang], client_token=asked.client_token
    )


async def analyze(guard: GuardedModerator, languages: Languages, body: bytes, bulk: bool = False) -> str:
    asked = request_of(body, attributes(guard.moderator.kinds))
    text = asked.comment.text
    prepared = prepare(text)
    lang = languages.of(prepared.passages, asked.languages)
    sentences = []
    if asked.span_annotations and len(prepared.passages) > 1:
        sentences = sorted({prepared.span(passage) for passage in prepared.passages})
    spans = [(0, len(text)), *sentences]
    posts = [Post(id="0", text=text[start:end], lang=lang) for start, end in spans]
    verdicts = await guard.judge(posts, bulk=bulk)
    count_verdicts(verdicts[:1])
    scored = list(zip(in_utf16(text, spans), verdicts, strict=True))
    return response_to(asked, verdicts[0], scored[1:] or scored).model_dump_json(exclude_none=True)
