"""A user-defined rule as a policy's network. A policy file holds its weights, never its code."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from branchwise.errors import InputError, require
from branchwise.features.observation import BipartiteState
from branchwise.networks.weights import Network
from branchwise.user_code import get_code_name, is_torch_module

CUSTOM: Any = "custom"

Scorer = Callable[[BipartiteState], np.ndarray]
"""Returns one score for each candidate, or for each variable. The highest is branched on."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomNetwork(Network):
    name: str
    """The name of the user's class or function, for messages only."""
    scorer: Scorer | None = field(default=None, repr=False)
    """None for a stored network, until `bind` gives it the user's module."""
    source: str = "the policy"

    def find_validation_error(self) -> str | None:
        is_finite = all(np.isfinite(array).all() for array in self.weights.values())
        return None if is_finite else "its weights are not all finite"

    def bind(self, module: Any) -> CustomNetwork:
        """Return a network that runs `module`, an instance or a class, with these weights."""
        require(is_torch_module(module), f"{self.source}: network={module!r} is no torch module")
        from branchwise.networks.torch_adapter import ModuleScorer

        scorer = ModuleScorer(module)
        scorer.load_state_arrays(self.weights, self.source)
        return replace(self, scorer=scorer)

    def get_scorer(self) -> Scorer:
        if self.scorer is None:
            raise InputError(
                f"{self.source}: holds the weights of the module {self.name!r} but not its code; "
                f"pass {self.source}@FILE.py:NAME, or call load(path, network=module)"
            )
        return self.scorer


def create_custom_network(rule: Any) -> CustomNetwork:
    """Wrap a torch module, a class of one, or a `Scorer`."""
    if is_torch_module(rule):
        from branchwise.networks.torch_adapter import ModuleScorer

        rule = ModuleScorer(rule)
    require(callable(rule), f"{rule!r}: is neither a policy, a torch module nor a function")
    # A `ModuleScorer`, whose class can't be imported without torch.
    weights = rule.copy_state_arrays() if hasattr(rule, "copy_state_arrays") else {}
    return CustomNetwork(CUSTOM, weights, name=get_code_name(rule), scorer=rule)
