"""Whether an instance belongs to the family that a policy was learned on.

A fingerprint is the fraction of each class of row and of column. Classes ignore names, order,
sizes and the scale and sign of a row, so larger and rewritten instances of a family match.
"""

import math
import random
from collections import Counter
from collections.abc import Iterable, Mapping

import pyscipopt

from branchwise.scip import introspection
from branchwise.scip.introspection import Column, Row
from branchwise.scip.parameters import INFINITY

Fingerprint = dict[str, float]
MAX_DISTANCE = 0.3
_MAX_SAMPLED_ROWS = 2000
_MAX_PROTOTYPES = 64


def compute_fingerprint(model: pyscipopt.Model) -> Fingerprint:
    columns = introspection.get_columns(model)
    types = {variable: _get_variable_type(column) for variable, column in columns.items()}
    weighting = "equal" if len({abs(c.cost) for c in columns.values()} - {0}) == 1 else "varied"
    column_classes = (
        f"column {types[v]} "
        + (f"{weighting} {'cost' if c.cost > 0 else 'gain'}" if c.cost else "free")
        for v, c in columns.items()
    )
    constraints = introspection.get_constraints(model)
    if len(constraints) > _MAX_SAMPLED_ROWS:
        constraints = random.Random(0).sample(constraints, _MAX_SAMPLED_ROWS)
    row_classes = (
        _classify_row(row, types) for row in introspection.iterate_rows(model, constraints)
    )
    return _compute_fractions(column_classes) | _compute_fractions(filter(None, row_classes))


def compute_distance(first: Fingerprint, second: Fingerprint) -> float:
    """Return the larger of the Hellinger distances of the row and of the column classes."""
    squares = {"row": 0.0, "column": 0.0}
    for name in first | second:
        difference = math.sqrt(first.get(name, 0)) - math.sqrt(second.get(name, 0))
        squares["row" if name.startswith("row") else "column"] += difference**2 / 2
    return math.sqrt(max(squares.values()))


def is_in_family(family: Iterable[Fingerprint], candidate: Fingerprint) -> bool:
    return any(compute_distance(member, candidate) <= MAX_DISTANCE for member in family)


def select_prototypes(fingerprints: Iterable[Fingerprint]) -> list[Fingerprint]:
    """Return a small representative subset of `fingerprints`."""
    prototypes: list[Fingerprint] = []
    for candidate in fingerprints:
        distances = (compute_distance(member, candidate) for member in prototypes)
        if len(prototypes) < _MAX_PROTOTYPES and min(distances, default=1) > MAX_DISTANCE / 5:
            prototypes.append(candidate)
    return prototypes


def _get_variable_type(column: Column) -> str:
    if not column.integral:
        return "continuous"
    return "binary" if column.lower >= 0 and column.upper <= 1 else "integer"


def _classify_row(row: Row | str, types: Mapping[int, str]) -> str | None:
    if isinstance(row, str):
        return f"row {row}"
    coefficients = [value for value in row.coefficients if value]
    if len(coefficients) < 2:
        return None  # some modeling tools write bounds as rows
    has_lhs, has_rhs = row.lhs > -INFINITY, row.rhs < INFINITY
    min_value, max_value = min(coefficients), max(coefficients)
    if min_value < 0 < max_value:
        shape = "balance" if has_lhs and has_rhs else "link"
    elif has_lhs and has_rhs:
        shape = "partition"
    else:
        shape = "packing" if (min_value > 0) == has_rhs else "covering"
    weights = "unit" if len(set(map(abs, coefficients))) == 1 else "weighted"
    length = "pair" if len(coefficients) == 2 else "long"
    members = "+".join(sorted({types.get(variable, "binary") for variable in row.variables}))
    return f"row {shape} {weights} {length} {members}"


def _compute_fractions(classes: Iterable[str]) -> Fingerprint:
    counts = Counter(classes)
    return {name: round(count / counts.total(), 6) for name, count in counts.items()}
