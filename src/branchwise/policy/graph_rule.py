"""Branching on the candidate that a function of the bipartite state scores highest."""

import numpy as np

from branchwise.features import node
from branchwise.features.bipartite import extract_bipartite_state
from branchwise.features.extra import append_features, compute_extra_features, get_feature_function
from branchwise.features.observation import BipartiteState
from branchwise.jit import load_kernels
from branchwise.networks.custom import CustomNetwork, Scorer
from branchwise.networks.gcnn import apply_output_head, convolve
from branchwise.networks.numpy_backend import Operations
from branchwise.networks.subgraph import build_candidate_subgraph
from branchwise.networks.weights import Network
from branchwise.scip.branchrule import BranchingCallback

_KERNEL_MODULES = __name__, node.__name__, "branchwise.networks.subgraph", Operations.__module__


def load_graph_kernels() -> None:
    load_kernels(*_KERNEL_MODULES)


def create_graph_scorer(network: Network) -> Scorer:
    load_graph_kernels()
    if isinstance(network, CustomNetwork):
        return network.get_scorer()
    ops = Operations(network.weights)

    def compute_scores(state: BipartiteState) -> np.ndarray:
        ops.reset()
        return apply_output_head(ops, convolve(ops, build_candidate_subgraph(state)).variables)

    return compute_scores


def create_scorer_rule(scorer: Scorer) -> BranchingCallback:
    def branch_by_scorer(scip: int) -> bool:
        variables = node.get_candidates(scip)
        if len(variables) == 0:
            return False
        best_index = 0
        if len(variables) > 1:
            best_index = int(score_node(scorer, scip, variables).argmax())
        node.branch_on_variable(scip, variables[best_index])
        return True

    return branch_by_scorer


def score_node(scorer: Scorer, scip: int, variables: np.ndarray) -> np.ndarray:
    """Return the score of each candidate `SCIP_VAR*` at SCIP's current node."""
    state = extract_bipartite_state(scip, variables)
    if feature_function := get_feature_function(scorer):
        state = append_features(state, compute_extra_features(feature_function, scip, state))
    return score_candidates(scorer, state)


def score_candidates(scorer: Scorer, state: BipartiteState) -> np.ndarray:
    scores = np.asarray(scorer(state))
    if scores.shape != state.candidates.shape:
        if scores.shape != (len(state.variables),):
            raise ValueError(
                f"a scorer returned shape {scores.shape} for {len(state.candidates)} candidates "
                f"among {len(state.variables)} variables"
            )
        scores = scores[state.candidates]
    return scores
