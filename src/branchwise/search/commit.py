"""Committing the engine's result to SCIP: solutions, pseudocost updates and open nodes.

A child usually holds the full path to an open node. That is invalid under SCIP's dynamic symmetry
handling: lexicographic reduction orders variables by the branchings of a node and all its siblings,
orbital reduction only by those of the node, and with two orders they can cut off every optimum.
On a model with symmetry, siblings therefore branch on the same variables, and the rest of each path
is deferred until SCIP reaches that child.
"""

import ctypes
from collections import defaultdict
from ctypes import c_double, c_int, c_longlong, c_void_p
from typing import NamedTuple

import numpy as np
from numba import float64

from branchwise.engine.pseudocosts import Pseudocosts
from branchwise.engine.state import ROOT
from branchwise.engine.structs import get_numba_type
from branchwise.jit import kernel
from branchwise.scip import bindings as c
from branchwise.scip.library import check_return_code, get_function

_MAX_UPDATE_COUNT = 16
_PSEUDOCOSTS = get_numba_type(Pseudocosts)


class BoundChange(NamedTuple):
    variable: int
    is_lower_bound: bool
    value: float


class NodePath(NamedTuple):
    path: list[BoundChange]
    dual_bound: float


Deferred = dict[int, list[NodePath]]
"""Maps a SCIP node's number to the open nodes below it that are not yet in SCIP's tree."""


@kernel(c.POINTER, float64[::1], c.POINTER[::1])
def submit_solution(scip: int, values: np.ndarray, handles: np.ndarray) -> bool:
    """Submit SCIP's LP solution with `values` in the engine's columns. Return if SCIP stored it."""
    # One buffer for both outputs, read last: numba frees an array after its last use, even if its
    # address is still needed.
    outputs = np.zeros(2, np.intp)
    solution, is_stored = outputs.ctypes.data, outputs[1:].ctypes.data
    c.check_return_code(c.create_lp_solution(scip, solution, 0))
    for j in range(len(values)):
        c.check_return_code(c.set_solution_value(scip, outputs[0], handles[j], values[j]))
    c.check_return_code(c.try_solution(scip, solution, False, False, True, True, True, is_stored))
    return outputs[1] != 0


@kernel(c.POINTER, _PSEUDOCOSTS, _PSEUDOCOSTS, c.POINTER[::1])
def commit_pseudocosts(
    scip: int, initial: Pseudocosts, final: Pseudocosts, handles: np.ndarray
) -> None:
    """Give SCIP the mean of each column's new observations, once for each up to a limit."""
    for j in range(len(handles)):
        for up in range(2):
            count = final.counts[j, up] - initial.counts[j, up]
            total = final.means[j, up] * final.counts[j, up]
            total -= initial.means[j, up] * initial.counts[j, up]
            for _ in range(min(int(count), _MAX_UPDATE_COUNT)):
                gain = max(total / count, 0.0)
                c.check_return_code(c.update_pseudocost(scip, handles[j], 2.0 * up - 1, gain, 1.0))


def commit_open_nodes(
    scip: int, branches: np.ndarray, open_nodes: np.ndarray, handles: list[int], deferred: Deferred
) -> None:
    """Create children of SCIP's node that cover the `open_nodes` of a `SearchResult`."""
    nodes = [
        NodePath(_trace_path(branches, index, handles), bound)
        for index, bound in open_nodes.tolist()
    ]
    if get_function("SCIPgetSymmetryNGenerators", c_int, c_void_p)(scip):
        _commit_first_split(scip, nodes, deferred)
    else:
        for node in nodes:
            create_child(scip, node)


def commit_deferred(scip: int, deferred: Deferred) -> bool:
    """Continue an earlier search at SCIP's node. Return whether that processed the node."""
    focus_node = get_function("SCIPgetFocusNode", c_void_p, c_void_p)(scip)
    nodes = deferred.pop(_get_node_number(focus_node), None)
    return nodes is not None and _commit_first_split(scip, nodes, deferred)


def _commit_first_split(scip: int, nodes: list[NodePath], deferred: Deferred) -> bool:
    """Branch along the paths' common prefix and on the variable at which they first differ.

    Return False, with no child created, if one path covers all of SCIP's node.
    """
    prefix: list[BoundChange] = []
    while nodes and nodes[0].path:
        groups = defaultdict(list)
        for path, bound in nodes:
            if _is_feasible(path[0]):
                groups[path[0]].append(NodePath(path[1:], bound))
        if len(groups) == 2:
            for change, group in groups.items():
                _create_deferring_child(scip, [*prefix, change], group, deferred)
            return True
        prefix += filter(_is_tightening, groups)
        nodes = next(iter(groups.values()), [])
    if nodes and prefix:
        _create_deferring_child(scip, prefix, nodes, deferred)
    return not nodes or bool(prefix)


def _create_deferring_child(
    scip: int, path: list[BoundChange], descendants: list[NodePath], deferred: Deferred
) -> None:
    child = create_child(scip, NodePath(path, min(node.dual_bound for node in descendants)))
    if descendants[0].path:
        deferred[_get_node_number(child)] = descendants


def _trace_path(branches: np.ndarray, index: float, handles: list[int]) -> list[BoundChange]:
    path = []
    while index != ROOT:
        index, column, is_lower_bound, value = branches[int(index)].tolist()
        path.append(BoundChange(handles[int(column)], bool(is_lower_bound), value))
    return path[::-1]


def create_child(scip: int, node: NodePath) -> int:
    child = c_void_p()
    create = get_function("SCIPcreateChild", c_int, c_void_p, c_void_p, c_double, c_double)
    check_return_code(create(scip, ctypes.byref(child), -node.dual_bound, node.dual_bound))
    setters = [
        get_function(f"SCIPchgVar{side}Node", c_int, c_void_p, c_void_p, c_void_p, c_double)
        for side in ("Ub", "Lb")
    ]
    for variable, is_lower_bound, value in node.path:
        check_return_code(setters[is_lower_bound](scip, child, variable, value))
    update_bound = get_function("SCIPupdateNodeLowerbound", c_int, c_void_p, c_void_p, c_double)
    check_return_code(update_bound(scip, child, node.dual_bound))
    return child.value or 0


def _get_node_number(node: int) -> int:
    return get_function("SCIPnodeGetNumber", c_longlong, c_void_p)(node)


def _get_local_bounds(variable: int) -> list[float]:
    return [get_function(f"SCIPvarGet{s}Local", c_double, c_void_p)(variable) for s in ("Lb", "Ub")]


def _is_feasible(change: BoundChange) -> bool:
    lower, upper = _get_local_bounds(change.variable)
    return change.value <= upper if change.is_lower_bound else change.value >= lower


def _is_tightening(change: BoundChange) -> bool:
    lower, upper = _get_local_bounds(change.variable)
    return change.value > lower if change.is_lower_bound else change.value < upper
