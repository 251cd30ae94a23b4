"""PuLP: `problem.solve(branchwise.pulp_solver("mine.policy"))`."""

import copy
from typing import Any

import pulp
import pyscipopt

from branchwise.instances.editing import ObjectiveTransform
from branchwise.instances.names import get_constraints_by_name, get_variables_by_name
from branchwise.integrations.adapter import Adapter, AdapterMixin, is_part_switch, split_options
from branchwise.policy.policy import PolicyLike
from branchwise.policy.solve_request import SolveRequest
from branchwise.scip.solve_options import parse_fraction

MODEL_TYPE = pulp.LpProblem


class _Solver(AdapterMixin, pulp.SCIP_PY):
    def buildSolverModel(self, lp: pulp.LpProblem) -> None:
        """Let PuLP build the model without the options that the adapter handles."""
        builder = copy.copy(self)
        builder.optionsDict = self.optionsDict | {"warmStart": False}
        builder.options = [
            text for pair in self._parse_options() if not is_part_switch(*pair) for text in pair
        ]
        pulp.SCIP_PY.buildSolverModel(builder, lp)

    def callSolver(self, lp: pulp.LpProblem, **options: Any) -> Any:
        start = {}
        if self.optionsDict.get("warmStart"):
            pairs = zip(_list_pointers(lp.solverModel), lp.exported_variables(), strict=True)
            start = {pointer: x.varValue for pointer, x in pairs if x.varValue is not None}
        names = [name for name, _ in self._parse_options()]
        self.adapter.prepare(lp.solverModel, names, start, _get_transform(lp))
        return super().callSolver(lp, **options)

    def findSolutionValues(self, lp: pulp.LpProblem, result: Any = None) -> Any:
        report = self.adapter.finish()
        if report.duals is not None and report.reduced_costs is not None:
            model = lp.solverModel
            names = {pointer: name for name, pointer in get_variables_by_name(model).items()}
            for pointer, x in zip(_list_pointers(model), lp.exported_variables(), strict=True):
                x.dj = report.reduced_costs[names[pointer]]
            for name, row in zip(get_constraints_by_name(model), lp.constraints(), strict=True):
                row.pi = report.duals[name]
        return super().findSolutionValues(lp, result)

    def copy(self) -> _Solver:
        return copy.deepcopy(self)

    def toDict(self) -> dict[str, Any]:
        """Name no solver of PuLP's, so that `getSolverFromDict` can't drop the policy silently."""
        is_plain = self.adapter.request == SolveRequest()
        return super().toDict() | ({} if is_plain else {"solver": "branchwise.pulp_solver"})

    to_dict = toDict

    def _parse_options(self) -> list[tuple[str, Any]]:
        """PuLP takes `"name=value"`, or a name followed by its value."""
        options, pairs = iter(self.options), []
        for option in options:
            name, equals, value = option.partition("=")
            pairs.append((name, value if equals else next(options)))
        return pairs


def pulp_solver(policy: PolicyLike | None = None, **options: Any) -> pulp.SCIP_PY:
    """Return `pulp.SCIP_PY` with a policy. `options` are its own, or fields of `SolveRequest`."""
    request_options, pulp_options = split_options(options)
    if isinstance(pulp_options.get("gapRel"), str):
        pulp_options["gapRel"] = parse_fraction("gapRel", pulp_options["gapRel"])
    solver = _Solver(**pulp_options)
    solver.adapter = Adapter(SolveRequest(policy=policy, **request_options))
    return solver


def solve_model(problem: pulp.LpProblem, adapter: Adapter, log: bool) -> None:
    solver = _Solver(msg=log)
    solver.adapter = adapter
    solver.solve(problem)


def build_scip_model(problem: pulp.LpProblem) -> pyscipopt.Model:
    """Return `problem` as a SCIP model, without the values of an earlier solve as a start."""
    # `resolve` reuses the solver model of the last solve.
    previous_model = getattr(problem, "solverModel", None)
    was_empty, dummy = problem.fixObjective()
    try:
        pulp.SCIP_PY(msg=False).buildSolverModel(problem)
        _get_transform(problem).apply(problem.solverModel)
        return problem.solverModel
    finally:
        problem.restoreObjective(was_empty, dummy)
        problem.solverModel = previous_model


def _list_pointers(model: pyscipopt.Model) -> list[int]:
    """Return each `SCIP_VAR*` in PuLP's order. SCIP's own order is by type."""
    return [variable.ptr() for variable in sorted(model.getVars(), key=lambda x: x.getIndex())]


def _get_transform(problem: pulp.LpProblem) -> ObjectiveTransform:
    return ObjectiveTransform(offset=problem.objective.constant)
