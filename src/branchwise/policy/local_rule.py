"""Branching with the local network, in one kernel."""

from branchwise.features.candidate import compute_candidate_features
from branchwise.features.indexing import gather
from branchwise.features.tableau import compute_tableau_features
from branchwise.jit import kernel
from branchwise.networks.mlp import (
    LOCAL_NETWORK_TYPE,
    LocalNetwork,
    concatenate_features,
    get_local_network,
    rank_rows,
)
from branchwise.networks.weights import Network
from branchwise.scip import bindings as c
from branchwise.scip.branchrule import BranchingCallback


def create_local_rule(network: Network) -> BranchingCallback:
    local_network, branch_by_network = get_local_network(network), _branch_by_network.load()
    return lambda scip: branch_by_network(scip, local_network)


@kernel(c.POINTER, LOCAL_NETWORK_TYPE)
def _branch_by_network(scip: int, network: LocalNetwork) -> bool:
    variables = c.get_branching_candidates(scip)
    if len(variables) == 0:
        return False
    best_index = 0
    if len(variables) > 1:
        features = compute_candidate_features(scip, variables)
        top = rank_rows(features, network.first_stage, network.top_k)
        best_index = top[0]
        if len(top) > 1:
            extra = compute_tableau_features(scip, gather(variables, top))
            features = concatenate_features(features, top, extra)
            best_index = top[rank_rows(features, network.second_stage, len(top))[0]]
    c.check_return_code(c.branch_on_variable(scip, variables[best_index], 0, 0, 0))
    return True
