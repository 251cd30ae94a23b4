"""The `primal` part: side solves that fix the integers predicted to be stable.

Their results are only ever candidates, which SCIP checks.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pyscipopt
from msgspec import Meta
from pyscipopt import SCIP_HEURTIMING, SCIP_LPSOLSTAT, SCIP_RESULT

from branchwise.policy.host import PartHost, PartPlugin, guard_callback
from branchwise.policy.parts.base import Part

if TYPE_CHECKING:
    from branchwise.policy.side_search import SideSearch
    from branchwise.primal.prediction import RootLp

# A solve with a small gap may end sooner than a side solve would, so that one is delayed.
_SMALL_GAP, _DELAY_SECONDS = 0.05, 0.5
# A root that takes this long gets one search before its cuts end, since a gap may be reached then.
_EARLY_ROUND_COUNT, _EARLY_SECONDS = 6, 0.5
# Used until `learn` has fitted any: an integral value with a large reduced cost tends to stay.
_PRIOR_WEIGHTS = np.array([3, -4, -1.5, 1, -0.7, 0, 0, 0, 0, -1, 0, 0, 0, 0, 0, 0, 0, 0])


class _Heuristic(PartPlugin, pyscipopt.Heur):
    def include_in(self, model: pyscipopt.Model) -> None:
        timing = SCIP_HEURTIMING.AFTERLPLOOP | SCIP_HEURTIMING.DURINGLPLOOP
        model.includeHeur(
            self, "branchwise-primal", "predicted neighbourhoods", "P", timingmask=timing
        )

    def reset(self) -> None:
        self.search: SideSearch | None = None
        self._has_run = False

    def poll(self) -> None:
        self.heurexec(SCIP_HEURTIMING.AFTERLPLOOP, False)

    @guard_callback
    def heurexec(self, timing: int, is_infeasible: bool) -> SCIP_RESULT | None:
        model, search = self.model, self.search
        is_early = timing == SCIP_HEURTIMING.DURINGLPLOOP
        if is_early and not self._is_early_search_due():
            return None
        if search is None:
            if is_infeasible or model.getLPSolstat() != SCIP_LPSOLSTAT.OPTIMAL:
                return None
            if model.getGap() < _SMALL_GAP and self.host.estimate_seconds() < _DELAY_SECONDS:
                return None
            from branchwise.policy.side_search import History, SideSearch

            history = History(self.part.keys, self.part.solutions)
            create = partial(SideSearch, self.host, history, self.part.weights)
            search = self.host.get_shared(f"{Primal.name} {timing}", create)
            self.search, self._has_run = None if is_early else search, True
        return SCIP_RESULT.FOUNDSOL if search.run(self.host, self.part.time_ratio) else None

    def _is_early_search_due(self) -> bool:
        return (
            not self._has_run
            and self.model.getNSepaRounds() >= _EARLY_ROUND_COUNT
            and self.host.estimate_seconds() >= _EARLY_SECONDS
        )


@dataclass(frozen=True, eq=False)
class Primal(Part):
    name = "primal"
    plugin_types = (_Heuristic,)
    time_ratio: Annotated[float, Meta(ge=0, le=100)]
    """The time for side solves that fail, over all other time."""
    weights: np.ndarray = field(default_factory=_PRIOR_WEIGHTS.copy, repr=False)
    keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint32), repr=False)
    solutions: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32), repr=False)

    def __post_init__(self) -> None:
        if self.weights.shape != _PRIOR_WEIGHTS.shape or not np.isfinite(self.weights).all():
            raise ValueError(f"primal needs {len(_PRIOR_WEIGHTS)} finite weights")
        if self.solutions.ndim != 2 or self.solutions.shape[1:] != self.keys.shape:
            raise ValueError("primal needs one column of solutions for each key")

    def describe(self) -> str:
        return f"searches near the root LP and {len(self.solutions)} past solutions"

    def get_raced_values(self) -> object:
        return self.time_ratio

    def load_kernels(self) -> None:
        import branchwise.policy.side_search  # noqa: F401

    @staticmethod
    def get_root_lp(host: PartHost) -> RootLp | None:
        """Return the LP from which the last solve made its predictions."""
        plugin = host.plugins.get(_Heuristic)
        return plugin.search.root if isinstance(plugin, _Heuristic) and plugin.search else None
