"""The worker's Prometheus metrics."""

from collections.abc import Iterable

from prometheus_client import Counter, Gauge, Histogram

from jurystream.messages import Source
from jurystream.moderation.metrics import MODEL_UP as MODEL_UP
from jurystream.moderation.metrics import READY as READY
from jurystream.moderation.metrics import count_verdicts as count_verdicts

RECORDS = Counter("jurystream_records", "Input records whose outputs the broker acknowledged.", ["source"])
DEAD_LETTERS = Counter("jurystream_dead_letters", "Dead letters published.", ["source"])
SKIPPED = Counter(
    "jurystream_skipped_records", "Records that a mapping skipped, and updates without text.", ["source"]
)
STALE = Counter(
    "jurystream_stale_records", "Records older than one that was answered on the same post.", ["source"]
)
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


def start_counting(sources: Iterable[Source]) -> None:
    """Prometheus sees no increase in a counter that first appears with a count."""
    for source in sources:
        for counter in (RECORDS, DEAD_LETTERS, SKIPPED, STALE, EXPIRED):
            counter.labels(source)
