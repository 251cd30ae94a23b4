"""Which parts each thread of a solve runs."""

import itertools
from dataclasses import dataclass, replace

from branchwise.engine.schema import MIN_TREE_NODE_LIMIT
from branchwise.policy.parts.inference import Inference
from branchwise.policy.parts.part_set import PartNames, PartSet, parse_part_names
from branchwise.policy.parts.primal import Primal
from branchwise.scip import presets
from branchwise.scip.parameters import Parameters

# Clause learning often ends a solve in less time than copying the model takes.
_FIRST_INFERENCE_SECONDS = 0.2
_CONTINUOUS_INFERENCE = Inference(3600, 100)
_HELPER_PRIMAL_RATIO = 20.0
_HELPER_ROUND_COUNT = 3
# For a policy that stores no configurations: SCIP's own, and one with cheap nodes.
_GENERAL_SETTINGS: tuple[Parameters, ...] = (
    {},
    presets.NO_COSTLY_DIVES | presets.NO_NEIGHBORHOODS | presets.PSEUDOCOST_RULE,
)


@dataclass(frozen=True, eq=False)
class Portfolio:
    configurations: tuple[PartSet, ...] = ()
    """The race's best configurations that differ from the policy and from each other."""
    excluded_parts: frozenset[str] = frozenset()

    def without(self, names: PartNames) -> Portfolio:
        return replace(self, excluded_parts=self.excluded_parts.union(parse_part_names(names)))

    def load_kernels(self, parts: PartSet, thread_count: int, without: PartNames = ()) -> None:
        for configuration in self.select_configurations(parts, thread_count)[1:]:
            configuration.without(without).load_kernels()

    def select_configurations(self, parts: PartSet, thread_count: int) -> list[PartSet]:
        """Return the parts of the leader, and then those of each helper.

        Helpers repeat once the list runs out, since each has its own random seed.
        """
        leader = replace(parts.get_part_set(), inference=None)
        base = replace(leader, fallback=None)
        primal = parts.primal or Primal(0)
        partners = [
            replace(c, primal=c.primal and replace(primal, time_ratio=c.primal.time_ratio))
            for c in self.configurations
        ] or [replace(base, settings=settings) for settings in _GENERAL_SETTINGS]
        if "primal" not in self.excluded_parts:
            # A race that stored partners and left out `primal` found it the less useful.
            index = int(bool(self.configurations) and not parts.primal)
            partners.insert(index, _create_neighborhood_searcher(base, primal))
        helpers = itertools.chain(
            [replace(base, primal=None, inference=_CONTINUOUS_INFERENCE)]
            * _has_long_inference(parts),
            itertools.cycle(partner.without(self.excluded_parts) for partner in partners),
        )
        configurations = list(itertools.islice(helpers, thread_count - 1))
        if configurations and not configurations[0].inference:
            configurations[0] = replace(configurations[0], inference=parts.inference)
        return [leader, *configurations]


def select_waiting_parts(parts: PartSet) -> PartSet:
    """Return what runs on the user's own model before its copies start."""
    if not (parts.inference and _has_long_inference(parts)):
        return PartSet()
    seconds = min(parts.inference.initial_seconds, _FIRST_INFERENCE_SECONDS)
    return PartSet(inference=Inference(seconds, 0))


def _has_long_inference(parts: PartSet) -> bool:
    part = parts.inference
    return bool(part and (part.time_ratio or part.initial_seconds > _FIRST_INFERENCE_SECONDS))


def count_required_helpers(configurations: list[PartSet]) -> int:
    """A helper that has taken over the leader's clause learning must not be paused."""
    return sum(parts.inference == _CONTINUOUS_INFERENCE for parts in configurations[1:])


def _create_neighborhood_searcher(parts: PartSet, primal: Primal) -> PartSet:
    """It starts while the leader still separates, unless its LP needs our rows and cuts."""
    settings, name = dict(parts.settings), "separating/maxroundsroot"
    if not (parts.lazy or parts.cuts) and settings.get(name) != 0:
        settings[name] = _HELPER_ROUND_COUNT
    return replace(
        parts, settings=settings, primal=replace(primal, time_ratio=_HELPER_PRIMAL_RATIO)
    )


def is_search_enough(parts: PartSet) -> bool:
    """Return whether the search is known to use every thread, so that copies would only cost time.

    `learn` trains an engine network only where the search takes much of the time.
    """
    has_engine_network = bool(parts.network and parts.network.is_for_search)
    is_whole_tree = bool(parts.search and parts.search.node_limit >= MIN_TREE_NODE_LIMIT)
    return has_engine_network and is_whole_tree and not (parts.primal or parts.inference)
