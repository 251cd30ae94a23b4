"""The objective bounds that a running search exchanges with SCIP, in its transformed problem."""

import math
from ctypes import c_double, c_int, c_uint, c_void_p

import pyscipopt

from branchwise.scip.library import check_return_code, get_function, get_handle

# SCIP compares with tolerances, so a gap must be this much within its limit, and not too small.
_GAP_MARGIN, _MIN_GAP = 0.999, 1e-5
_CUTOFF_MARGIN, _INTEGRAL_MARGIN = 1e-6, 0.01


def get_cutoff(scip: int) -> float:
    return _get_real(scip, "Cutoffbound")


def has_primal_bound(model: pyscipopt.Model) -> bool:
    """It takes an incumbent or an objective limit. The cutoff is finite on any bounded model."""
    return not model.isInfinity(abs(model.getPrimalbound()))


def is_lp_cut_off(model: pyscipopt.Model) -> bool:
    return model.getLPSolstat() == pyscipopt.SCIP_LPSOLSTAT.OBJLIMIT


def get_lp_objective(scip: int) -> float:
    return _get_real(scip, "LPObjval")


def get_node_bound(scip: int) -> float:
    return _get_real(scip, "LocalLowerbound")


def round_cutoff(scip: int, cutoff: float) -> tuple[float, float]:
    """Return a cutoff of at least `cutoff`, and the dual bound if no solution is below it."""
    if not get_function("SCIPisObjIntegral", c_uint, c_void_p)(scip):
        return cutoff, cutoff
    value = math.ceil(cutoff)
    return value + _INTEGRAL_MARGIN, value + 1


def get_gap_cutoff(model: pyscipopt.Model) -> float:
    """Return a dual bound at which the user's gap limit is reached, or infinity."""
    scip, gap = get_handle(model), model.getParam("limits/gap")
    difference = model.getParam("limits/absgap")
    if max(gap, difference) < _MIN_GAP or not model.getNLimSolsFound():
        return math.inf
    difference = max(difference, abs(model.getPrimalbound()) * gap / (1 + gap))
    scale = _get_real(scip, "TransObjscale")
    return _get_real(scip, "Upperbound") - _GAP_MARGIN * difference / scale


def raise_node_bound(scip: int, bound: float) -> None:
    """Near the cutoff, SCIP would cut off the node that the search is still working on."""
    cutoff = get_cutoff(scip)
    if -math.inf < bound < cutoff - _CUTOFF_MARGIN * max(1.0, abs(cutoff)):
        update = get_function("SCIPupdateLocalLowerbound", c_int, c_void_p, c_double)
        check_return_code(update(scip, bound))


def _get_real(scip: int, name: str) -> float:
    return get_function(f"SCIPget{name}", c_double, c_void_p)(scip)
