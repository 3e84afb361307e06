"""comments:analyze. A score that no model gave is an error, and never a number."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from jurystream.api.aside import SHORT_TEXT
from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import message_of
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
from jurystream.messages import MAX_TEXT, Post, Verdict
from jurystream.model.text import prepare
from jurystream.moderation.language import language_code
from jurystream.moderation.metrics import count_verdicts

Span = tuple[int, int]
MANY_SPANS = 100
SEXIST = {"threat": "SEXIST_THREAT", "insult": "SEXIST_INSULT"}  # Google's plain names are for any target


def attributes(questions: Iterable[str], kinds: Iterable[str]) -> list[str]:
    return ["SEXISM", *map(str.upper, questions), *(SEXIST.get(kind, kind.upper()) for kind in kinds)]


def offered(guard: GuardedModerator) -> list[str]:
    return attributes(guard.moderator.attributes, guard.moderator.kinds)


def scores_of(verdict: Verdict) -> dict[str, float]:
    if verdict.score is None:
        return {}
    questions, kinds = verdict.attributes or {}, verdict.kinds or {}
    scores = [verdict.score, *questions.values(), *kinds.values()]
    return dict(zip(attributes(questions, kinds), scores, strict=True))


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
    if whole.status in ("empty", "no_words", "unread_picture"):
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


def _sentences(text: str) -> list[Span]:
    prepared = prepare(text)
    return sorted(set(map(prepared.span, prepared.passages))) if len(prepared.passages) > 1 else []


async def analyze(guard: GuardedModerator, body: bytes, bulk: bool = False) -> str:
    asked = await guard.aside.parsed(request_of, body, offered(guard))
    text, hints = asked.comment.text, asked.languages
    post = Post(id="0", text=text, parent=asked.context.parent[:MAX_TEXT] or None)
    [whole] = verdicts = await guard.judge([post], hints=hints, bulk=bulk)
    count_verdicts(verdicts)
    spans = [(0, len(text))]
    if asked.span_annotations and (sentences := await guard.aside(len(text) > SHORT_TEXT, _sentences, text)):
        posts = [Post(id="0", text=text[start:end], lang=whole.lang) for start, end in sentences]
        spans, verdicts = sentences, await guard.judge(posts, hints=hints, bulk=bulk, refereed=False)
    scored = list(zip(in_utf16(text, spans), verdicts, strict=True))
    return await guard.aside(len(scored) > MANY_SPANS, _written, asked, whole, scored)


def _written(asked: AnalyzeCommentRequest, whole: Verdict, spans: Sequence[tuple[Span, Verdict]]) -> str:
    return response_to(asked, whole, spans).model_dump_json(exclude_none=True)
