"""The options that `solve` and the adapters share."""

from collections.abc import Mapping
from dataclasses import dataclass

from branchwise.errors import require
from branchwise.instances.solution_io import StartSource
from branchwise.policy.parts.part_set import PartNames, parse_part_names
from branchwise.policy.policy import PolicyLike, load
from branchwise.scip.parameters import Value, validate_parameters
from branchwise.scip.solve_options import Gap, Settings, SolveOptions
from branchwise.storage.filesystem import PathLike


@dataclass(kw_only=True)
class SolveRequest:
    """Validates its fields, and derives `loaded_policy` and `options` from them."""

    policy: PolicyLike | None = None
    force: bool = False
    without: PartNames = ()
    gap: Gap = None
    time_limit: float | str | None = None
    settings: Settings = None
    params: Mapping[str, Value] | None = None
    threads: int | None = None
    start: StartSource | None = None
    duals: bool = False
    pool: bool = False
    pool_size: int = 10
    iis: bool = False
    save_to: PathLike | None = None
    save_limit: int | None = None

    def __post_init__(self) -> None:
        self.without = parse_part_names(self.without)
        self.policy = policy = None if self.policy is None else load(self.policy)
        self.loaded_policy = policy.without(self.without) if policy else None
        threads = 1 if self.threads is None else self.threads  # None is PuLP's and Pyomo's default
        self.options = SolveOptions.create(self.gap, self.time_limit, self.settings, None, threads)
        if self.params:
            self.options.parameters.update(validate_parameters("params", self.params))
        for name, flag in ("duals", self.duals), ("pool", self.pool), ("iis", self.iis):
            require(flag in (True, False), f"{name}={flag!r} must be True or False")
        for name, count in ("pool_size", self.pool_size), ("save_limit", self.save_limit):
            is_valid = count is None or (type(count) is int and count >= 1)
            require(is_valid, f"{name}={count!r} must be an integer of at least 1")
