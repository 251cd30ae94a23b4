"""The one way in which a solve of a model file is prepared, run and timed."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyscipopt

from branchwise.errors import InputError, JitDisabledError
from branchwise.instances.paths import find_sidecar
from branchwise.instances.reader import open_model
from branchwise.instances.solution_io import add_sidecar_start
from branchwise.policy.attachment import Attachment
from branchwise.policy.policy import Policy, attach_policy
from branchwise.scip.big_m import enforce_big_m_rows
from branchwise.scip.branchrule import BranchingCallback, optimize_model
from branchwise.scip.concurrent import CONCURRENT_LOCK, optimize_concurrently
from branchwise.scip.parameters import filter_scip_parameters
from branchwise.scip.result import SolveResult, get_result_fields
from branchwise.scip.solve_options import PAPER_SETTINGS, SolveOptions
from branchwise.storage.text import read_text
from branchwise.workers.resources import limit_thread_count


@dataclass
class Session:
    """A model that is ready to solve. Its seconds cover attaching the policy and solving."""

    model: pyscipopt.Model
    start_warning: str | None
    attachment: Attachment
    thread_count: int = 1
    is_concurrent: bool = False
    """Whether SCIP's own concurrent solving uses the threads, and not a policy."""
    cpu_seconds: float = 0.0
    """With several threads, those of the whole process."""
    wall_seconds: float = 0.0

    @property
    def compared_seconds(self) -> float:
        return self.wall_seconds if self.thread_count > 1 else self.cpu_seconds

    @contextmanager
    def measure_time(self) -> Iterator[None]:
        get_cpu_time = time.process_time if self.thread_count > 1 else time.thread_time
        cpu_start, wall_start = get_cpu_time(), time.perf_counter()
        yield
        self.cpu_seconds += get_cpu_time() - cpu_start
        self.wall_seconds += time.perf_counter() - wall_start

    def set_rule(self, rule: BranchingCallback) -> None:
        """Branch by `rule`. The policy must have no network and no search."""
        if self.attachment.model is None:
            self.attachment.include_in(self.model)
        self.attachment.decide, self.is_concurrent = rule, False

    def optimize(self) -> None:
        if self.is_concurrent:
            with CONCURRENT_LOCK, self.measure_time():
                optimize_concurrently(self.model, self.thread_count)
        else:
            with self.measure_time():
                optimize_model(self.model, self.attachment)

    def get_result(self, seconds: float) -> SolveResult:
        attachment = self.attachment
        return SolveResult(
            seconds=seconds,
            policy_applied=attachment.applied,
            decisions=attachment.decisions,
            decision_seconds=attachment.decision_seconds,
            **get_result_fields(self.model, attachment.searched_nodes),
        )


@contextmanager
def prepare_solve(
    path: Path,
    options: SolveOptions,
    policy: Policy | None = None,
    *,
    force: bool = True,
    seed: int = 0,
    start_path: Path | None = None,
) -> Iterator[Session]:
    """Read a model, and apply the user's options, a warm start if it is valid, and the policy."""
    with open_model(path) as model:
        _apply_options(model, options, path, seed)
        enforce_big_m_rows(model)
        thread_count = limit_thread_count(options.threads)
        start_warning = add_sidecar_start(model, start_path)
        is_concurrent = thread_count > 1 and not policy
        session = Session(model, start_warning, Attachment(), thread_count, is_concurrent)
        if policy:
            with suppress(JitDisabledError):  # attaching reports it
                policy.load_kernels()
            with session.measure_time():
                session.attachment = attach_policy(
                    model, policy, force, options.parameters, thread_count
                )
        yield session


def _apply_options(model: pyscipopt.Model, options: SolveOptions, path: Path, seed: int) -> None:
    """Seed 0 keeps SCIP's seeds."""
    if seed:
        for name in "randomseedshift", "permutationseed":
            model.setParam(f"randomization/{name}", seed)
    if options.protocol:
        model.setParam("randomization/permutevars", True)
    if options.protocol == "paper":
        model.setParams(PAPER_SETTINGS)
    if options.is_dual_task:
        model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
        model.setParams({"estimation/restarts/restartpolicy": "n", "randomization/lpseed": seed})
        if "primal_bound" in (bounds := read_initial_bounds(path)):
            model.setObjlimit(bounds["primal_bound"])
    model.setParams(filter_scip_parameters(options.parameters))


def read_initial_bounds(model_path: Path) -> dict[str, float]:
    """Return the bounds in the JSON sidecar of an ML4CO instance, if there is one."""
    path = find_sidecar(model_path, ".json")
    if path is None:
        return {}
    text = read_text(path)
    try:
        return {name: float(json.loads(text)[name]) for name in ("primal_bound", "dual_bound")}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: must hold the numbers primal_bound and dual_bound") from error
