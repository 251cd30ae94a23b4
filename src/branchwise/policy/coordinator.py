"""Solving a model by a portfolio of copies, from a callback at its root.

`Model.optimize` holds the GIL between callbacks, which would starve the other threads. So the
user's model does no work itself. It waits here, takes the copies' incumbent and dual bound, and
checks its own limits on those, which gives it the status that it would have reached alone.
"""

import threading
from ctypes import c_longlong, c_void_p
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyscipopt
from pyscipopt import SCIP_PRESOLTIMING, SCIP_PROPTIMING, SCIP_RESULT, SCIP_STAGE

from branchwise.policy.exchange import Exchange
from branchwise.policy.host import PartPlugin
from branchwise.policy.portfolio import count_required_helpers
from branchwise.policy.portfolio_solver import PortfolioSolver, SharedState
from branchwise.policy.thread_allocation import ThreadAllocation
from branchwise.scip.copying import (
    ModelCopy,
    copy_branching_preferences,
    create_copy,
    has_added_constraints,
    has_memory_for_copy,
    has_user_plugins,
)
from branchwise.scip.introspection import get_original_variables
from branchwise.scip.library import call, get_function, get_handle
from branchwise.scip.limits import get_free_memory
from branchwise.scip.parameters import INFINITY, Parameters, get_defaults
from branchwise.scip.solutions import get_objective_sign
from branchwise.scip.stopping import StopSignal, is_stopped

if TYPE_CHECKING:
    from branchwise.policy.attachment import Attachment

WAITING_PARAMETERS: Parameters = {"presolving/maxrounds": 0, "misc/usesymmetry": 0}
"""These take the user's model straight to its root."""
# After clause learning, and before all of SCIP's propagators.
_PRIORITY = 400_000_000
_POLL_SECONDS = 0.01
# The user's model must reach its time limit before a copy does.
_TIME_MARGIN_SECONDS = 1.0
# The user's model applies these to what all copies have found.
_OWN_PARAMETERS = {
    *(f"limits/{name}" for name in ("solutions", "bestsol", "primal", "dual", "softtime")),
    "misc/catchctrlc",
}
# These refer to the tree of the user's own model, or keep the coordinator from being called.
_TREE_PARAMETERS = (
    *(f"limits/{name}" for name in ("nodes", "totalnodes", "stallnodes", "restarts")),
    "constraints/countsols/active",
    "propagating/maxroundsroot",
    "reoptimization/enable",
    "visual/bakfilename",
    "visual/vbcfilename",
)
_SEED = "randomization/randomseedshift"


def find_obstacle(model: pyscipopt.Model) -> str | None:
    """Return why copies can't stand in for `model`, if they can't."""
    for name in _TREE_PARAMETERS:
        if model.getParam(name) != get_defaults()[name]:
            return f"{name} is set"
    return "the model has plug-ins of its own" if has_user_plugins(model) else None


class Coordinator(PartPlugin, pyscipopt.Prop):
    """Its `part` is the list of configurations, the leader's first."""

    host: Attachment

    def include_in(self, model: pyscipopt.Model) -> None:
        model.includeProp(
            self, "branchwise-portfolio", "solves copies in threads", 0, 0,
            SCIP_PROPTIMING.BEFORELP, SCIP_PRESOLTIMING.FAST, _PRIORITY, freq=0, delay=False,
        )  # fmt: skip

    def reset(self) -> None:
        self.solvers: list[PortfolioSolver] = []
        self._exchange = Exchange()
        self._node_count = 0

    def propexitsol(self, is_restart: bool) -> None:
        self.reset()

    def propexec(self, timing: int) -> dict:
        model, has_proof = self.model, False
        if self.part and model.getStage() == SCIP_STAGE.SOLVING and not model.inProbing():
            try:
                is_copyable = not (has_added_constraints(model) or find_obstacle(model))
                has_proof = is_copyable and self._run_solvers()
                if not (has_proof or is_stopped(model)):
                    self._solve_in_place()
            except BaseException as error:
                self._solve_in_place()
                self.host.on_error(error)
        return {"result": SCIP_RESULT.CUTOFF if has_proof else SCIP_RESULT.DIDNOTRUN}

    def _solve_in_place(self) -> None:
        self.solvers = []
        self.host.solve_in_place()

    def _run_solvers(self) -> bool:
        """Run until a proof, a limit or the end of the leader. Return whether there is a proof."""
        model, threads = self.model, list[threading.Thread]()
        source = ModelCopy(model, np.array(get_original_variables(model), np.uintp))
        allocation = ThreadAllocation(len(self.part), count_required_helpers(self.part))
        shared = SharedState(self._exchange, allocation, StopSignal(), threading.Event())
        self._exchange.publish(source)  # a warm start, for example
        self._update_source(source)
        try:
            while not (is_stopped(model) or (threads and self._has_result(len(threads)))):
                allocation.update()
                if len(threads) <= allocation.helper_count:
                    if not (solver := self._prepare_solver(len(threads), source)):
                        break
                    threads.append(solver.start(shared))
                else:
                    shared.has_news.wait(_POLL_SECONDS)
                    shared.has_news.clear()
                self._update_source(source)
        finally:
            shared.stop_signal.set()
            allocation.close()
            for thread in threads:
                thread.join()
        self._update_source(source)
        self._update_statistics()
        if error := next((solver.error for solver in self.solvers if solver.error), None):
            raise error
        return any(solver.has_proof for solver in self.solvers)

    def _has_result(self, started_count: int) -> bool:
        solvers = self.solvers[:started_count]
        return solvers[0].has_ended or any(solver.has_proof or solver.error for solver in solvers)

    def _prepare_solver(self, index: int, source: ModelCopy) -> PortfolioSolver | None:
        """Return None if the model can't be copied, or not within its memory limit."""
        model, thread_count = self.model, len(self.part)
        if index == len(self.solvers):
            if not has_memory_for_copy(model, thread_count):
                return None
            copy = create_copy(model, source.variables)
            if not copy.is_complete:
                return None
            copy_branching_preferences(source, copy)
            if not model.isInfinity(abs(model.getObjlimit())):
                copy.model.setObjlimit(model.getObjlimit())
            attach = partial(self.host.attach_configuration, copy.model, self.part[index])
            self.solvers.append(PortfolioSolver(index, copy, attach))
        copy, parameters = self.solvers[index].copy, self.host.get_user_parameters()
        parameters = {k: v for k, v in parameters.items() if k not in _OWN_PARAMETERS}
        seconds = model.getParam("limits/time") - model.getSolvingTime() + _TIME_MARGIN_SECONDS
        parameters["limits/time"] = min(copy.model.getSolvingTime() + seconds, INFINITY)
        parameters["limits/memory"] = get_free_memory(get_handle(model)) / 2**20 / thread_count
        parameters[_SEED] = (model.getParam(_SEED) + 1000 * index) % 2**30
        copy.model.setParams(parameters)
        return self.solvers[index]

    def _update_source(self, source: ModelCopy) -> None:
        model, bound = self.model, self._exchange.dual_bound
        self._exchange.import_solution(source)
        sign = get_objective_sign(model)
        if sign * model.getDualbound() < bound < INFINITY:
            call("SCIPupdateLocalDualbound", model, sign * bound)

    def _update_statistics(self) -> None:
        """Give the user's model the nodes of all copies, and the state of the leader's parts."""
        hosts = [(solver.copy.model, solver.host) for solver in self.solvers if solver.host]
        count = sum(model.getNTotalNodes() for model, _ in hosts)
        add_nodes = get_function("SCIPaddNNodes", None, c_void_p, c_longlong)
        add_nodes(get_handle(self.model), count - self._node_count)
        self._node_count = count
        self.host.search_state.uncounted_node_count = sum(host.searched_nodes for _, host in hosts)
        if self.solvers and self.solvers[0].host:
            self.host.adopt_state(self.solvers[0].host)
