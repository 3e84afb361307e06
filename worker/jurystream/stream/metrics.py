"""The worker's Prometheus metrics."""

import collections
from collections.abc import Iterable, Sequence

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from jurystream.messages import Source, Verdict

disable_created_metrics()

RECORDS = Counter("jurystream_records", "Input records whose outputs the broker acknowledged.", ["source"])
VERDICTS = Counter(
    "jurystream_verdicts",
    "Verdicts published. The model is the one that gave the action.",
    ["source", "lang", "model", "status", "action"],
)
SCORES = Histogram(
    "jurystream_score",
    "The scores of the verdicts published, by the model that gave them.",
    ["lang", "model"],
    buckets=(0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1),
)
STAGE_POSTS = Counter("jurystream_stage_posts", "Posts that reached each stage.", ["lang", "model", "stage"])
SCORED = Counter("jurystream_scored", "Posts scored: what a stage's pass rate is out of.", ["lang", "model"])
DEAD_LETTERS = Counter("jurystream_dead_letters", "Dead letters published.", ["source"])
EXPIRED = Counter(
    "jurystream_expired_records", "Offsets that the broker deleted before they were answered.", ["source"]
)
LATENCY = Histogram(
    "jurystream_latency_seconds",
    "From an input record's timestamp until the broker acknowledged its outputs.",
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600),
)
LAG = Gauge(
    "jurystream_lag_records", "Offsets from the oldest unanswered record to the end.", ["topic", "partition"]
)
OWED = Gauge("jurystream_owed_records", "Records fetched and not yet answered.")
READY = Gauge("jurystream_ready", "1 while /ready answers 200.")
MODEL_UP = Gauge("jurystream_model_up", "1 while this Triton model answers.", ["triton_model"])


def start_counting(sources: Iterable[Source]) -> None:
    """Prometheus sees no increase in a counter that first appears with a count."""
    for source in sources:
        for counter in (RECORDS, DEAD_LETTERS, EXPIRED):
            counter.labels(source)


def count_verdicts(verdicts: Sequence[Verdict]) -> None:
    """Only a scored post has its language as a label. Any other's is the sender's word, and has no bound."""
    scores: dict[tuple[str | None, str | None], list[float]] = collections.defaultdict(list)
    for verdict in verdicts:
        if verdict.score is not None:
            scores[verdict.lang, verdict.action_model].append(verdict.score)
    for scorer, given in scores.items():
        histogram = SCORES.labels(*scorer)
        for score in given:
            histogram.observe(score)
    outcomes = collections.Counter(
        (v.source, "none" if v.score is None else v.lang, v.action_model or "none", v.status, v.action)
        for v in verdicts
    )
    for labels, count in outcomes.items():
        VERDICTS.labels(*labels).inc(count)
    routes = collections.Counter((v.lang, v.model, tuple(v.stages)) for v in verdicts if v.model)
    for (lang, model, stages), count in routes.items():
        SCORED.labels(lang, model).inc(count)
        for stage in stages:
            STAGE_POSTS.labels(lang, model, stage).inc(count)
