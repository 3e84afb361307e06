"""The worker's Prometheus metrics."""

import collections
from collections.abc import Sequence

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from jurystream.messages import Verdict

disable_created_metrics()

RECORDS = Counter("jurystream_records", "Input records whose outputs the broker acknowledged.", ["source"])
VERDICTS = Counter("jurystream_verdicts", "Verdicts published.", ["source", "status", "action"])
STAGE_POSTS = Counter("jurystream_stage_posts", "Posts that reached each stage.", ["model", "stage"])
SCORED = Counter("jurystream_scored", "Posts scored: what a stage's pass rate is out of.", ["model"])
DEAD_LETTERS = Counter("jurystream_dead_letters", "Dead letters published.", ["source"])
LATENCY = Histogram(
    "jurystream_latency_seconds",
    "From an input record's timestamp until the broker acknowledged its outputs.",
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600),
)
LAG = Gauge(
    "jurystream_lag_records", "Offsets from the oldest unanswered record to the end.", ["topic", "partition"]
)
OWED = Gauge("jurystream_owed_records", "Records fetched and not yet answered.")


def count_verdicts(verdicts: Sequence[Verdict]) -> None:
    for labels, count in collections.Counter((v.source, v.status, v.action) for v in verdicts).items():
        VERDICTS.labels(*labels).inc(count)
    for (model, stages), count in collections.Counter((v.model, tuple(v.stages)) for v in verdicts).items():
        if model:
            SCORED.labels(model).inc(count)
            for stage in stages:
                STAGE_POSTS.labels(model, stage).inc(count)
