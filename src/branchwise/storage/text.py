"""Reading plain or gzipped UTF-8 files."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from branchwise.errors import InputError, require
from branchwise.storage.filesystem import wrap_os_error

MAX_MODEL_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 24


def read_text(path: Path) -> str:
    """Return the text of a plain or gzipped file, with Unix line ends and no byte order mark."""
    with open_bytes(path) as file:
        if _is_gzipped(path):
            # A first pass rejects an oversized archive without loading it into memory.
            while file.read(_CHUNK_BYTES):
                check_size(path, file.tell())
            file.seek(0)
        with io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape") as decoder:
            text = decoder.read()
    require("\0" not in text, f"{path}: is not UTF-8 text; save it as UTF-8")
    return text


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open a plain or gzipped file. Errors in reading it are raised as `InputError`."""
    with wrap_os_error(path):
        require(path.is_file() or not path.exists(), f"{path}: is not a regular file")
        check_size(path, path.stat().st_size)
        try:
            with gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
                yield file
        except EOFError as error:
            raise InputError(f"{path}: the archive is incomplete") from error
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path}: the archive is damaged: {error}") from error


def check_size(path: Path, byte_count: int) -> None:
    limit = f"{MAX_MODEL_BYTES >> 20} MiB"
    require(byte_count <= MAX_MODEL_BYTES, f"{path}: is over the limit of {limit} of text")


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
