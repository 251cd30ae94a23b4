"""Choosing the configurations that run beside the winner when a solve has several threads."""

from branchwise.tuning.disqualification import Referee
from branchwise.tuning.search_space import Configuration, get_network_name
from branchwise.tuning.surrogate import SurrogateModel

_MAX_PARTNER_COUNT = 4
# Configurations that differ in fewer choices gain little over another random seed.
_MIN_DISTANCE = 5
_MAX_LOG_SLOWDOWN = 0.7


def select_partners(
    surrogate: SurrogateModel, winner: Configuration, referee: Referee
) -> list[Configuration]:
    """Return the best measured configurations that differ from `winner` and from each other."""
    selected, max_cost = [winner], surrogate.predict(winner) + _MAX_LOG_SLOWDOWN
    for candidate in surrogate.rank_measured():
        if (
            len(selected) <= _MAX_PARTNER_COUNT
            and not get_network_name(candidate)  # a policy stores one network
            and all(_count_differences(candidate, other) >= _MIN_DISTANCE for other in selected)
            and surrogate.predict(candidate) <= max_cost
            and not referee.is_disqualified(candidate)
        ):
            selected.append(candidate)
    return selected[1:]


def _count_differences(first: Configuration, second: Configuration) -> int:
    return len(dict(first.items() ^ second.items()))
