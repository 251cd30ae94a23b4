"""Building a problem in SCIP."""

from typing import Any

import pyscipopt
from pyscipopt import SCIP_RESULT, quicksum

from tools.differential.problem import INF, Problem, Row
from tools.differential.reference import TIME_LIMIT


class RowHandler(pyscipopt.Conshdlr):
    """Adds each of `rows`, which have positive coefficients and an rhs, once it is violated."""

    def __init__(self, rows: list[Row], x: list) -> None:
        self.rows, self.x = rows, x

    def find_violated(self, solution: Any) -> list[Row]:
        def compute_activity(terms: dict[int, float]) -> float:
            return sum(a * self.model.getSolVal(solution, self.x[j]) for j, a in terms.items())

        return [row for row in self.rows if compute_activity(row[1]) > row[2] + 1e-5]

    def conscheck(self, constraints: list, solution: Any, *flags: bool) -> dict:
        is_violated = self.find_violated(solution)
        return {"result": SCIP_RESULT.INFEASIBLE if is_violated else SCIP_RESULT.FEASIBLE}

    def consenfolp(self, *arguments: Any) -> dict:
        for row in self.find_violated(None)[:1]:
            add_row(self.model, self.x, row)
            return {"result": SCIP_RESULT.CONSADDED}
        return {"result": SCIP_RESULT.FEASIBLE}

    consenfops = consenfolp

    def conslock(self, constraint: None, locktype: int, positive: int, negative: int) -> None:
        for j in {j for _, terms, _ in self.rows for j in terms}:
            variable = self.model.getTransformedVar(self.x[j])
            self.model.addVarLocksType(variable, locktype, negative, positive)


def build_scip_model(problem: Problem, reoptimise: bool = False) -> tuple[pyscipopt.Model, list]:
    """Return the model and its variables."""
    model = pyscipopt.Model()
    model.hideOutput()
    if reoptimise:
        model.enableReoptimization()
    x: list = []
    columns = zip(problem.lower, problem.upper, problem.integer, problem.cost, strict=True)
    for lower, upper, is_integer, cost in columns:
        variable_type = "C" if not is_integer else "B" if (lower, upper) == (0, 1) else "I"
        bounds = _finite_or_none(lower), _finite_or_none(upper)
        x.append(model.addVar(f"x{len(x)}", variable_type, *bounds, cost))
    model.addObjoffset(problem.offset)
    if problem.maximise:
        model.setMaximize()
    for row in problem.rows:
        add_row(model, x, row)
    for constraint in problem.special:
        _add_special(model, x, constraint)
    if problem.handler_rows:
        handler = RowHandler(problem.handler_rows, x)
        model.includeConshdlr(
            handler, "rows", "", enfopriority=-10, chckpriority=-10, needscons=False
        )
        model.setParams({"misc/usesymmetry": 0, "constraints/components/maxprerounds": 0})
    model.setParam("limits/time", TIME_LIMIT)
    return model, x


def add_row(model: pyscipopt.Model, x: list, row: Row) -> None:
    lhs, terms, rhs = row
    activity = quicksum(a * x[j] for j, a in terms.items())
    model.addCons(pyscipopt.ExprCons(activity, _finite_or_none(lhs), _finite_or_none(rhs)))


def _add_special(model: pyscipopt.Model, x: list, constraint: tuple) -> None:
    match constraint:
        case "indicator", switch, columns, rhs:
            model.addConsIndicator(quicksum(x[j] for j in columns) <= rhs, x[switch])
        case "sos1", columns:
            model.addConsSOS1([x[j] for j in columns], [1, 2, 3])
        case "sos2", columns:
            model.addConsSOS2([x[j] for j in columns], [1, 2, 3, 4])
        case "quadratic", u, v, a, b, factor, rhs:
            model.addCons(x[u] ** 2 + factor * x[u] * x[v] + 3 * x[a] * x[b] <= rhs)
        case "semicontinuous", j, lower:
            model.addConsDisjunction([x[j] <= 0, x[j] >= lower])
        case "xor", columns:
            model.addConsXor([x[j] for j in columns], True)
        case "and", columns, result:
            model.addConsAnd([x[j] for j in columns], x[result])
        case "cardinality", columns, max_count:
            model.addConsCardinality([x[j] for j in columns], max_count)


def _finite_or_none(value: float) -> float | None:
    return value if abs(value) < INF else None
