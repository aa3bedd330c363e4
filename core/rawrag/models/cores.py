"""How many cores this process may really use."""

import contextlib
import functools
import math
import os
from pathlib import Path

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
