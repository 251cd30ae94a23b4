"""The reference optimum of a problem, and checking a solver's result against it."""

from dataclasses import dataclass

import highspy
import numpy as np

from tools.differential.problem import INF, Problem

TIME_LIMIT = 1.5


class Reference:
    """The best verified solution from any solver, in minimised form.

    A solution is verified if it is feasible with its integers rounded and the rest solved again.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.best = problem, INF
        self._seen: set[bytes] = set()
        self.status, x = ("unknown", None) if problem.special else solve_with_highs(problem)
        self.submit(x)

    def submit(self, x: np.ndarray | None) -> None:
        problem = self.problem
        if x is None or not np.all(np.abs(x) < 1e15):
            return
        x = np.where(problem.integer, np.rint(x), x)
        if x.tobytes() in self._seen:
            return
        self._seen.add(x.tobytes())
        if not problem.special and not all(problem.integer):
            x = solve_with_highs(problem, x)[1]
        max_violation = 2e-6 if problem.special else 1e-9
        if x is not None and problem.compute_violation(x.tolist()) < max_violation:
            self.best = min(self.best, problem.sign * problem.compute_objective(x.tolist()))

    @property
    def tolerance(self) -> float:
        problem = self.problem
        size = abs(self.best - problem.sign * problem.offset) if self.best < INF else 0
        relative = 1e-5 if problem.special else 2e-6
        return problem.tolerance or relative * max(1, size) + 1e-13 * abs(problem.offset)


@dataclass
class Result:
    """What SCIP reports after one `optimize()`, with its bounds in minimised form."""

    reference: Reference
    status: str
    primal: float = INF
    dual: float = -INF
    solutions: tuple[tuple[float, list[float]], ...] = ()
    objective_limit: float = INF

    def find_error(self) -> str | None:
        reference, problem, status = self.reference, self.reference.problem, self.status
        best, tolerance = reference.best, reference.tolerance
        if status.startswith("error"):
            return status
        is_bounded = status in ("optimal", "infeasible") and self.objective_limit == INF
        if reference.status == "unbounded" and is_bounded:
            return f"status: {status}, but HiGHS says unbounded"
        if status in ("unbounded", "inforunbd"):
            is_wrong = reference.status == "optimal"
            return f"status: {status}, but HiGHS says optimal" if is_wrong else None
        if status == "infeasible":
            is_wrong = best < self.objective_limit - tolerance
            return f"status: infeasible, but {best!r} is feasible" if is_wrong else None
        if self.dual > best + tolerance:
            return f"bound: {status} with dual bound {self.dual!r}, but {best!r} is feasible"
        for index, (objective, x) in enumerate(self.solutions):
            is_near_integer = np.abs(x - np.rint(x)) <= 1e-5
            rounded = np.where(problem.integer & is_near_integer, np.rint(x), x).tolist()
            if (violation := problem.compute_violation(rounded)) > 1e-5:
                return f"violation: solution {index} is infeasible by {violation:.2g}"
            if abs(objective - (actual := problem.compute_objective(x))) > tolerance:
                return f"value: solution {index} has objective {actual!r}, not {objective!r}"
        if reference.status == "optimal" and self.primal < best - 10 * tolerance < INF:
            return f"tolerance: objective {self.primal!r} is below the optimum {best!r}"
        return None


def solve_with_highs(
    problem: Problem, fixed: np.ndarray | None = None
) -> tuple[str, np.ndarray | None]:
    """Return the status and the solution. With `fixed`, the integers take those values."""
    # HiGHS refuses to run if its process-wide scheduler has another thread count.
    highspy.Highs.resetGlobalScheduler(True)
    highs = highspy.Highs()
    options = {"output_flag": False, "threads": 1, "time_limit": TIME_LIMIT}
    for name, value in (options | {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0}).items():
        highs.setOptionValue(name, value)
    lower, upper, count = np.array(problem.lower), np.array(problem.upper), len(problem.cost)
    if fixed is not None:
        lower, upper = (np.where(problem.integer, fixed, bounds) for bounds in (lower, upper))
        highs.setOptionValue("primal_feasibility_tolerance", 1e-9)
    indices = np.arange(count, dtype=np.int32)
    highs.addVars(count, lower, upper)
    highs.changeColsCost(count, indices, problem.sign * np.array(problem.cost))
    if fixed is None:
        highs.changeColsIntegrality(count, indices, np.array(problem.integer, np.uint8))
    for lhs, terms, rhs in problem.rows + problem.handler_rows:
        columns = np.array(list(terms), np.int32)
        highs.addRow(lhs, rhs, len(terms), columns, np.array(list(terms.values())))
    highs.run()
    status = highs.getModelStatus().name[1:].lower()
    is_feasible = highs.getInfo().primal_solution_status == 2
    return status, np.array(highs.getSolution().col_value) if is_feasible else None
