"""Which of the parts that depend on a matrix's structure can do anything on a family."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from branchwise.instances.reader import open_model
from branchwise.policy.parts.base import Part
from branchwise.policy.parts.cuts import StructureCuts, find_separators
from branchwise.policy.parts.inference import Inference
from branchwise.policy.parts.lazy import LazyRows, classify_rows

_MAX_BINDING_FRACTION = 0.05
_MIN_LAZY_FRACTION = 0.2
_MIN_CUT_COUNT = 3


@dataclass(frozen=True)
class Structure:
    has_cuts: bool = False
    """Whether our separators cut off the solution of the LP relaxation."""
    is_integral: bool = False
    """Whether clause learning applies."""
    lazy_row_classes: tuple[int, ...] = ()

    def adapt_part(self, part: Part) -> Part | None:
        """Return `part` as it applies to this family, or None if it could do nothing."""
        match part:
            case StructureCuts():
                return part if self.has_cuts else None
            case Inference():
                return part if self.is_integral else None
            case LazyRows(has_links=False):
                classes = self.lazy_row_classes
                return replace(part, row_classes=classes) if classes else None
        return part


def analyze_structure(path: Path, time_limit: float) -> Structure:
    """A class of rows is lazy if few of them have a non-zero dual in the LP relaxation."""
    from scipy.optimize import linprog

    from branchwise.cuts.buffer import create_buffer
    from branchwise.inference.scaling import scale_to_integers
    from branchwise.scip.matrix import read_original_problem

    with open_model(path) as model:
        problem = read_original_problem(model).problem
    if not problem.matrix.nnz:
        return Structure()
    matrix, sides = problem.inequalities
    bounds = np.column_stack([problem.lower, problem.upper])
    relaxation = linprog(
        problem.costs, matrix, sides, bounds=bounds, options={"time_limit": time_limit}
    )
    lazy_classes: list[int] = []
    buffer = create_buffer()
    if relaxation.success:
        for separate in find_separators(problem):
            separate(relaxation.x, buffer)
        row_classes = classify_rows(problem)
        classes = np.concatenate([row_classes[np.isfinite(s)] for s in (problem.rhs, problem.lhs)])
        is_binding = relaxation.ineqlin.marginals != 0
        lazy_classes = [
            int(value) for value in np.unique(classes)
            if value and is_binding[classes == value].mean() < _MAX_BINDING_FRACTION
        ]  # fmt: skip
        if np.isin(row_classes, lazy_classes).mean() < _MIN_LAZY_FRACTION:
            lazy_classes = []
    is_integral = scale_to_integers(problem) is not None
    return Structure(bool(buffer.sizes[0] >= _MIN_CUT_COUNT), is_integral, tuple(lazy_classes))
