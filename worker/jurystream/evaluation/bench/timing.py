from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import psutil


class Timing(NamedTuple):
    posts: int
    posts_per_second: float
    p50_ms: float  # one post at a time, on an idle system
    p99_ms: float
    memory_mb: float | None  # resident, over all the processes that score
    slowest: float = 0  # of several runs, in posts a second
    fastest: float = 0

    @classmethod
    def of(
        cls, posts: int, seconds: float, latencies: Sequence[float], processes: Sequence[psutil.Process]
    ) -> Self:
        p50, p99 = (1000 * np.percentile(latencies, [50, 99])).tolist()
        memory = sum(process.memory_info().rss for process in processes) / 1e6
        return cls(posts, posts / seconds, p50, p99, memory or None)

    @classmethod
    def median(cls, runs: Sequence[Self]) -> Self:
        rates, memory = [run.posts_per_second for run in runs], max(run.memory_mb or 0 for run in runs)
        rate, p50, p99 = np.median([run[1:4] for run in runs], axis=0).tolist()
        return cls(runs[0].posts, rate, p50, p99, memory or None, min(rates), max(rates))
