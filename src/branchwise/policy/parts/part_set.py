"""The parts that a policy can have."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

from branchwise.errors import require
from branchwise.networks.weights import Network
from branchwise.parallel_compilation import compile_in_parallel
from branchwise.policy.parts.base import Part
from branchwise.policy.parts.branching import Branching
from branchwise.policy.parts.cuts import StructureCuts
from branchwise.policy.parts.fallback import Fallback
from branchwise.policy.parts.inference import Inference
from branchwise.policy.parts.lazy import LazyRows
from branchwise.policy.parts.primal import Primal
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.policy.parts.settings import Settings
from branchwise.scip.parameters import LAZY_LINKS, SUBTREES, Parameters

FIELD_PARTS: dict[str, Any] = {
    part.name: part
    for part in (LazyRows, StructureCuts, Inference, SubtreeSearch, Primal, Fallback)
}
"""The types of the parts that are fields of `PartSet` under their own names."""
COMPILED_PARTS = SubtreeSearch(1), Inference(0, 0), StructureCuts(0)
"""One of each part that has kernels, besides `branching`."""
PART_NAMES = ("settings", "lazy", "cuts", "inference", "search", "branching", "primal", "fallback")
PartNames = str | Iterable[str]


@dataclass(frozen=True, eq=False)
class PartSet:
    settings: Parameters = field(default_factory=dict)
    network: Network | None = None
    _: KW_ONLY
    lazy: LazyRows | None = None
    cuts: StructureCuts | None = None
    inference: Inference | None = None
    search: SubtreeSearch | None = None
    primal: Primal | None = None
    fallback: Fallback | None = None

    @property
    def parts(self) -> dict[str, Part]:
        """The parts that are present, by name."""
        parts = {name: getattr(self, name) for name in FIELD_PARTS}
        parts["settings"] = Settings(self.settings) if self.settings else None
        parts["branching"] = Branching(self.network) if self.network else None
        return {name: parts[name] for name in PART_NAMES if parts[name]}

    def without(self, names: PartNames) -> Self:
        """Return a copy that lacks these parts. Naming one that is absent is no error."""
        empty: dict[str, dict] = {"settings": {"settings": {}}, "branching": {"network": None}}
        changes: dict[str, Any] = {}
        for name in parse_part_names(names):
            changes |= empty.get(name, {name: None})
        if "search" in changes and self.network and self.network.is_for_search:
            changes["network"] = None  # only the search can run it
        return replace(self, **changes)

    def get_parameters(self) -> Parameters:
        """Return the SCIP parameters of all parts."""
        parameters: Parameters = {}
        for part in self.parts.values():
            parameters |= part.get_parameters()
        return parameters

    def get_flat_settings(self) -> Parameters:
        """Return the SCIP parameters with the `branchwise/...` ones that stand for parts."""
        switches = {SUBTREES: self.search and self.search.node_limit, LAZY_LINKS: bool(self.lazy)}
        return self.get_parameters() | {name: value for name, value in switches.items() if value}

    def get_part_set(self) -> PartSet:
        return PartSet(**{item.name: getattr(self, item.name) for item in fields(PartSet)})

    def describe_parts(self) -> dict[str, str]:
        return {name: part.describe() for name, part in self.parts.items()}

    def load_kernels(self) -> None:
        with compile_in_parallel():
            for part in self.parts.values():
                part.load_kernels()


def parse_part_names(names: PartNames) -> list[str]:
    """Accept a list of names, or one string with commas."""
    texts = [names] if isinstance(names, str) else names
    parsed = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    for name in parsed:
        require(name in PART_NAMES, f"unknown part {name!r}; choose from {', '.join(PART_NAMES)}")
    return parsed
