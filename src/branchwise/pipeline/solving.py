"""Solving one model, with or without a policy, and writing its output files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from branchwise.instances.editing import ObjectiveTransform
from branchwise.instances.paths import find_sidecar
from branchwise.instances.solution_io import (
    STALE_SUFFIX,
    StartSource,
    add_optional_start,
    add_start,
    format_solution,
)
from branchwise.integrations.conversion import solve_in_memory
from branchwise.policy.parts.part_set import PartNames
from branchwise.policy.policy import PolicyLike
from branchwise.policy.session import prepare_solve
from branchwise.policy.solve_report import SolveReport, create_report
from branchwise.policy.solve_request import SolveRequest
from branchwise.scip.parameters import Value
from branchwise.scip.solve_options import Gap, Settings
from branchwise.storage.csv_text import format_csv
from branchwise.storage.filesystem import PathLike, check_outputs, wrap_os_error, write_atomically


def solve(
    model: Any,
    policy: PolicyLike | None = None,
    *,
    force: bool = False,
    without: PartNames = (),
    gap: Gap = None,
    time_limit: float | str | None = None,
    settings: Settings = None,
    params: Mapping[str, Value] | None = None,
    threads: int = 1,
    start: StartSource | None = None,
    solution: PathLike | None = None,
    duals: bool | PathLike | None = False,
    pool: bool | PathLike | None = False,
    pool_size: int = 10,
    iis: bool = False,
    overwrite: bool = False,
    log: bool = False,
) -> SolveReport:
    """Solve an LP or MPS file, or a PySCIPOpt, PuLP, Pyomo or CVXPY model, which gets the solution.

    `without` names parts of the policy to leave out. `settings` and then `params` apply after the
    policy. `start` is a `.sol` file or values by name, by default `NAME.sol` beside the model file.
    `solution` is a `.sol` file to write. `duals` and `pool` are True, or a CSV file to write too.
    `iis` explains an infeasible model.
    """
    request = SolveRequest(
        policy=policy, force=force, without=without, gap=gap, time_limit=time_limit,
        settings=settings, params=params, threads=threads, start=start, iis=iis,
        duals=_to_flag(duals), pool=_to_flag(pool), pool_size=pool_size,
    )  # fmt: skip
    formats = (solution, _format_solution), (duals, _format_duals), (pool, _format_pool)
    outputs = [(Path(path), f) for path, f in formats if isinstance(path, str | os.PathLike)]
    check_outputs([path for path, _ in outputs], overwrite, inputs=[model, policy, settings])
    if isinstance(model, str | os.PathLike):
        report = _solve_file(Path(model), request, log)
    else:
        report = solve_in_memory(model, request, log)
    notices = [_write_output(path, format_(report), overwrite) for path, format_ in outputs]
    if solution is not None and report.objective is not None:
        report = replace(report, solution=os.fspath(solution))
    return report.add_notices(notices)


def _to_flag(option: bool | PathLike | None) -> bool:
    return True if isinstance(option, str | os.PathLike) else option or False


def _solve_file(path: Path, request: SolveRequest, log: bool) -> SolveReport:
    with prepare_solve(
        path, request.options, request.loaded_policy, force=request.force
    ) as session:
        session.model.hideOutput(not log)
        if request.start is None:
            start, warning = add_optional_start(session.model, find_sidecar(path, ".sol"))
        else:
            start, warning = add_start(session.model, request.start), None
        session.optimize()
        return create_report(session, request, start, ObjectiveTransform()).add_notices([warning])


def _write_output(path: Path, text: str | None, overwrite: bool) -> str | None:
    """Without `text`, rename an earlier file, so that no script takes it for this result."""
    if text is not None:
        write_atomically(path, text, overwrite)
        return None
    notice = f"{path} is not written"
    if overwrite and path.exists():
        with wrap_os_error(path):
            notice += f", and the earlier file is now {path.replace(f'{path}{STALE_SUFFIX}')}"
    return notice


def _format_solution(report: SolveReport) -> str | None:
    return None if report.objective is None else format_solution(report.values, report.objective)


def _format_duals(report: SolveReport) -> str | None:
    if report.duals is None or report.reduced_costs is None:
        return None
    groups = ("dual", report.duals), ("reduced cost", report.reduced_costs)
    rows = ((label, *item) for label, values in groups for item in values.items())
    return format_csv([("type", "name", "value"), *rows])


def _format_pool(report: SolveReport) -> str | None:
    if not report.pool:
        return None
    rows = (
        (rank, solution.objective, *item)
        for rank, solution in enumerate(report.pool, 1)
        for item in solution.values.items()
    )
    return format_csv([("solution", "objective", "name", "value"), *rows])
