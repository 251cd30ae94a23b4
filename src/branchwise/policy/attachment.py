"""A policy's parts on one model."""

import ctypes
import warnings
import weakref
from ctypes import c_char_p, c_int, c_uint, c_void_p
from dataclasses import replace

import pyscipopt
from pyscipopt import SCIP_STAGE

from branchwise.errors import JitDisabledError, PolicyWarning, UnsupportedScipError, require
from branchwise.policy.coordinator import WAITING_PARAMETERS, Coordinator, find_obstacle
from branchwise.policy.host import PartHost
from branchwise.policy.overlay import ParameterOverlay
from branchwise.policy.parts.part_set import PartSet
from branchwise.policy.portfolio import Portfolio, is_search_enough, select_waiting_parts
from branchwise.policy.selection import select_parts
from branchwise.policy.solve_log import log_active_parts
from branchwise.scip import introspection, library
from branchwise.scip.big_m import enforce_big_m_rows
from branchwise.scip.branchrule import NAME, THREAD_SETTINGS, is_main_thread
from branchwise.scip.copying import ModelCopy
from branchwise.scip.parameters import Parameters
from branchwise.scip.stopping import get_sync_store
from branchwise.workers.resources import limit_thread_count

_CARDINALITY = (
    "no part of the policy is used, since SCIP's answer on a model with cardinality constraints "
    "depends on its search path"
)
# Changing this in a callback corrupts a running clock.
_CLOCKS = ("timing/statistictiming",)
_INHERITED_PREFIXES = "separating/", "cutselection/", "lp/"
_CopyCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
# In other stages, only SCIP's own plug-ins make copies.
_USER_COPY_STAGES = SCIP_STAGE.PROBLEM, SCIP_STAGE.PRESOLVED, SCIP_STAGE.SOLVED
_BUILDING_STAGES = SCIP_STAGE.INIT, SCIP_STAGE.PROBLEM
# SCIP can't remove a plug-in, so attaching again reuses the one that is there.
_attachments: weakref.WeakValueDictionary[int, Attachment] = weakref.WeakValueDictionary()


class Attachment(PartHost):
    """A policy on a model: `applied`, the `active` parts, a `notice` on the rest, and `decisions`.

    The parts are selected again whenever a solve starts, since parameters and plug-ins can change
    after `attach`.
    """

    def __init__(self, notice: str | None = None) -> None:
        super().__init__()
        self.active = PartSet()
        self.applied, self.notice, self.fallback_on_error = False, notice, False
        self._parts: PartSet | None = None
        self._parameters: Parameters = {}
        self._has_cardinality = False
        self._fallback_notice: str | None = None
        self._thread_notice: str | None = None
        self._portfolio, self._is_delegated = Portfolio(), False
        self._kept_names: set[str] = set()
        self._activation_key: tuple = (False,)

    def include_in(self, model: pyscipopt.Model) -> None:
        super().include_in(model)
        self._overlay = ParameterOverlay(self.model)
        self._copy_callback = _CopyCallback(self._on_copy)
        find_rule = library.get_function("SCIPfindBranchrule", c_void_p, c_void_p, c_char_p)
        rule = c_void_p(find_rule(self._scip, NAME.encode()))
        library.call("SCIPsetBranchruleCopy", model, rule, self._copy_callback)

    def apply(
        self, parts: PartSet, alternative: PartSet | None, user_names: set[str], remark: str | None
    ) -> None:
        self.detach(None)
        self._parts, self._alternative, self._remark = parts, alternative, remark
        self._overlay.user_names, self._fallback_notice = user_names, None
        self._update()

    def use_threads(self, model: pyscipopt.Model, thread_count: int, portfolio: Portfolio) -> None:
        """The count is lowered to that of the usable cores."""
        self.thread_count, self._portfolio = limit_thread_count(thread_count), portfolio
        if thread_count > 1 and model.getStage() in _BUILDING_STAGES:
            self.include_plugin(model, Coordinator)

    def detach(self, notice: str | None) -> None:
        """Remove the policy. Parameters that the user has changed since keep their values."""
        self._parts, self._is_delegated = None, False
        self._activate(PartSet(), {}, notice)

    def reject(self, reason: str) -> None:
        self.detach(_format_rejection(reason))

    def fall_back(self, reason: str) -> None:
        self._fallback_notice = f"returned to default SCIP with the incumbent: {reason}"
        self._update_in_callback()
        log_active_parts(self.model, self.active, self.notice)
        self._restart()

    def attach_to_copy(self, copy: ModelCopy, settings: Parameters) -> Attachment:
        active = self.active
        inherited = {k: v for k, v in active.settings.items() if k.startswith(_INHERITED_PREFIXES)}
        search = active.search and replace(active.search, is_deepening=False)
        parts = PartSet(inherited | settings, lazy=active.lazy, cuts=active.cuts, search=search)
        attachment = get_attachment(copy.model, parts)
        attachment.apply(parts, None, set(), None)
        for plugin_type in attachment.plugins.keys() & self.plugins.keys():
            attachment.plugins[plugin_type].inherit(self.plugins[plugin_type], copy)
        return attachment

    def attach_configuration(self, model: pyscipopt.Model, parts: PartSet) -> Attachment:
        """Attach `parts` to a copy that has the user's parameters. Any thread may call this."""
        attachment = get_attachment(model, parts)
        enforce_big_m_rows(model)
        attachment.apply(parts, None, set(self._kept_names), None)
        attachment.set_clocks()
        return attachment

    def get_user_parameters(self) -> Parameters:
        return self._overlay.get_user_parameters()

    def adopt_state(self, leader: Attachment) -> None:
        """Report the decisions and the fallback of the copy that ran the policy."""
        self.decisions += leader.decisions
        self.decision_seconds += leader.decision_seconds
        leader.decisions, leader.decision_seconds = 0, 0.0
        self._fallback_notice = leader._fallback_notice
        self._update_in_callback()

    def solve_in_place(self) -> None:
        """Stop delegating to copies, and restart so that the model is presolved."""
        self._is_delegated = False
        self._update_in_callback()
        # The policy's limit on restarts returns with the next root.
        parameters = {k: v for k, v in self._parameters.items() if k != "presolving/maxrestarts"}
        self._overlay.set_values(parameters, _CLOCKS)
        self._restart()

    def set_clocks(self) -> None:
        self._overlay.set_values(self._parameters)

    def branchinit(self) -> None:
        super().branchinit()
        self._has_cardinality = introspection.has_cardinality_constraints(self.model)
        self._fallback_notice = self._thread_notice = None
        if self.thread_count > 1 and Coordinator in self.plugins and self._parts:
            obstacle = find_obstacle(self.model)
            is_in_place = obstacle or self._has_cardinality or is_search_enough(self._parts)
            self._is_delegated = not is_in_place
            self._kept_names = self._overlay.get_kept_names()
            if obstacle and not self._parts.search:
                self._thread_notice = f"only one thread is used, since {obstacle}"
        self._update_in_callback()
        log_active_parts(self.model, self.active, self.notice)

    def branchinitsol(self) -> None:
        self._update_in_callback()
        super().branchinitsol()

    def branchfree(self) -> None:
        super().branchfree()
        del self._overlay, self._copy_callback  # they hold a view of the model, and a cycle

    def on_error(self, error: BaseException) -> None:
        if self.fallback_on_error and isinstance(error, Exception):
            # Nothing can be raised out of the user's own optimize(), so let SCIP finish.
            self.error = error
            self.detach(f"the policy failed ({error!r}), so SCIP's own rule took over")
            self._warn_in_callback()
        else:
            super().on_error(error)

    def _restart(self) -> None:
        if self.model.getParam("limits/restarts") < 0:  # or the restart could end the solve
            self.model.restartSolve()

    def _update_in_callback(self) -> None:
        previous_notice = self.notice
        try:
            self._update()
        except BaseException as error:
            self.on_error(error)
        else:
            if self.fallback_on_error and self.notice and self.notice != previous_notice:
                self._warn_in_callback()

    def _warn_in_callback(self) -> None:
        """A warning that a filter raises can't pass through SCIP, so it is shown instead."""
        try:
            warnings.warn(str(self.notice), PolicyWarning, stacklevel=3)
        except PolicyWarning as warning:
            warnings.showwarning(warning, PolicyWarning, __file__, 0)

    def _update(self) -> None:
        if self._parts is None:
            return
        if reason := self._find_incompatibility():
            self._is_delegated = False
            self._activate(PartSet(), {}, _format_rejection(reason))
            return
        self._overlay.record_overrides()
        selection = select_parts(self._parts, self._alternative, self._overlay.get_user_value)
        if self._has_cardinality or self._fallback_notice:
            selection = PartSet(), {}, self._fallback_notice or _CARDINALITY
        try:
            self._activate(*selection)
        except JitDisabledError as error:
            self.reject(str(error))
            return
        self.applied, self.notice = (
            True,
            "; ".join(filter(None, (self.notice, self._thread_notice, self._remark))) or None,
        )

    def _activate(self, parts: PartSet, parameters: Parameters, notice: str | None) -> None:
        local_parts = select_waiting_parts(parts) if self._is_delegated else parts
        if (key := (self._is_delegated, *parts.parts)) != self._activation_key:
            self.deactivate_parts()
            self._activation_key, self.network = key, local_parts.network
            parts.load_kernels()
            if self._is_delegated:  # a helper imports `primal` itself, since it may never start
                self._portfolio.load_kernels(parts, self.thread_count, without="primal")
            for part in local_parts.parts.values():
                part.activate(self)
        self.active = parts
        if coordinator := self.plugins.get(Coordinator):
            coordinator.part = None
        if coordinator and self._is_delegated:
            coordinator.part = self._portfolio.select_configurations(parts, self.thread_count)
            get_value = self._overlay.get_user_value
            parameters = {k: v for k, v in WAITING_PARAMETERS.items() if get_value(k) is None}
        self._overlay.set_values(parameters, _CLOCKS)
        self._parameters, self.notice, self.applied = parameters, notice, False

    def _find_incompatibility(self) -> str | None:
        if plugin := introspection.find_user_search_plugin(self.model):
            return f"the model has {plugin}"
        store = get_sync_store(self.model)
        if library.get_function("SCIPsyncstoreIsInitialized", c_uint, c_void_p)(store):
            return "solveConcurrent runs copies of the model, which have no policy"
        return None

    def _on_copy(self, target: int, rule: int) -> int:
        """A copy gets none of the parts, so keep their settings out of it too.

        SCIP copies parameters after plug-ins. The model gets them back when it is next solved.
        """
        if self.model.getStage() in _USER_COPY_STAGES:
            self._overlay.set_values({}, _CLOCKS)
        return library.OKAY


def get_attachment(model: pyscipopt.Model, parts: PartSet) -> Attachment:
    """Return the model's attachment, with the plug-ins of `parts`.

    If SCIP can take no policy, it has no model, and its notice says why.
    """
    try:
        library.require_supported()
    except UnsupportedScipError as error:
        return Attachment(_format_rejection(str(error)))
    if introspection.is_exact(model):
        return Attachment(_format_rejection("the model has exact solving switched on"))
    scip, is_building = library.get_handle(model), model.getStage() in _BUILDING_STAGES
    attachment = _attachments.get(scip)
    if attachment is None or attachment.model is None:
        require(
            is_building,
            "attach a policy before solving starts, or call model.freeTransform() first",
        )
        attachment = _attachments[scip] = Attachment()
        attachment.include_in(model)
    for part in parts.parts.values():
        for plugin_type in part.plugin_types if is_building else ():
            attachment.include_plugin(model, plugin_type)
    if not is_main_thread() and not introspection.is_fixed(model, *THREAD_SETTINGS):
        model.setParams(THREAD_SETTINGS)
    return attachment


def _format_rejection(reason: str) -> str:
    return f"the policy is not applied: {reason}"
