"""The result of one solve, the same from `solve` and from every adapter."""

from collections.abc import Iterable
from ctypes import c_double
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyscipopt

from branchwise.errors import BranchwiseError
from branchwise.instances.editing import ObjectiveTransform
from branchwise.instances.getters import call_getter
from branchwise.instances.iis import Iis, find_iis
from branchwise.instances.names import get_constraints_by_name, get_variables_by_name
from branchwise.instances.start_repair import WarmStart
from branchwise.policy.learned_options import describe_missing_gap
from branchwise.policy.policy import Policy
from branchwise.policy.session import Session
from branchwise.policy.solve_request import SolveRequest
from branchwise.scip.library import get_handle, get_pointers
from branchwise.scip.result import SolveResult
from branchwise.scip.solutions import read_values
from branchwise.scip.solve_options import SolveOptions


class Solution(NamedTuple):
    objective: float
    values: dict[str, float]


@dataclass(frozen=True)
class SolveReport(SolveResult):
    """`seconds` is the wall-clock time of solving, the policy's decisions included."""

    notice: str | None = None
    parts: list[str] = field(default_factory=list)
    """The parts of the policy that were active at the end."""
    start: str | None = None
    """The file that the warm start was read from."""
    start_status: str | None = None
    """`feasible`, `completed`, `repaired` or `unused`."""
    start_summary: str | None = None
    solution: str | None = None
    """The solution file, if one was written."""
    values: dict[str, float] = field(default_factory=dict, repr=False)
    duals: dict[str, float] | None = field(default=None, repr=False)
    reduced_costs: dict[str, float] | None = field(default=None, repr=False)
    pool: list[Solution] | None = field(default=None, repr=False)
    """The best solutions that the solve found, the best first."""
    iis: Iis | None = None

    def add_notices(self, notices: Iterable[str | None]) -> SolveReport:
        return replace(self, notice="; ".join(filter(None, (self.notice, *notices))) or None)

    def as_json(self) -> dict:
        fields = {name: value for name, value in vars(self).items() if name != "values"}
        pool = None if self.pool is None else [solution.objective for solution in self.pool]
        return fields | {"pool": pool, "iis": self.iis and asdict(self.iis)}

    def summary(self) -> str:
        lines = [f"status:     {self.status}"]
        if self.objective is not None:
            lines.append(f"objective:  {self.objective:.12g}")
        if self.status != "optimal" and self.dual_bound is not None:
            gap = "" if self.gap is None else f" (gap {self.gap:.2%})"
            lines.append(f"dual bound: {self.dual_bound:.12g}{gap}")
        lines.append(f"effort:     {self.seconds:.2f} s, {self.nodes} nodes")
        if self.start_summary:
            lines.append(f"warm start: {self.start_summary}")
        if self.policy_applied:
            decisions = f"{self.decisions} decisions in {self.decision_seconds:.2f} s"
            extent = "applied with a notice" if self.notice else "applied"
            lines.append(
                f"policy:     {extent} ({', '.join(self.parts) or 'no parts'}), {decisions}"
            )
        if self.pool:
            objectives = ", ".join(f"{solution.objective:.10g}" for solution in self.pool)
            lines.append(f"pool:       {objectives}")
        if self.iis:
            lines.append("IIS:        " + "\n".join(self.iis.format_lines()))
        return "\n".join(lines)


def create_report(
    session: Session, request: SolveRequest, start: WarmStart | None, transform: ObjectiveTransform
) -> SolveReport:
    """Describe the finished solve of `session`, with objectives converted by `transform`."""
    model, attachment, policy = session.model, session.attachment, request.loaded_policy
    result = session.get_result(session.wall_seconds)
    report = SolveReport(**vars(result), parts=list(attachment.active.parts))
    if result.dual_bound is not None:
        report = replace(report, dual_bound=transform.convert_objective(result.dual_bound))
    if start:
        path = str(start.path) if start.path else None
        report = replace(
            report, start=path, start_status=start.status, start_summary=start.describe()
        )
    notices = [attachment.notice]
    if policy and attachment.applied:
        notices.append(_describe_overrides(policy, request.options))
        notices.append(describe_missing_gap(policy, model.getParam("limits/gap")))
    if result.objective is not None:
        solutions = _read_solutions(model, request.pool_size if request.pool else 1, transform)
        report = replace(report, objective=solutions[0].objective, values=solutions[0].values)
        report = replace(report, pool=solutions if request.pool else None)
        if request.duals:
            try:
                report = _add_duals(report, model, transform)
            except BranchwiseError as error:
                notices.append(f"there are no duals, since {error}")
    elif request.iis and result.status in ("infeasible", "inforunbd"):
        try:
            report = replace(report, iis=find_iis(model))
        except BranchwiseError as error:
            notices.append(f"there is no IIS: {error}")
    return report.add_notices(notices)


def _read_solutions(
    model: pyscipopt.Model, max_count: int, transform: ObjectiveTransform
) -> list[Solution]:
    scip, variables = get_handle(model), get_variables_by_name(model)
    pointers, solutions = np.array(list(variables.values()), np.uintp), []
    for solution in get_pointers("SCIPgetSols", "SCIPgetNSols", scip)[:max_count]:
        objective = call_getter(c_double, "SCIPgetSolOrigObj", scip, solution)
        values = zip(variables, read_values(model, solution, pointers).tolist(), strict=True)
        solutions.append(Solution(transform.convert_objective(objective), dict(values)))
    return solutions


def _add_duals(
    report: SolveReport, model: pyscipopt.Model, transform: ObjectiveTransform
) -> SolveReport:
    from branchwise.instances.duals import compute_duals  # SciPy is slow to import

    variables = get_variables_by_name(model)
    duals = compute_duals(model, {v: report.values[name] for name, v in variables.items()})

    def index_by_name(pointers: dict[str, int], values: dict[int, float]) -> dict[str, float]:
        return {name: transform.sign * values.get(p, 0.0) + 0.0 for name, p in pointers.items()}

    return replace(
        report,
        duals=index_by_name(get_constraints_by_name(model), duals.rows),
        reduced_costs=index_by_name(variables, duals.reduced_costs),
    )


def _describe_overrides(policy: Policy, options: SolveOptions) -> str | None:
    """Return a notice if `options` override most settings, as a file of all parameters does."""
    settings = policy.settings
    count = sum(options.parameters.get(name, value) != value for name, value in settings.items())
    if 2 * count <= len(settings):
        return None
    return f"your settings override {count} of the policy's {len(settings)} SCIP settings"
