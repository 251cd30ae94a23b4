"""The file format of policies and episodes: safetensors with checksummed JSON metadata."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from branchwise.errors import InputError, require
from branchwise.storage.filesystem import wrap_os_error, write_atomically

FORMAT_VERSIONS = {"policy": 2, "episode": 1}
Arrays = dict[str, np.ndarray]


def write_container(
    path: Path, file_type: str, arrays: Arrays, content: dict, overwrite: bool = True
) -> None:
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header = {"kind": file_type, "format": FORMAT_VERSIONS[file_type], "content": content}
    header["sha256"] = _compute_checksum(tensors, content)
    # One metadata entry, because safetensors writes several in a random order.
    metadata = {"branchwise": json.dumps(header, sort_keys=True)}
    write_atomically(path, safetensors.numpy.save(tensors, metadata), overwrite)


def read_container(path: Path, file_type: str, max_bytes: int | None = None) -> tuple[Arrays, dict]:
    """Return the arrays and the JSON content, after checking the type, version and checksum."""
    with wrap_os_error(path):
        require(not path.is_dir(), f"{path}: is a directory, not a {file_type} file")
        size = path.stat().st_size
        path.open("rb").close()  # safetensors reports an unreadable file as missing
    require(size, f"{path}: is empty")
    if max_bytes is not None:
        limit = f"{max_bytes >> 20} MiB"
        require(size <= max_bytes, f"{path}: is over the limit of {limit} for a {file_type}")
    with open_container(path, file_type) as file:
        header = json.loads(file.metadata()["branchwise"])
        require(header["kind"] == file_type, f"{path}: is not a {file_type} file")
        check_format(path, header["format"], file_type)
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        is_intact = header["sha256"] == _compute_checksum(arrays, header["content"])
        require(is_intact, f"{path}: is damaged: its checksum does not match")
        return arrays, header["content"]


def check_format(path: Path, version: int, file_type: str = "episode") -> None:
    require(
        version <= FORMAT_VERSIONS[file_type],
        f"{path}: has format version {version}, but this Branchwise reads up to "
        f"{FORMAT_VERSIONS[file_type]}; upgrade Branchwise",
    )


@contextmanager
def open_container(path: Path, file_type: str) -> Iterator[Any]:
    try:
        with wrap_os_error(path), safetensors.safe_open(path, "numpy") as file:
            yield file
    except InputError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged, or is not a Branchwise {file_type} file") from error


def _compute_checksum(arrays: Arrays, content: dict) -> str:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
