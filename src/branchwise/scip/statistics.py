"""Where a solve spent its time."""

from ctypes import c_double, c_longlong, c_void_p

import pyscipopt

from branchwise.scip.library import get_function, get_handle, get_name, get_pointers

# By parameter prefix: the list of plug-ins, the prefix of their functions, and a timer.
_TIMERS = {
    "separating": ("Sepas", "sepa", "Time"),
    "heuristics": ("Heurs", "heur", "Time"),
    "propagating": ("Props", "prop", "PresolTime"),
    "constraints": ("Conshdlrs", "conshdlr", "SepaTime"),
    "branching": ("Branchrules", "branchrule", "Time"),
}
_MIN_FRACTION = 0.01


def read_time_fractions(model: pyscipopt.Model) -> dict[str, float]:
    """Return the fraction of the time that plug-ins took, by names such as `heuristics/rens`.

    A heuristic that improved the incumbent is left out, since its time was not wasted.
    """
    scip, total, fractions = get_handle(model), max(model.getSolvingTime(), 1e-6), {}
    count_solutions = get_function("SCIPheurGetNBestSolsFound", c_longlong, c_void_p)
    for group, (plural, prefix, timer) in _TIMERS.items():
        get_seconds = get_function(f"SCIP{prefix}Get{timer}", c_double, c_void_p)
        for plugin in get_pointers(f"SCIPget{plural}", f"SCIPgetN{plural}", scip):
            fraction = get_seconds(plugin) / total
            if fraction >= _MIN_FRACTION and not (prefix == "heur" and count_solutions(plugin)):
                fractions[f"{group}/{get_name(f'SCIP{prefix}GetName', plugin)}"] = round(
                    fraction, 3
                )
    return fractions


def estimate_iteration_seconds(row_count: int) -> float:
    """Return the typical time of one simplex iteration in SCIP's LP solver."""
    return 2e-6 * row_count**0.5
