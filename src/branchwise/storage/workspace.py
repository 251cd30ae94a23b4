"""A locked directory that holds a command's checkpoint, from which a rerun resumes."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from branchwise.errors import InputError, require
from branchwise.storage import filesystem

MANIFEST_NAME = "branchwise.json"
_LOCK_NAME = ".lock"
_PARTIAL_FILE_PATTERN = rf"(.+/)?\.[0-9a-f]{{32}}{re.escape(filesystem.PARTIAL_SUFFIX)}"
BOOKKEEPING_PATTERN = rf"{re.escape(MANIFEST_NAME)}|{re.escape(_LOCK_NAME)}"


@contextmanager
def open_workspace(
    directory: Path,
    inputs: Mapping[str, object],
    work_pattern: str,
    overwrite: bool = False,
    keep: bool = False,
    resume: bool = True,
) -> Iterator[Path]:
    """Lock `directory` for the command that `inputs` describes.

    `work_pattern` is a regular expression for the relative paths of the checkpoint's files and
    subdirectories. Nothing else is ever deleted. A checkpoint with other inputs, or any checkpoint
    without `resume`, is an error unless `overwrite` is set, which deletes it. The checkpoint is
    also deleted when the block ends without an error, unless `keep` is set.
    """
    is_new, is_finished = not directory.exists(), False
    filesystem.check_directory(directory)
    manifest = directory / MANIFEST_NAME
    require(
        manifest.exists() or not any(_list_contents(directory)),
        f"{directory}: holds files that Branchwise did not write; choose another output",
    )
    lock = filelock.FileLock(directory / _LOCK_NAME)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{directory}: is locked by another run") from None
    try:
        requested = json.loads(json.dumps(inputs))
        stored = read_manifest(directory) if manifest.exists() else requested
        changes = "; ".join(_describe_changes(requested, stored))
        if changes or not resume:
            require(
                overwrite or not _find_matches(directory, work_pattern),
                f"{directory}: cannot resume, since the inputs changed: {changes}. "
                "Use the stored values, or pass --overwrite to delete the checkpoint.",
            )
            _delete_matches(directory, work_pattern)
        filesystem.write_atomically(manifest, json.dumps(requested, indent=1))
        yield directory
        is_finished = True
    finally:
        is_temporary = is_finished and not keep
        if is_temporary:
            _delete_matches(directory, work_pattern)
        is_unused = (is_temporary or is_new) and not _list_contents(directory)
        lock.release()
        if is_unused:
            _delete_matches(directory, BOOKKEEPING_PATTERN)
            with suppress(OSError):
                directory.rmdir()


def read_manifest(directory: Path) -> dict:
    path = directory / MANIFEST_NAME
    with filesystem.wrap_os_error(path):
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: is damaged: {error}") from error


def _describe_changes(requested: dict, stored: dict, prefix: str = "") -> Iterator[str]:
    for key in sorted(requested | stored):
        name, new, old = prefix + key, requested.get(key), stored.get(key)
        if isinstance(new, dict) and isinstance(old, dict):
            yield from _describe_changes(new, old, f"{name}.")
        elif new != old:
            yield f"{name}={new!r} differs from the stored {name}={old!r}"


def _list_contents(directory: Path) -> list[Path]:
    pattern = f"{BOOKKEEPING_PATTERN}|{_PARTIAL_FILE_PATTERN}"
    return [path for path in directory.iterdir() if not re.fullmatch(pattern, path.name)]


def _find_matches(directory: Path, pattern: str) -> list[Path]:
    """Return the matching paths, each directory after its contents."""
    paths = sorted(directory.rglob("*"), reverse=True)
    return [path for path in paths if re.fullmatch(pattern, path.relative_to(directory).as_posix())]


def _delete_matches(directory: Path, pattern: str) -> None:
    for path in _find_matches(directory, f"{pattern}|{_PARTIAL_FILE_PATTERN}"):
        if not path.is_dir():
            path.unlink(missing_ok=True)
        elif not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()
