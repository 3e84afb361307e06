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

    @classmethod
    def of(
        cls, posts: int, seconds: float, latencies: Sequence[float], processes: Sequence[psutil.Process]
    ) -> Self:
        p50, p99 = (1000 * np.percentile(latencies, [50, 99])).tolist()
        memory = sum(process.memory_info().rss for process in processes) / 1e6
        return cls(posts, posts / seconds, p50, p99, memory or None)
