"""A cache of compiled kernels. A corrupt or unwritable entry only costs a compilation."""

import functools
import hashlib
import os
import pickle
import platform
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.core.registry import cpu_target

from branchwise.errors import BranchwiseError
from branchwise.storage.filesystem import compute_digest, get_cache_directory, write_atomically

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """One checksummed file for a kernel with one signature.

    numba's own cache raises on a truncated file or a full disk, loads corrupt machine code
    unchecked, and does not read from a read-only directory.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._package, self._module = function.__module__.split(".")[-2:]
        self._name = function.__qualname__

    def has_entry(self) -> bool:
        return os.access(self._get_path(cpu_target.target_context.codegen()), os.R_OK)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._get_path(target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        path, payload = self._get_path(result.codegen), serialize.dumps(result._reduce())
        with suppress(OSError, BranchwiseError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(payload).digest() + payload)

    def _get_path(self, codegen: Any) -> Path:
        target = compute_digest(
            [codegen.magic_tuple(), numba.__version__, platform.python_version()]
        )
        file_name = f"{self._module}.{self._name}.nbc"
        return get_kernel_directory() / f"{self._package}_{target}" / file_name


@functools.cache
def get_kernel_directory() -> Path:
    """Return a directory keyed on all the source, since a kernel can inline any of it."""
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return (
        get_cache_directory()
        / "kernels"
        / compute_digest(b"".join(path.read_bytes() for path in paths))
    )
