"""Maximum independent set on a Barabási-Albert graph, with clique rows."""

import numpy as np

from branchwise.errors import require
from branchwise.problems.lp_builder import LpBuilder
from branchwise.validation import PositiveInt


def generate_indset(
    rng: np.random.Generator, nodes: PositiveInt = 500, affinity: PositiveInt = 4
) -> LpBuilder:
    require(affinity < nodes, f"indset: {affinity=} must be less than {nodes=}")
    neighbours = _sample_graph(rng, nodes, affinity)
    builder = LpBuilder("Maximize")
    names = [builder.add_binary(f"x{node}", 1) for node in range(nodes)]
    clique_indices = {}
    for index, clique in enumerate(_partition_into_cliques(neighbours)):
        clique_indices.update(dict.fromkeys(clique, index))
        builder.add_row(f"clique{index}", [names[node] for node in clique], "<=", 1)
    for u in range(nodes):
        for v in sorted(neighbours[u]):
            if u < v and clique_indices[u] != clique_indices[v]:
                builder.add_row(f"edge{u}_{v}", [names[u], names[v]], "<=", 1)
    return builder


def _sample_graph(rng: np.random.Generator, nodes: int, affinity: int) -> list[set[int]]:
    neighbours: list[set[int]] = [set() for _ in range(nodes)]
    degree = np.zeros(nodes)
    for node in range(affinity, nodes):
        probabilities = degree[:node] / degree.sum() if node > affinity else None
        for neighbour in rng.choice(node, affinity, replace=False, p=probabilities).tolist():
            neighbours[node].add(neighbour)
            neighbours[neighbour].add(node)
            degree[[neighbour, node]] += 1
    return neighbours


def _partition_into_cliques(neighbours: list[set[int]]) -> list[list[int]]:
    def get_sort_key(node: int) -> tuple[int, int]:
        return -len(neighbours[node]), node

    unassigned = set(range(len(neighbours)))
    cliques = []
    for centre in sorted(unassigned, key=get_sort_key):
        if centre in unassigned:
            clique = [centre]
            for node in sorted(neighbours[centre] & unassigned, key=get_sort_key):
                if neighbours[node].issuperset(clique):
                    clique.append(node)
            unassigned.difference_update(clique)
            cliques.append(clique)
    return cliques
