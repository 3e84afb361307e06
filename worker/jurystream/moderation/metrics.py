"""The Prometheus metrics that a worker and the API both have."""

import collections
from collections.abc import Sequence

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from jurystream.messages import Verdict

disable_created_metrics()

VERDICTS = Counter(
    "jurystream_verdicts",
    "Verdicts given. The model is the one that gave the action.",
    ["source", "lang", "model", "status", "action"],
)
SCORES = Histogram(
    "jurystream_score",
    "The scores of the verdicts, by the model that gave them.",
    ["lang", "model"],
    buckets=(0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1),
)
STAGE_POSTS = Counter("jurystream_stage_posts", "Posts that reached each stage.", ["lang", "model", "stage"])
SCORED = Counter("jurystream_scored", "Posts scored: what a stage's pass rate is out of.", ["lang", "model"])
PICTURES = Counter("jurystream_pictures", "Pictures in posts, by what became of them.", ["status"])
READY = Gauge("jurystream_ready", "1 while /ready answers 200.")
MODEL_UP = Gauge("jurystream_model_up", "1 while this Triton model answers.", ["triton_model"])


def count_verdicts(verdicts: Sequence[Verdict]) -> None:
    """Only a scored post has its language as a label. Any other's is the sender's word, and has no bound."""
    scores: dict[tuple[str | None, str | None], list[float]] = collections.defaultdict(list)
    for verdict in verdicts:
        for picture in verdict.pictures:
            PICTURES.labels(picture.status).inc()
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
