"""The protocol that every part follows."""

from typing import ClassVar, Protocol

from branchwise.policy.host import PartHost, PartPlugin
from branchwise.scip.parameters import Parameters


class Part(Protocol):
    """A frozen dataclass, whose fields a policy file stores."""

    name: ClassVar[str]
    plugin_types: ClassVar[tuple[type[PartPlugin], ...]] = ()

    def describe(self) -> str: ...

    def get_parameters(self) -> Parameters:
        """Return the SCIP parameters that the part sets."""
        return {}

    def get_raced_values(self) -> object:
        """Return what tells the race's choices of this part apart, without what it has learned."""
        return self

    def load_kernels(self) -> None:
        """Compile what the part needs, so that no timed solve has to."""
        return

    def activate(self, host: PartHost) -> None:
        for plugin_type in host.plugins.keys() & self.plugin_types:
            host.plugins[plugin_type].part = self
