"""A check before calling compiled code that aborts the process when an allocation fails."""

from __future__ import annotations

import contextlib
import math
import mmap
import re
import sys
from pathlib import Path
from typing import Any

from convexsym.errors import LimitError

OUT_OF_MEMORY = "out of memory: the problem needs more than is available"
# Thread stacks and BLAS buffers, which no estimate of the data counts.
_RESERVE_BYTES = 128 * 2**20


def is_memory_available(byte_count: int) -> bool:
    if byte_count > _read_available_bytes():
        return False
    # An untouched mapping costs nothing, and fails under the same address-space and commit limits as `malloc`.
    flags: dict[str, Any] = {} if sys.platform == "win32" else {"flags": mmap.MAP_PRIVATE}
    try:
        mmap.mmap(-1, byte_count + _RESERVE_BYTES, **flags).close()
    except OSError, OverflowError:
        return False
    return True


def require_memory(byte_count: int, purpose: str) -> None:
    if not is_memory_available(byte_count):
        gigabytes = (byte_count + _RESERVE_BYTES) / 1e9
        raise LimitError(f"out of memory: {purpose} needs about {gigabytes:.2g} GB, which is more than is available")


def _read_available_bytes(root: Path = Path("/")) -> float:
    """The bytes that can be touched before Linux kills the process: the least of the machine's and each cgroup's."""
    limits = [math.inf]
    with contextlib.suppress(OSError, KeyError):
        kilobytes = _read_counters(root / "proc/meminfo")
        limits.append(1024 * (kilobytes["MemAvailable"] + kilobytes["SwapFree"]))
        group = Path((root / "proc/self/cgroup").read_text().partition("0::/")[2].strip())
        for directory in (root / "sys/fs/cgroup" / path for path in (group, *group.parents)):
            # `memory.max` is absent or "max" where there is no limit.
            with contextlib.suppress(OSError, ValueError):
                limit = int((directory / "memory.max").read_text())
                limits.append(limit - _read_counters(directory / "memory.stat")["anon"])
    return min(limits)


def _read_counters(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^(\w+):? +(\d+)", path.read_text(), re.MULTILINE)}
