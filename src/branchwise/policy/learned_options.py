"""The options that a policy was learned at, from a provenance that loading does not validate."""

from branchwise.policy.policy import Policy
from branchwise.scip.parameters import PART_SWITCHES, get_defaults
from branchwise.scip.solve_options import SolveOptions, format_gap


def get_learned_options(provenance: dict) -> SolveOptions:
    """Return the user's stored parameters, except strings, which can name a file to write."""
    stored, threads = provenance.get("job"), provenance.get("threads")
    items = stored.items() if isinstance(stored, dict) else ()
    return SolveOptions(
        {name: value for name, value in items if _is_safe(name, value)},
        threads=threads if type(threads) is int and threads > 0 else 1,
    )


def describe_missing_gap(policy: Policy, gap: float) -> str | None:
    """Return a notice if `gap` is smaller than the one that `policy` was learned at."""
    learned_gap = get_learned_options(policy.provenance).gap
    if gap >= learned_gap:
        return None
    text = format_gap(learned_gap)
    return (
        f"the policy was learned at a gap of {text}, but this solve runs to {format_gap(gap)} "
        f'and may take far longer; pass --gap {text} (gap="{text}")'
    )


def _is_safe(name: str, value: object) -> bool:
    default = PART_SWITCHES.get(name, get_defaults().get(name))
    if isinstance(default, str):
        # A character parameter has a letter as its default, and a file name has "-" or more.
        return len(default) == 1 and default.isalpha() and isinstance(value, str)
    return default is not None and isinstance(value, int | float)
