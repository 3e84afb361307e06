"""Serves the metric objects of a worker or the API, fed with steady traffic: exporter.py ROLE PORT."""

import sys
import time

from prometheus_client import start_http_server

from jurystream.messages import Verdict
from jurystream.moderation.metrics import MODEL_UP, READY, count_verdicts
from jurystream.referee.client import POSTS


def verdict(status, action, score=None):
    scored = score is not None
    return Verdict(
        id="1",
        source="forum",
        revision=0,
        lang="de",
        status=status,
        score=score,
        action=action,
        labels=None,
        evidence=None,
        stages=["votes"] if scored else [],
        model="open/jury@000000" if scored else None,
        action_model="open@000000" if scored else None,
        meta={},
        distribution=None,
    )


def worker():
    from jurystream.stream import metrics

    metrics.start_counting(["forum"])
    metrics.RECORDS.labels("forum").inc(5)
    metrics.LATENCY.observe(0.3)
    metrics.OWED.set(20)
    for partition, lag in enumerate([3000, 1500]):
        metrics.LAG.labels("posts.forum", partition).set(lag)


def api():
    from jurystream.api import app, coral

    coral.FALLBACKS.labels("deadline").inc()
    for status in (204, 403, 503):
        app.REQUESTS.labels("/coral", status).inc()
        app.LATENCY.labels("/coral").observe(0.03)


if __name__ == "__main__":
    role = {"worker": worker, "api": api}[sys.argv[1]]
    verdicts = [verdict("scored", "allow", 0.1)] * 3
    verdicts += [verdict("scored", "hold", 0.9), verdict("unsupported_language", "review")]
    READY.set(1)
    POSTS.labels("away")
    MODEL_UP.labels("open-small").set(1)
    role()
    count_verdicts(verdicts)
    start_http_server(int(sys.argv[2]), "127.0.0.1")
    while True:
        time.sleep(0.1)
        role()
        count_verdicts(verdicts)
