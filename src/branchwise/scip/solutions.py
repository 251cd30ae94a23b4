"""Reading and submitting solutions as arrays."""

import ctypes
import math
from ctypes import c_double, c_uint, c_void_p

import numpy as np
import pyscipopt

from branchwise.scip.library import call, get_function, get_handle

LP_SOLUTION = 0


def get_objective_sign(model: pyscipopt.Model) -> int:
    """Return the factor that converts the user's objective to minimized form."""
    return -1 if model.getObjectiveSense() == "maximize" else 1


def get_best_solution(model: pyscipopt.Model | int) -> int:
    """Return the `SCIP_SOL*` of the incumbent, or 0."""
    scip = model if isinstance(model, int) else get_handle(model)
    return get_function("SCIPgetBestSol", c_void_p, c_void_p)(scip) or 0


def get_best_objective(model: pyscipopt.Model) -> float:
    """Return the incumbent's objective in minimized form. An objective limit does not count."""
    if not (solution := get_best_solution(model)):
        return math.inf
    get_objective = get_function("SCIPgetSolOrigObj", c_double, c_void_p, c_void_p)
    return get_objective_sign(model) * get_objective(get_handle(model), solution)


def get_transformed_variables(model: pyscipopt.Model, variables: np.ndarray) -> np.ndarray:
    transformed = np.empty_like(variables)
    call("SCIPgetTransformedVars", model, len(variables), variables, transformed)
    return transformed


def read_values(model: pyscipopt.Model, solution: int, variables: np.ndarray) -> np.ndarray:
    values = np.empty(len(variables))
    call("SCIPgetSolVals", model, c_void_p(solution), len(variables), variables, values)
    return values


def submit_solution(model: pyscipopt.Model, variables: np.ndarray, values: np.ndarray) -> bool:
    """Let SCIP check the values of all original variables. Return whether it stored them."""
    checks = False, False, True, True, True
    return _store_solution("SCIPtrySolFree", model, variables, values, *checks)


def add_solution(model: pyscipopt.Model, variables: np.ndarray, values: np.ndarray) -> bool:
    """Like `submit_solution`, for values that a complete copy of `model` has accepted."""
    return _store_solution("SCIPaddSolFree", model, variables, values)


def _store_solution(
    name: str, model: pyscipopt.Model, variables: np.ndarray, values: np.ndarray, *flags: bool
) -> bool:
    solution, is_stored = c_void_p(), c_uint()
    call("SCIPcreateOrigSol", model, ctypes.byref(solution), None)
    call("SCIPsetSolVals", model, solution, len(variables), variables, values.astype(float))
    call(name, model, ctypes.byref(solution), *flags, ctypes.byref(is_stored))
    return bool(is_stored)
