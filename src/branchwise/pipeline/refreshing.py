"""The nightly job: check a policy on the newest models, and learn again if it has drifted."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import filelock

from branchwise.dependencies import require_extra
from branchwise.duration import parse_duration
from branchwise.errors import InputError, require
from branchwise.evaluation.verdict import MIN_INSTANCE_COUNT
from branchwise.instances.discovery import (
    Instance,
    collect_hashes,
    find_instances,
    validate_instances,
)
from branchwise.integrations.conversion import accept_in_memory_models
from branchwise.pipeline.drift import check_drift, read_stored_gain
from branchwise.pipeline.learn_result import LearnResult
from branchwise.pipeline.learning import learn
from branchwise.pipeline.provenance import get_trained_hashes
from branchwise.pipeline.refresh_result import RefreshResult
from branchwise.policy.learned_options import get_learned_options
from branchwise.policy.parts.part_set import PartNames, parse_part_names
from branchwise.policy.policy import load
from branchwise.progress import Progress
from branchwise.scip.solve_options import SolveOptions, parse_fraction
from branchwise.storage.filesystem import PathLike, wrap_os_error, write_atomically
from branchwise.workers.pool import open_pool

_DEFAULT_BUDGET = "10m"
_MIN_WINDOW = 2 * MIN_INSTANCE_COUNT


@accept_in_memory_models
def refresh(
    models: Any,
    policy: PathLike,
    *,
    count: int = 10,
    tolerance: float | str = "25%",
    relearn: bool = True,
    window: int = 40,
    budget: float | str | None = None,
    without: PartNames = (),
    threads: int | None = None,
    jobs: int | None = None,
    cluster: Any = None,
    progress: bool = True,
) -> RefreshResult:
    """Check the file `policy` on the last `count` models by name that it was not trained on.

    It has drifted if it has lost more than `tolerance` of its stored speed-up. Then `learn` runs on
    the last `window` models, and a policy that is proven faster replaces the file, after a backup.
    The gap, limits, settings and excluded parts are the policy's, as are `budget` and `threads`
    by default.
    """
    path, max_loss = Path(policy), parse_fraction("tolerance", tolerance)
    require(max_loss < 1, f"tolerance={tolerance!r} must be below 100%")
    require(count >= MIN_INSTANCE_COUNT, f"count={count} must be at least {MIN_INSTANCE_COUNT}")
    require(window >= max(count, _MIN_WINDOW), f"window={window} is below {_MIN_WINDOW} or count")
    require(path.is_file(), f"{path}: is not a policy file")
    current = load(path)
    stored, provenance = read_stored_gain(path, current), current.provenance
    learned_at = get_learned_options(provenance)
    threads = learned_at.threads if threads is None else threads
    options = SolveOptions.create(settings=learned_at.parameters, threads=threads)
    seconds = parse_duration(budget or provenance.get("budget") or _DEFAULT_BUDGET)
    excluded_parts = parse_part_names(without) + parse_part_names(provenance.get("without", ()))
    starts = provenance.get("starts", "auto")
    if relearn:
        require_extra("learn")

    with _lock_policy(path) if relearn else nullcontext():
        files = find_instances(models, starts)[-window:]
        with Progress(progress) as display, open_pool(jobs, cluster, [files[0].path]) as pool:
            instances, _ = validate_instances(files, pool, display)
            trained_hashes = get_trained_hashes(current)
            new = [i for i in instances if trained_hashes.isdisjoint(collect_hashes([i]))]
            result = RefreshResult(path, stored.speedup, [i.name for i in new[-count:]])
            if len(new) < MIN_INSTANCE_COUNT:
                return result
            check = check_drift(current, stored, max_loss, new[-count:], options, pool, display)
        result = replace(result, check=check)
        if not (check.drift_reason and relearn):
            return result

        tests = _select_tests(new, count)
        with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as directory:
            learned = learn(
                [i.path for i in instances if i not in tests], Path(directory, path.name),
                test=[i.path for i in tests], from_policy=current, budget=seconds,
                settings=options.parameters, threads=threads, starts=starts,
                without=excluded_parts, jobs=jobs, cluster=cluster, progress=progress,
            )  # fmt: skip
        learned = replace(learned, path=path, report=Path(f"{path}.html"))
        backup = None if learned.kept_earlier else _replace_policy(learned)
        return replace(result, learned=learned, backup=backup)


@contextmanager
def _lock_policy(path: Path) -> Iterator[None]:
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    with wrap_os_error(path.parent, "can't be written: "):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{path}: is locked by another refresh") from None
    try:
        yield
    finally:
        lock.release()


def _select_tests(new: list[Instance], count: int) -> list[Instance]:
    """Hold out every second new model, so that training sees the drifted ones too."""
    alternating = new[::-2] + new[-2::-2]
    return alternating[: max(MIN_INSTANCE_COUNT, min(count, len(new) // 2))]


def _replace_policy(learned: LearnResult) -> Path:
    """Copy the policy and its report to dated names, then replace each atomically."""
    path = learned.path
    backup = path.with_stem(f"{path.stem}-{time.strftime('%Y%m%d-%H%M%S')}")
    for source, target in (path, backup), (learned.report, Path(f"{backup}.html")):
        if source.exists():
            with wrap_os_error(source):
                write_atomically(target, source.read_bytes(), overwrite=False)
                shutil.copymode(source, target)
    learned.write_outputs({}, overwrite=True)
    shutil.copymode(backup, path)
    return backup
