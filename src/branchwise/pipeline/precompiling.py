"""Filling the kernel cache in another process while SCIP's settings are raced."""

from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager

from branchwise.policy.parts.part_set import COMPILED_PARTS
from branchwise.workers.local import LocalWorkers

_LOAD_SECONDS = 3.0


@contextmanager
def compile_in_background(budget: float) -> Iterator[Callable[[], bool]]:
    """Yield a test of whether workers can load the parts' kernels without compiling them."""
    compiler = LocalWorkers(1)
    try:
        future = compiler.submit(_load_part_kernels)
        wait([future], min(_LOAD_SECONDS, budget / 20))
        yield future.done
    finally:
        compiler.close()


def _load_part_kernels() -> None:
    for part in COMPILED_PARTS:
        part.load_kernels()
