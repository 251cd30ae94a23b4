"""The state of a search, which all of its threads share."""

from typing import NamedTuple

from branchwise.engine.basis import Basis
from branchwise.engine.lp import LinearProgram
from branchwise.engine.network import EngineNetwork
from branchwise.engine.pseudocosts import Pseudocosts
from branchwise.engine.structs import FloatMatrix, Indices, Reals, Struct, get_numba_type

ROOT = -1
"""The branch index of the root node."""
NO_OWNER = -1


class Options(NamedTuple):
    node_limit: int
    byte_limit: int
    thread_count: int = 1
    is_best_first: bool = True
    """Otherwise the search is depth first, and so leaves few nodes open at its `node_limit`."""
    label_probability: float = -1.0
    """From 0 on, decisions are recorded, and this fraction get full strong branching."""


class Branch(NamedTuple):
    """A bound change, and the index of the branch that precedes it."""

    parent_index: int
    column: int
    is_lower_bound: bool
    value: float


class Node(NamedTuple):
    basis: Basis
    bound: float
    """The safe dual bound, which is slightly below the LP's objective."""
    cutoff: float
    """The cutoff when its LP was solved."""
    branch_index: int
    depth: int
    priority: float
    """Of the nodes with no owner, the one with the least is next."""
    owner: int
    """The thread that is searching depth first above this node, or `NO_OWNER`."""
    byte_count: int


class OpenNode(NamedTuple):
    """A node that the engine neither pruned nor branched on."""

    branch_index: int
    bound: float


class Search(Struct):
    """Everything from `pool` on is guarded by `lock`."""

    owned: tuple[LinearProgram, EngineNetwork, Pseudocosts]
    """Owns the memory of these inputs, since threads that count references slow each other."""
    lp: LinearProgram
    root_values: Reals
    root_bound: float
    network: EngineNetwork
    options: Options
    pseudocosts: Pseudocosts
    cutoff: float
    lock: Indices
    pool: list[Node]
    pool_bytes: int
    active_bounds: Reals
    """The bound of the node that each thread is processing, or infinity."""
    work: float
    branches: list[Branch]
    open_nodes: list[OpenNode]
    solutions: list[Reals]
    """Those that the host has not yet taken. Each ends with its node's branch index."""
    records: list[FloatMatrix]


SEARCH = get_numba_type(Search)
