"""Atomic writes, and the checks that keep a command from replacing a file."""

import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from branchwise.errors import BranchwiseError, InputError, require

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".part"


def write_atomically(path: Path, content: bytes | str, overwrite: bool = True) -> None:
    """Without `overwrite`, an existing file is kept, and `content` goes to a new path."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with temporary_path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        try:
            if not overwrite:
                path.touch(exist_ok=False)  # of two concurrent writers, only one gets past this
        except FileExistsError:
            other_path = path.with_stem(f"{path.stem}-{uuid.uuid4().hex[:8]}")
            temporary_path.replace(other_path)
            raise InputError(
                f"{path}: was created by another process, so this result is in {other_path}"
            ) from None
        temporary_path.replace(path)
    except OSError as error:
        raise BranchwiseError(f"{path}: can't be written: {error.strerror}") from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _check_output(path: Path, overwrite: bool) -> None:
    """Raise `InputError` if `path` is not writable, or exists and `overwrite` is False."""
    with wrap_os_error(path):
        require(not path.is_dir(), f"{path}: is a directory; give a file name")
        require(
            overwrite or not path.exists(),
            f"{path}: exists; pass --overwrite (overwrite=True) to replace it",
        )
    check_directory(path.parent)


def check_outputs(
    outputs: Iterable[PathLike | None], overwrite: bool, inputs: Iterable[object] = ()
) -> None:
    """Check each output, and that it is neither another output nor a path among `inputs`."""
    roles = {
        os.path.realpath(path): "an input" for path in inputs if isinstance(path, str | os.PathLike)
    }
    for path in filter(None, outputs):
        real_path = os.path.realpath(path)
        require(real_path not in roles, f"{path}: is also {roles.get(real_path)}; use another name")
        roles[real_path] = "another output"
        _check_output(Path(path), overwrite)


def check_directory(directory: Path) -> None:
    """Create `directory` if it is missing, and raise `InputError` unless it is writable."""
    with wrap_os_error(directory, "can't be written: "):
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()


@contextmanager
def wrap_os_error(path: Path, prefix: str = "") -> Iterator[None]:
    """Convert an `OSError` to an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {prefix}{error.strerror or error}") from error


def get_cache_directory() -> Path:
    return Path(os.environ.get("BRANCHWISE_CACHE") or platformdirs.user_cache_dir("branchwise"))


def get_work_directory(purpose: str, key: str) -> Path:
    """Return a work directory in the cache, or a temporary one if the cache is not writable."""
    try:
        check_directory(get_cache_directory() / purpose)
    except InputError:
        with wrap_os_error(Path(tempfile.gettempdir()), "can't be written: "):
            return Path(tempfile.mkdtemp(prefix="branchwise-"))
    return get_cache_directory() / purpose / key


def compute_digest(value: object) -> str:
    """Return a truncated SHA-256 of bytes or of a JSON value."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()[:20]
