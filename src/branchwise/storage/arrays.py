"""Storing named arrays in one file."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from branchwise.storage.filesystem import write_atomically


def save_arrays(path: Path, **arrays: Any) -> None:
    """Write an npz file atomically."""
    content = io.BytesIO()
    np.savez(content, **arrays)
    write_atomically(path, content.getvalue())
