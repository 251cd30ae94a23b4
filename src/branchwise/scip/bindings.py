"""SCIP's public C functions, callable from kernels. Pointers are passed as integers."""

from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from branchwise.jit import jit_function
from branchwise.scip import library

library.require_supported()

POINTER, REAL, INT, LONG = types.intp, types.float64, types.int32, types.int64
_POINTERS, _REALS = types.CPointer(POINTER), types.CPointer(REAL)

AT_LOWER, BASIC, AT_UPPER, FREE = range(4)
BINARY, INTEGER, IMPLIED_INTEGER, CONTINUOUS = range(4)
DOWN, UP = range(2)


def _bind(name: str, return_type: Any, *argument_types: Any) -> Any:
    # The symbol table is shared with every other SCIP in the process, hence the prefix.
    llvmlite.binding.add_symbol(f"branchwise_{name}", library.get_address(f"SCIP{name}"))
    return types.ExternalFunction(f"branchwise_{name}", return_type(*argument_types))


get_infinity = _bind("infinity", REAL, POINTER)
get_feasibility_tolerance = _bind("feastol", REAL, POINTER)
is_equal = _bind("isEQ", INT, POINTER, REAL, REAL)
get_depth = _bind("getDepth", INT, POINTER)
get_lp_count = _bind("getNLPs", LONG, POINTER)
get_lp_objective = _bind("getLPObjval", REAL, POINTER)
has_lp_basis = _bind("isLPSolBasic", INT, POINTER)
get_cutoff_bound = _bind("getCutoffbound", REAL, POINTER)
get_primal_bound = _bind("getPrimalbound", REAL, POINTER)
get_best_solution = _bind("getBestSol", POINTER, POINTER)
get_solution_value = _bind("getSolVal", REAL, POINTER, POINTER, POINTER)
get_column_count = _bind("getNLPCols", INT, POINTER)
get_row_count = _bind("getNLPRows", INT, POINTER)
get_basis_indices = _bind("getLPBasisInd", INT, POINTER, POINTER)
get_basis_inverse_row = _bind("getLPBInvRow", INT, POINTER, INT, POINTER, POINTER, POINTER)
branch_on_variable = _bind("branchVar", INT, POINTER, POINTER, POINTER, POINTER, POINTER)
start_strong_branching = _bind("startStrongbranch", INT, POINTER, INT)
end_strong_branching = _bind("endStrongbranch", INT, POINTER)
run_strong_branching = _bind(
    "getVarStrongbranchFrac", INT, POINTER, POINTER, INT, INT, *[POINTER] * 9
)
get_loose_objective = _bind("getLPLooseObjval", REAL, POINTER)
has_all_columns = _bind("allColsInLP", INT, POINTER)
create_lp_solution = _bind("createLPSol", INT, POINTER, POINTER, POINTER)
set_solution_value = _bind("setSolVal", INT, POINTER, POINTER, POINTER, REAL)
try_solution = _bind("trySolFree", INT, POINTER, POINTER, *[INT] * 5, POINTER)
update_pseudocost = _bind("updateVarPseudocost", INT, POINTER, POINTER, REAL, REAL, REAL)
create_cut = _bind("createEmptyRowSepa", INT, *[POINTER] * 4, REAL, REAL, *[INT] * 3)
add_row_entries = _bind("addVarsToRow", INT, POINTER, POINTER, INT, POINTER, POINTER)
add_cut = _bind("addRow", INT, POINTER, POINTER, INT, POINTER)
release_row = _bind("releaseRow", INT, POINTER, POINTER)

get_variable_column = _bind("varGetCol", POINTER, POINTER)
get_variable_type = _bind("varGetType", INT, POINTER)
is_implied_integer = _bind("varIsImpliedIntegral", INT, POINTER)
get_variable_priority = _bind("varGetBranchPriority", INT, POINTER)
get_variable_average = _bind("varGetAvgSol", REAL, POINTER)
get_variable_root_value = _bind("varGetRootSol", REAL, POINTER)
get_pseudocost = _bind("getVarPseudocostVal", REAL, POINTER, POINTER, REAL)
get_run_pseudocost_count = _bind("getVarPseudocostCountCurrentRun", REAL, POINTER, POINTER, INT)
get_pseudocost_count = _bind("getVarPseudocostCount", REAL, POINTER, POINTER, INT)
get_mean_pseudocost = _bind("getAvgPseudocost", REAL, POINTER, REAL)
get_total_pseudocost_count = _bind("getPseudocostCount", REAL, POINTER, INT, INT)
get_mean_inferences = _bind("getVarAvgInferences", REAL, POINTER, POINTER, INT)
get_mean_cutoffs = _bind("getVarAvgCutoffs", REAL, POINTER, POINTER, INT)

get_column_variable = _bind("colGetVar", POINTER, POINTER)
get_column_index = _bind("colGetLPPos", INT, POINTER)
get_column_objective = _bind("colGetObj", REAL, POINTER)
get_column_lower = _bind("colGetLb", REAL, POINTER)
get_column_upper = _bind("colGetUb", REAL, POINTER)
get_column_value = _bind("colGetPrimsol", REAL, POINTER)
get_column_status = _bind("colGetBasisStatus", INT, POINTER)
get_column_length = _bind("colGetNLPNonz", INT, POINTER)
get_column_age = _bind("colGetAge", INT, POINTER)
get_reduced_cost = _bind("getColRedcost", REAL, POINTER, POINTER)

get_row_index = _bind("rowGetLPPos", INT, POINTER)
get_row_lhs = _bind("rowGetLhs", REAL, POINTER)
get_row_rhs = _bind("rowGetRhs", REAL, POINTER)
get_row_constant = _bind("rowGetConstant", REAL, POINTER)
get_row_norm = _bind("rowGetNorm", REAL, POINTER)
get_row_dual = _bind("rowGetDualsol", REAL, POINTER)
get_row_status = _bind("rowGetBasisStatus", INT, POINTER)
get_row_age = _bind("rowGetAge", INT, POINTER)
get_row_length = _bind("rowGetNLPNonz", INT, POINTER)

_get_columns = _bind("getLPCols", _POINTERS, POINTER)
_get_rows = _bind("getLPRows", _POINTERS, POINTER)
_get_candidates = _bind("getLPBranchCands", INT, *[POINTER] * 7)
_get_column_rows = _bind("colGetRows", _POINTERS, POINTER)
_get_column_values = _bind("colGetVals", _REALS, POINTER)
_get_row_columns = _bind("rowGetCols", _POINTERS, POINTER)
_get_row_values = _bind("rowGetVals", _REALS, POINTER)


@intrinsic
def _cast_to_pointers(typing_context: Any, address: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(_POINTERS))

    return _POINTERS(POINTER), generate_code


@jit_function
def check_return_code(return_code: int) -> None:
    if return_code != library.OKAY:
        raise RuntimeError("a SCIP function returned an error code")


@jit_function
def get_lp_columns(scip: int) -> np.ndarray:
    return numba.carray(_get_columns(scip), get_column_count(scip))


@jit_function
def get_lp_rows(scip: int) -> np.ndarray:
    return numba.carray(_get_rows(scip), get_row_count(scip))


@jit_function
def get_column_entries(column: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the LP rows that contain `column`, and its coefficients in them."""
    length = get_column_length(column)
    rows = numba.carray(_get_column_rows(column), length)
    return rows, numba.carray(_get_column_values(column), length)


@jit_function
def get_row_entries(row: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the LP columns of `row`, and their coefficients."""
    length = get_row_length(row)
    return numba.carray(_get_row_columns(row), length), numba.carray(_get_row_values(row), length)


@jit_function
def get_branching_candidates(scip: int) -> np.ndarray:
    """Return the fractional variables with the highest branching priority."""
    array, count = np.zeros(1, np.intp), np.zeros(1, np.int32)
    check_return_code(_get_candidates(scip, array.ctypes.data, 0, 0, 0, count.ctypes.data, 0))
    return numba.carray(_cast_to_pointers(array[0]), count[0]).copy()


@jit_function
def get_lp_values(variables: np.ndarray) -> np.ndarray:
    values = np.empty(len(variables))
    for k in range(len(variables)):
        values[k] = get_column_value(get_variable_column(variables[k]))
    return values


@jit_function
def get_cutoff_gap(scip: int) -> float:
    return get_cutoff_bound(scip) - get_lp_objective(scip)
