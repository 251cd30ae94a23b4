"""The `branching` part."""

from dataclasses import dataclass

from branchwise.networks.custom import CustomNetwork
from branchwise.networks.weights import Network
from branchwise.policy.host import PartHost
from branchwise.policy.parts.base import Part
from branchwise.scip.branchrule import BranchingCallback


@dataclass(frozen=True)
class Branching(Part):
    name = "branching"
    network: Network

    def describe(self) -> str:
        network = self.network
        weight_count = sum(array.size for array in network.weights.values())
        if isinstance(network, CustomNetwork):
            return f"user-defined network {network.name!r} of {weight_count} weights"
        top_k = f", shortlist {network.top_k}" if network.network_type == "local" else ""
        return f"{network.network_type} network of {weight_count} weights{top_k}"

    def load_kernels(self) -> None:
        self._create_rule()

    def activate(self, host: PartHost) -> None:
        host.decide = self._create_rule()

    def _create_rule(self) -> BranchingCallback | None:
        if self.network.is_for_search:
            return None  # the search runs it
        if self.network.network_type == "local":
            from branchwise.policy.local_rule import create_local_rule

            return create_local_rule(self.network)
        from branchwise.policy.graph_rule import create_graph_scorer, create_scorer_rule

        return create_scorer_rule(create_graph_scorer(self.network))
