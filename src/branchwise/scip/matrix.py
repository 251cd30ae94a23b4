"""The linear part of a model's original problem, read into arrays."""

import ctypes
from ctypes import c_double, c_int, c_uint, c_void_p
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyscipopt
from scipy import sparse

from branchwise.linear_problem import LinearProblem
from branchwise.scip import introspection
from branchwise.scip.library import get_handle, map_function, wrap_pointers
from branchwise.scip.solutions import get_objective_sign


class OriginalProblem(NamedTuple):
    problem: LinearProblem
    """A relaxation of the model, if that has other constraints."""
    variables: np.ndarray
    """The `SCIP_VAR*` of each column, in the order of their creation."""
    constraints: np.ndarray
    """The `SCIP_CONS*` of each row."""


def read_original_problem(model: pyscipopt.Model) -> OriginalProblem:
    """Return the linear constraints that every solution must satisfy, and all the variables."""
    scip = get_handle(model)

    def read(name: str, c_type: Any, *arguments: Any) -> np.ndarray:
        return np.fromiter(map_function(name, c_type, *arguments), np.dtype(c_type))

    def read_bounds(name: str, *arguments: Any) -> np.ndarray:
        values = read(name, c_double, *arguments)
        return np.where(abs(values) < model.infinity(), values, np.copysign(np.inf, values))

    variables = np.array(introspection.get_original_variables(model), np.uintp)
    variables = variables[
        read("SCIPvarGetIndex", c_int, wrap_pointers(variables.tolist())).argsort()
    ]
    columns = list(wrap_pointers(variables.tolist()))
    constraints = introspection.get_linear_constraints(model)
    is_required = read("SCIPconsIsChecked", c_uint, wrap_pointers(constraints)) > read(
        "SCIPconsIsModifiable", c_uint, wrap_pointers(constraints)
    )
    constraints = list(compress(constraints, is_required))
    rows = list(wrap_pointers(constraints))
    lengths = read("SCIPgetNVarsLinear", c_int, scip, rows)

    def read_entries(name: str, dtype: type) -> np.ndarray:
        addresses = map_function(name, c_void_p, scip, rows)
        chunks = map(ctypes.string_at, addresses, (8 * lengths).tolist(), strict=True)
        return np.frombuffer(b"".join(chunks), dtype)

    members, order = read_entries("SCIPgetVarsLinear", np.uintp), variables.argsort()
    indices = order[np.searchsorted(variables, members, sorter=order) % max(len(order), 1)]
    row_indices = np.repeat(np.arange(len(rows)), lengths)
    matrix = sparse.csr_array(
        (read_entries("SCIPgetValsLinear", np.float64), (row_indices, indices)),
        (len(rows), len(columns)),
    )
    matrix.eliminate_zeros()
    # A negated variable is not among `variables`, so its rows are left out.
    is_known = np.bincount(row_indices, variables[indices] != members, len(rows)) == 0
    problem = LinearProblem(
        get_objective_sign(model) * read("SCIPvarGetObj", c_double, columns),
        read_bounds("SCIPvarGetLbOriginal", columns),
        read_bounds("SCIPvarGetUbOriginal", columns),
        read("SCIPvarGetType", c_int, columns) != introspection.CONTINUOUS,
        matrix[is_known],
        read_bounds("SCIPgetLhsLinear", scip, rows)[is_known],
        read_bounds("SCIPgetRhsLinear", scip, rows)[is_known],
    )
    return OriginalProblem(problem, variables, np.array(constraints, np.uintp)[is_known])
