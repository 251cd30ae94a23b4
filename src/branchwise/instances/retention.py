"""The directory of `save_to`, with a limit on the number of models in it.

A file's name ends in a digest of the model and its start. So a file that the user added or edited
is never deleted, and concurrent writers need no index or lock.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

from branchwise.instances.writer import InstanceText
from branchwise.storage.filesystem import compute_digest

_NAME = re.compile(r"\d{19}-([0-9a-f]{20})\.mps")


def save_with_retention(text: InstanceText, directory: Path, limit: int | None) -> None:
    """Save `text`, and delete all but the newest `limit` models that this function saved."""
    digest = _compute_digest(*(part.encode(errors="surrogateescape") for part in text))
    newest_path = text.write(directory, f"{time.time_ns()}-{digest}")
    if limit is None:
        return
    paths = [path for path in directory.iterdir() if _NAME.fullmatch(path.name)]
    # The new file is kept even if the clock was set back.
    for path in sorted(paths, key=lambda path: (path == newest_path, path))[:-limit]:
        with suppress(FileNotFoundError):  # another process deleted it
            _delete_if_unchanged(path)


def _delete_if_unchanged(path: Path) -> None:
    start_path = path.with_suffix(".sol")
    start = start_path.read_bytes() if start_path.exists() else b""
    if path.stem.endswith(_compute_digest(path.read_bytes(), start)):
        path.unlink()
        if start:
            start_path.unlink()


def _compute_digest(model: bytes, start: bytes) -> str:
    return compute_digest([compute_digest(model), compute_digest(start)])
