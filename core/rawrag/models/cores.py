"""How many cores this process may really use, and work that is shared among them."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# A container's quota and period: in one file under cgroup v2, in two under v1.
QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


@functools.cache
def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in QUOTA_FILES:
        with contextlib.suppress(OSError):
            quota, period = " ".join((cgroup / file).read_text() for file in files).split()
            if quota.isdigit():  # otherwise "max" or -1: no limit
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """For work that is mostly a model's, and so outside the interpreter lock."""
    if (workers := min(len(items), usable_cores())) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(workers) as pool:
        try:
            results = pool.map(work, items)
        except RuntimeError:  # no pool takes work once the main thread has ended
            results = map(work, items)
        return list(results)
