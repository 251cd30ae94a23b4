"""Finding and validating the instances in a directory."""

import hashlib
import math
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pyscipopt

from branchwise.errors import InputError, require
from branchwise.instances import similarity
from branchwise.instances.fingerprint import Fingerprint, compute_fingerprint
from branchwise.instances.names import get_natural_sort_key, get_variables_by_name
from branchwise.instances.paths import EXTENSIONS, find_sidecar, get_extension
from branchwise.instances.reader import open_model
from branchwise.instances.solution_io import add_sidecar_start
from branchwise.instances.warm_starts import START_MODES, FeasibleStart, inspect_start
from branchwise.progress import Progress
from branchwise.scip import introspection
from branchwise.storage.filesystem import PathLike, compute_digest, wrap_os_error
from branchwise.storage.text import MAX_MODEL_BYTES, read_text
from branchwise.workers.pool import Failure, Pool, Task

_READ_TIMEOUT = 1800


@dataclass(frozen=True)
class Instance:
    path: Path
    name: str
    """Its path relative to the directory."""
    content_hash: str = ""
    """Equal for files that state the same model with the same names, in any format or order."""
    fingerprint: Fingerprint = field(default_factory=dict, compare=False, repr=False)
    start_warning: str | None = None
    canonical_hash: str = ""
    """Like `content_hash`, but independent of names."""
    sketch: similarity.Sketch | None = field(default=None, compare=False, repr=False)
    variable_count: int = 0
    start_mode: str = "auto"
    suspect_start: FeasibleStart | None = None
    """The warm start, if trials must check that it is not the model's own result."""

    @property
    def cache_key(self) -> str:
        """A hash of the bytes of the file and its warm start. It needs no parsing."""
        return compute_digest([_hash_file(path) for path in (self.path, self.find_start()) if path])

    def find_start(self) -> Path | None:
        return find_sidecar(self.path, ".sol") if self.start_mode != "none" else None

    def without_start(self) -> Instance:
        return replace(self, start_mode="none", suspect_start=None)


def find_instances(directory: PathLike, starts: str = "auto") -> list[Instance]:
    """Return the unread instances in `directory` and its visible subdirectories, by name."""
    require(
        starts in START_MODES, f"starts must be one of {', '.join(START_MODES)}, not {starts!r}"
    )
    root = Path(directory)
    with wrap_os_error(root):
        if root.is_file():
            return [Instance(root.resolve(), root.name, start_mode=starts)]
        os.scandir(root).close()
        paths = (path.relative_to(root) for path in root.rglob("*") if get_extension(path))
        names = sorted(paths, key=lambda path: get_natural_sort_key(path.as_posix()))
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    require(visible, f"{root}: contains no models; they end in {', '.join(EXTENSIONS)}")
    return [Instance(root.resolve() / name, name.as_posix(), start_mode=starts) for name in visible]


def validate_instances(
    instances: Sequence[Instance],
    pool: Pool,
    progress: Progress,
    timeout: float = math.inf,
    min_count: int = 0,
) -> tuple[list[Instance], list[str]]:
    """Read the files. Return the distinct, valid instances, and why others were skipped.

    Reading stops after `timeout` seconds if `min_count` files have been read by then.
    """
    deadline = time.monotonic() + timeout
    tasks = (
        Task(partial(_read_instance, instance), instance, _READ_TIMEOUT)
        for index, instance in enumerate(instances)
        if index < min_count or time.monotonic() < deadline
    )
    results = {}
    for task, result in pool.stream(tasks):
        results[task.tag] = result
        progress.update("reading models", len(results) / len(instances))
    by_hash: dict[str, Instance] = {}
    distinct: list[Instance] = []
    skipped = []
    for instance in filter(results.__contains__, instances):
        result = results[instance]
        if isinstance(result, Failure):
            skipped.append(f"{instance.path}: {result.reason.removeprefix(f'{instance.path}: ')}")
        elif original := by_hash.get(result.content_hash) or by_hash.get(result.canonical_hash):
            skipped.append(f"{instance.path}: is a duplicate of {original.name}")
        else:
            by_hash |= dict.fromkeys(collect_hashes([result]), result)
            distinct.append(result)
    if not distinct:
        suffix = f" (and {len(skipped) - 1} more files can't be read)" if len(skipped) > 1 else ""
        raise InputError(skipped[0] + suffix)
    for reason in skipped:
        progress.log_message(f"skipped {reason}")
    for warning in filter(None, (instance.start_warning for instance in distinct)):
        progress.log_message(warning)
    if start_count := sum(bool(i.find_start() and not i.start_warning) for i in distinct):
        progress.log_message(
            f"{start_count} of {len(distinct)} models have a warm start in NAME.sol"
        )
    return distinct, skipped


def collect_hashes(instances: Iterable[Instance]) -> set[str]:
    """Return every hash that identifies one of `instances`."""
    return {value for i in instances for value in (i.content_hash, i.canonical_hash) if value}


def compute_cache_key(instances: Iterable[Instance]) -> str:
    """Return the identity of `instances` as the input of a resumable command."""
    return compute_digest([(instance.name, instance.cache_key) for instance in instances])


def _hash_file(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_MODEL_BYTES:
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def _read_instance(instance: Instance) -> Instance:
    with open_model(instance.path) as model:
        start_path = instance.find_start()
        warning = add_sidecar_start(model, start_path)
        rows = list(introspection.iterate_rows(model, introspection.get_constraints(model)))
        linear_rows = [row for row in rows if isinstance(row, introspection.Row)]
        matrix = similarity.extract_matrix(model, linear_rows)
        if len(linear_rows) == len(rows):
            content = _compute_content_hash(model, linear_rows)
            canonical_hash = similarity.compute_canonical_hash(matrix)
        else:
            content = canonical_hash = compute_digest(read_text(instance.path))
        is_suspect = not warning and instance.start_mode == "auto"
        return replace(
            instance,
            content_hash=content,
            fingerprint=compute_fingerprint(model),
            start_warning=warning,
            canonical_hash=canonical_hash,
            variable_count=model.getNVars(),
            sketch=similarity.compute_sketch(matrix),
            suspect_start=inspect_start(model, start_path) if start_path and is_suspect else None,
        )


def _compute_content_hash(model: pyscipopt.Model, rows: list[introspection.Row]) -> str:
    """Released policies and data sets store this hash, so its definition is fixed."""
    names = {variable: name for name, variable in get_variables_by_name(model).items()}
    lines = [f"{names[v]} {column}" for v, column in introspection.get_columns(model).items()]
    for row in rows:
        terms = sorted(zip(map(names.__getitem__, row.variables), row.coefficients, strict=True))
        lines.append(f"{row.lhs} {row.rhs} {terms}")
    return compute_digest(sorted(lines))
