"""Compiling uncached kernels in several processes, since numba compiles under a global lock.

This module does not import numba, which a policy without kernels never needs.
"""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING

from branchwise.storage.filesystem import check_directory

if TYPE_CHECKING:
    from branchwise.jit import Kernel

deferred_kernels: ContextVar[list[Kernel] | None] = ContextVar("deferred_kernels", default=None)
"""While this is a list, `Kernel.load` appends an uncached kernel to it and does not compile."""


@contextmanager
def compile_in_parallel() -> Iterator[None]:
    """Defer the uncached kernels that the block loads, and compile them together at its end.

    They start in the order of loading, so load the slowest first.
    """
    kernels: list[Kernel] = []
    with deferred_kernels.set(kernels):
        yield
    kernels = list(dict.fromkeys(kernels))
    if kernels and deferred_kernels.get() is None:
        if sys.stderr and sys.stderr.isatty():
            print("compiling kernels; later runs read them from the cache", file=sys.stderr)
        # Whatever the workers fail to cache is compiled below, which raises any real error.
        with suppress(Exception):
            _fill_cache(kernels)
    for kernel in kernels:
        kernel.load()


def _fill_cache(kernels: list[Kernel]) -> None:
    import multiprocessing

    from branchwise.kernel_cache import get_kernel_directory
    from branchwise.workers.pool import Task, open_pool

    if multiprocessing.current_process().name != "MainProcess":
        return  # a worker has one core, and counts as hung while it waits for others
    check_directory(get_kernel_directory())
    names = [kernel.import_name for kernel in kernels if "<locals>" not in kernel.import_name]
    with open_pool() as pool:
        if min(pool.size, len(names)) > 1:
            pool.map(Task(partial(_load_kernel, name)) for name in names)


def _load_kernel(import_name: str) -> None:
    pkgutil.resolve_name(import_name).load()
