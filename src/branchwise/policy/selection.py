"""Which parts of a policy can run under the user's parameters."""

import functools
from collections.abc import Callable
from dataclasses import replace

from branchwise.policy.parts.part_set import PartSet
from branchwise.scip.parameters import PART_SWITCH_NAMES, Parameters, Value, get_defaults

_DEFAULT_RULE = "branching/relpscost/priority"
_RULE_CHOSEN = "the settings choose a branching rule"
# These need every node in SCIP's own tree.
_TREE_CONFLICTS = {
    "reoptimization/enable": "reoptimisation is on",
    "constraints/countsols/active": "solutions are being counted",
}

GetUserValue = Callable[[str], Value | None]
"""Returns the value that the user chose for a parameter, or None if they chose none."""


def select_parts(
    parts: PartSet, alternative: PartSet | None, get_user_value: GetUserValue
) -> tuple[PartSet, Parameters, str | None]:
    """Return the parts that can run, the parameters to set for them, and a notice on the rest.

    A part that can't run takes with it the settings that won the race together with it.
    """
    is_rule_chosen = _is_rule_chosen(parts.settings, get_user_value)
    conflicts = [reason for name, reason in _TREE_CONFLICTS.items() if get_user_value(name)]
    excluded = [
        part for part, name in PART_SWITCH_NAMES.items() if get_user_value(name) is not None
    ]
    parts, notices = PartSet.without(parts, excluded), []
    if conflicts:
        if names := [name for name in ("cuts", "inference", "primal") if name in parts.parts]:
            notices.append(f"the parts {', '.join(names)} are not used, since {conflicts[0]}")
        parts = PartSet.without(parts, [*names, "fallback"])
    if parts.search and (is_rule_chosen or conflicts):
        reason = conflicts[0] if conflicts else _RULE_CHOSEN
        notices.append(f"the subtree search and its settings are not used, since {reason}")
        parts = PartSet.without(parts, "search,settings,branching")
    elif parts.network and is_rule_chosen:
        notices.append(f"the policy's branching is not used, since {_RULE_CHOSEN}")
        parts = replace(parts, network=None)
        if alternative:
            settings = {} if alternative.search else alternative.settings
            parts = replace(parts, settings=settings, lazy=alternative.lazy and parts.lazy)

    def get_unset_parameters() -> Parameters:
        return {
            name: value
            for name, value in parts.get_parameters().items()
            if get_user_value(name) is None
            and not (is_rule_chosen and name in _get_priority_names())
        }

    def get_effective_value(name: str) -> Value:
        value = get_user_value(name)
        return parts.get_parameters().get(name, get_defaults()[name]) if value is None else value

    if parts.lazy and not parts.lazy.is_separated(get_effective_value):
        notices.append("lazy rows and their settings are not used, since separation is limited")
        parts = replace(parts, lazy=None)
    return parts, get_unset_parameters(), "; ".join(notices) or None


def _is_rule_chosen(settings: Parameters, get_user_value: GetUserValue) -> bool:
    """Return whether the user raised a rule above SCIP's default rule, and the policy does not."""
    default_priority = int(get_defaults()[_DEFAULT_RULE])
    return any(
        (priority := get_user_value(name)) is not None
        and int(priority) > default_priority
        and priority not in (get_defaults()[name], settings.get(name))
        for name in _get_priority_names()
    )


@functools.cache
def _get_priority_names() -> frozenset[str]:
    names = (name for name in get_defaults() if name.startswith("branching/"))
    return frozenset(name for name in names if name.endswith("/priority"))
