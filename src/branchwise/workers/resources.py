"""The cores and memory that this process may use."""

from contextlib import suppress
from pathlib import Path

_CGROUP_MEMORY_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def count_usable_cores() -> int:
    """Return the number of physical cores within the CPU affinity and the container's quota."""
    import loky  # here, since a solve on one thread should not wait for it

    return loky.cpu_count(only_physical_cores=True)


def limit_thread_count(thread_count: int) -> int:
    """More threads than cores would only take time from the one that ends the solve."""
    return min(thread_count, count_usable_cores()) if thread_count > 1 else 1


def get_usable_memory() -> int:
    """Return the machine's memory in bytes, or the container's limit if that is lower."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_MEMORY_PATHS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
