"""Learning the `primal` part from the root LPs and the solutions of training instances."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from branchwise.instances.discovery import Instance
from branchwise.policy.parts.primal import Primal
from branchwise.policy.policy import Policy
from branchwise.policy.session import prepare_solve
from branchwise.primal.prediction import History, RootLp, fit_predictor
from branchwise.scip.solutions import get_best_solution, read_values
from branchwise.scip.solve_options import SolveOptions
from branchwise.storage.arrays import save_arrays

_MIN_SAMPLE_COUNT = 2


@dataclass(frozen=True)
class Predictor:
    instance_names: list[str]
    history: History
    weights: np.ndarray

    def update_part(self, part: Primal, excluded_name: str | None) -> Primal:
        keys, solutions = self.history
        is_kept = [name != excluded_name for name in self.instance_names[: len(solutions)]]
        return replace(part, weights=self.weights, keys=keys, solutions=solutions[is_kept])


def record_sample(
    instance: Instance, policy: Policy, options: SolveOptions, time_limit: float, path: Path
) -> None:
    """Solve with a policy that has a `primal` part. Save the root LP and the best solution."""
    with prepare_solve(instance.path, options, policy) as session:
        model, host = session.model, session.attachment
        model.setParams({"limits/time": time_limit, "misc/catchctrlc": False})
        session.optimize()
        root, solution = Primal.get_root_lp(host), get_best_solution(model)
        if root and solution and len(root.keys):
            problem, variables, _ = host.get_original_problem()
            values = np.rint(read_values(model, solution, variables[problem.is_integer]))
            save_arrays(path, name=instance.name, solution=values, **root._asdict())


def train_predictor(paths: Iterable[Path]) -> Predictor | None:
    samples = []
    for path in sorted(paths):
        with np.load(path) as arrays:
            samples.append(dict(arrays))
    if len(samples) < _MIN_SAMPLE_COUNT:
        return None
    roots = [RootLp(*(sample[name] for name in RootLp._fields)) for sample in samples]
    history, weights = fit_predictor(roots, [sample["solution"] for sample in samples])
    return Predictor([str(sample["name"]) for sample in samples], history, weights)
