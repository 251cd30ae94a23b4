"""The names of model files, and of the files that belong to them."""

from pathlib import Path

EXTENSIONS = (".lp", ".mps", ".lp.gz", ".mps.gz")


def get_extension(path: Path) -> str | None:
    return next(filter(path.name.lower().endswith, EXTENSIONS), None)


def find_sidecar(model_path: Path, extension: str) -> Path | None:
    """Return the file with the stem of `model_path` and `extension`, if it exists."""
    stem = model_path.name[: -len(get_extension(model_path) or "")]
    path = model_path.with_name(stem + extension)
    return path if path.is_file() else None
