"""Pyomo: `branchwise.pyomo_solver("mine.policy").solve(model)`."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import pyscipopt
from pyomo.common.collections import ComponentMap
from pyomo.common.timing import HierarchicalTimer
from pyomo.contrib.solver.common.base import LegacySolverWrapper
from pyomo.contrib.solver.common.util import NoFeasibleSolutionError
from pyomo.contrib.solver.solvers.scip.base import ScipSolutionLoader
from pyomo.contrib.solver.solvers.scip.scip_direct import ScipDirect, _PyomoToScipVisitor
from pyomo.core.base.block import BlockData
from pyomo.core.base.suffix import active_import_suffix_generator
from pyomo.environ import maximize, value

from branchwise.errors import require
from branchwise.instances.editing import set_names
from branchwise.integrations.adapter import Adapter, AdapterMixin, is_part_switch, split_options
from branchwise.policy.policy import PolicyLike
from branchwise.policy.solve_report import SolveReport
from branchwise.policy.solve_request import SolveRequest
from branchwise.storage.filesystem import PathLike, wrap_os_error

MODEL_TYPE = BlockData


class _Visitor(_PyomoToScipVisitor):
    def exitNode(self, node: Any, data: list) -> Any:
        # Pyomo would pass on a function of parameters, and so make its row nonlinear.
        if data and node.is_numeric_type() and all(isinstance(x, Real) for x in data):
            return float(value(node))
        return super().exitNode(node, data)


class _Builder(ScipDirect):
    """`scip_direct`, but a linear model reaches SCIP as a file would state it, with its names."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._expr_visitor = _Visitor(self)

    def _add_constraint(self, constraint: Any) -> None:
        # Comparing PySCIPOpt's expressions can swap the sides, and so the sign of the dual.
        lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
        expression = self._expr_visitor.walk_expression(body)
        if isinstance(expression, Real):
            expression = pyscipopt.Expr() + expression
        if lower is None and upper is None:
            upper = self._solver_model.infinity()
        row = self._solver_model.addCons(pyscipopt.ExprCons(expression, lower, upper))
        self._pyomo_con_to_solver_con_map[constraint] = row

    def _set_objective(self, objective: Any) -> None:
        # Pyomo would move it into a constraint, which changes the features.
        expression = objective is not None and self._expr_visitor.walk_expression(objective.expr)
        if not isinstance(expression, pyscipopt.Expr) or expression.degree() > 1:
            super()._set_objective(objective)
            return
        sense = "maximize" if objective.sense == maximize else "minimize"
        self._solver_model.setObjective(expression, sense)
        self._objective = objective

    def _create_solver_model(self, model: Any, config: Any) -> tuple:
        require(model.is_constructed(), "the Pyomo model is abstract; call create_instance first")
        result = super()._create_solver_model(model, config)
        maps = self._pyomo_var_to_solver_var_map, self._pyomo_con_to_solver_con_map
        names = {target.ptr(): source.name for pairs in maps for source, target in pairs.items()}
        set_names(self._solver_model, names)
        return result


class _Loader(ScipSolutionLoader):
    """Adds the duals of the LP with the best solution's integers fixed."""

    report: SolveReport

    def get_duals(self, cons_to_load: Iterable | None = None) -> dict:
        rows = self._con_map if cons_to_load is None else cons_to_load
        return dict(_look_up(rows, self.report.duals))

    def get_reduced_costs(self, vars_to_load: Iterable | None = None) -> ComponentMap:
        variables = self._var_map if vars_to_load is None else vars_to_load
        return ComponentMap(_look_up(variables, self.report.reduced_costs))


class _Direct(AdapterMixin, _Builder):
    def __init__(self, request: SolveRequest, **options: Any) -> None:
        super().__init__(**options)
        self._request, self.adapter = request, Adapter(request)
        self._call_options: dict[str, Any] = {}

    def _create_solver_model(self, model: Any, config: Any) -> tuple:
        # `config` is this solve's copy, and Pyomo gives SCIP whatever remains in it.
        overrides, parameters = split_options(config.solver_options)
        for name in [*overrides, *(n for n, v in parameters.items() if is_part_switch(n, v))]:
            del config.solver_options[name]
        overrides |= self._call_options
        if any(name in ("dual", "rc") for name, _ in active_import_suffix_generator(model)):
            overrides["duals"] = True
        self.adapter.request = replace(self._request, **overrides) if overrides else self._request
        scip_model, _, has_objective = super()._create_solver_model(model, config)
        variables, rows = self._pyomo_var_to_solver_var_map, self._pyomo_con_to_solver_con_map
        start = {}
        if config.warmstart_discrete_vars:
            start = {t.ptr(): x.value for x, t in variables.items() if x.value is not None}
        self.adapter.prepare(scip_model, parameters, start)
        return scip_model, _Loader(scip_model, variables, rows, model, self), has_objective

    def _mipstart(self) -> None:
        """The adapter has added the start."""

    def _populate_results(self, scip_model: Any, loader: _Loader, *rest: Any) -> Any:
        loader.report = self.adapter.finish()
        try:
            return super()._populate_results(scip_model, loader, *rest)
        except NoFeasibleSolutionError as error:
            error.add_note(loader.report.summary())
            raise


class _Solver(LegacySolverWrapper, _Direct):
    name = "branchwise"

    def solve(
        self,
        model: Any,
        *arguments: Any,
        warmstart: bool | None = None,
        logfile: PathLike | None = None,
        suffixes: Iterable[str] | None = None,
        **options: Any,
    ) -> Any:
        """Also takes the fields of `SolveRequest`. The model's own suffixes replace `suffixes`."""
        self._call_options, options = split_options(options)
        with ExitStack() as stack:
            if warmstart is not None:
                previous = self.config.warmstart_discrete_vars
                stack.callback(setattr, self.config, "warmstart_discrete_vars", previous)
                self.config.warmstart_discrete_vars = warmstart
            if logfile is not None:
                with wrap_os_error(Path(logfile), "can't be written: "):
                    stream = stack.enter_context(Path(logfile).open("w", encoding="utf-8"))
                options["tee"] = [stream, *[sys.stdout] * bool(options.get("tee"))]
                stack.callback(setattr, self.config, "tee", False)
            return super().solve(model, *arguments, **options)

    def warm_start_capable(self) -> bool:
        return True


def pyomo_solver(policy: PolicyLike | None = None, **options: Any) -> Any:
    """Return `scip_direct` with a policy. `options` are its own, or fields of `SolveRequest`."""
    request_options, pyomo_options = split_options(options)
    return _Solver(request=SolveRequest(policy=policy, **request_options), **pyomo_options)


def solve_model(model: Any, adapter: Adapter, log: bool) -> None:
    solver = _Direct(adapter.request)
    solver.adapter = adapter
    loader = solver.solve(
        model, tee=log, load_solutions=False, raise_exception_on_nonoptimal_result=False
    ).solution_loader
    if loader.report.values:
        loader.load_solution()


def build_scip_model(model: Any) -> pyscipopt.Model:
    builder = _Builder()
    config = builder.config(value={"timer": HierarchicalTimer()})
    return builder._create_solver_model(model, config)[0]


def _look_up(components: Iterable, values: Mapping[str, float] | None) -> list[tuple]:
    return [] if values is None else [(item, values[item.name]) for item in components]
