"""The `search` part."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from branchwise.policy.host import PartHost
from branchwise.policy.parts.base import Part

_KERNEL_MODULES = [
    f"branchwise.{name}" for name in ("engine.runner", "search.snapshot", "search.commit")
]


@dataclass(frozen=True)
class SubtreeSearch(Part):
    name = "search"
    node_limit: Annotated[int, Meta(ge=1, le=10_000_000)]
    is_deepening: bool = False
    """Whether a search of the whole tree tries lower cutoffs first."""

    def describe(self) -> str:
        text = f"closes subtrees in its own engine, up to {self.node_limit} nodes at a time"
        return text + ", with iterative deepening" * self.is_deepening

    def load_kernels(self) -> None:
        from branchwise.jit import load_kernels

        load_kernels(*_KERNEL_MODULES)

    def activate(self, host: PartHost) -> None:
        from branchwise.search.subtree import create_subtree_search

        host.search = create_subtree_search(
            host.network, self.node_limit, host, is_deepening=self.is_deepening
        )
