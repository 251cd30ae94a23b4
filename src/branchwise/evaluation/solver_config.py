"""The ways of solving that can be compared."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from branchwise.errors import InputError, require
from branchwise.networks.custom import create_custom_network
from branchwise.policy.policy import Policy
from branchwise.scip.branchrule import BranchingCallback
from branchwise.scip.parameters import Parameters
from branchwise.scip.presets import PSEUDOCOST_RULE

DEFAULT = "default"
BASELINES = (DEFAULT, "relpscost", "pscost", "vhb", "fsb", "settings")


@dataclass(frozen=True)
class SolverConfig:
    """A policy, or SCIP with plain `parameters` and perhaps a rule written in Python."""

    name: str
    policy: Policy | None = None
    force: bool = True
    parameters: Parameters = field(default_factory=dict)
    rule: str | Callable | None = None
    """The name of a behavior policy, a torch module, or a function from a state to scores."""

    def load_rule(self, seed: int) -> BranchingCallback | None:
        if self.rule is None:
            return None
        from branchwise.data import behavior_policies as behaviors
        from branchwise.policy.graph_rule import load_graph_kernels

        load_graph_kernels()
        rule = self.rule
        behavior: Any = (
            behaviors.BEHAVIOR_POLICIES[rule]
            if isinstance(rule, str)
            else behaviors.GreedyPolicy(create_custom_network(rule).get_scorer())
        )
        return behaviors.create_behavior_rule(behavior, seed)

    def load_kernels(self) -> None:
        """Fill the kernel cache, once for all workers."""
        self.load_rule(0)
        if self.policy:
            self.policy.load_kernels()


def create_baseline(name: str, policy: Policy | None = None, force: bool = True) -> SolverConfig:
    """Return a solver without a network. `settings` is the best one that was found for `policy`."""
    require(name in BASELINES, f"unknown baseline {name!r}; choose from {', '.join(BASELINES)}")
    if name == "settings":
        if policy is None:
            raise InputError("the baseline `settings` needs a policy")
        parts = (
            vars(policy.alternative) if policy.alternative and policy.network else {"network": None}
        )
        return SolverConfig(name, replace(policy, **parts), force)
    if name in ("vhb", "fsb"):
        return SolverConfig(name, rule=name)
    return SolverConfig(name, parameters=PSEUDOCOST_RULE if name == "pscost" else {})
