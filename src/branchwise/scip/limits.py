"""SCIP's node and memory limits, applied to work that SCIP does not count."""

import ctypes
import sys
from ctypes import c_char_p, c_double, c_int, c_longlong, c_void_p
from typing import Any

from branchwise.scip.library import check_return_code, get_function
from branchwise.scip.solutions import get_best_solution

_MAX_SEARCH_BYTES = 200 << 20
# The rest is reserved for SCIP's own growth during a search, and for heap fragmentation.
_SEARCH_MEMORY_FRACTION = 0.5


def get_node_budget(scip: int, uncounted_node_count: int) -> int:
    """Return how many more nodes SCIP's node limits allow, given those that it has not counted."""
    budget = sys.maxsize
    for name in "nodes", "totalnodes", "stallnodes":
        limit = _get_parameter(scip, "Longint", c_longlong, f"limits/{name}")
        if limit >= 0:
            budget = min(budget, limit - _get_node_count(scip, name) - uncounted_node_count)
    return max(budget, 0)


def get_open_node_count(scip: int) -> int:
    """The node that SCIP is processing does not count."""
    return get_function("SCIPgetNNodesLeft", c_int, c_void_p)(scip)


def charge_nodes(scip: int, uncounted_node_count: int) -> int:
    """Add the uncounted nodes to SCIP's count if its open nodes could reach a node limit.

    SCIP then stops by itself, with its own status. Return the number that remains uncounted. Nodes
    are not added sooner, since SCIP scales its heuristics' effort by its node count.
    """
    # Another rule may still add two children to the current node.
    if get_node_budget(scip, uncounted_node_count) > get_open_node_count(scip) + 2:
        return uncounted_node_count
    get_function("SCIPaddNNodes", None, c_void_p, c_longlong)(scip, uncounted_node_count)
    return 0


def get_memory_budget(scip: int) -> int:
    """Return the number of bytes that a search may allocate within `limits/memory`."""
    return int(min(_MAX_SEARCH_BYTES, _SEARCH_MEMORY_FRACTION * get_free_memory(scip)))


def get_free_memory(scip: int) -> float:
    """Return the number of bytes that remain of `limits/memory`."""
    return _get_parameter(scip, "Real", c_double, "limits/memory") * 2**20 - get_used_memory(scip)


def get_used_memory(scip: int) -> int:
    return _get_count(scip, "MemTotal") + _get_count(scip, "MemExternEstim")


def _get_node_count(scip: int, limit_name: str) -> int:
    if limit_name == "totalnodes":
        return _get_count(scip, "NTotalNodes")
    incumbent = get_best_solution(scip)
    if limit_name == "stallnodes" and incumbent:
        incumbent_node_number = get_function("SCIPsolGetNodenum", c_longlong, c_void_p)(incumbent)
        return _get_count(scip, "NNodes") - incumbent_node_number
    return _get_count(scip, "NNodes")


def _get_count(scip: int, name: str) -> int:
    return get_function(f"SCIPget{name}", c_longlong, c_void_p)(scip)


def _get_parameter(scip: int, type_name: str, c_type: Any, name: str) -> Any:
    value = c_type()
    getter = get_function(f"SCIPget{type_name}Param", c_int, c_void_p, c_char_p, c_void_p)
    check_return_code(getter(scip, name.encode(), ctypes.byref(value)))
    return value.value
