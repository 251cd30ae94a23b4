"""The `cuts` part: separators for fixed-charge flows and routes."""

import ctypes
from collections.abc import Callable
from ctypes import c_void_p
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pyscipopt
from msgspec import Meta
from pyscipopt import SCIP_RESULT

from branchwise.policy.host import PartPlugin, guard_callback
from branchwise.policy.parts.base import Part
from branchwise.scip.copying import ModelCopy
from branchwise.scip.library import get_function, get_handle
from branchwise.scip.parameters import Parameters
from branchwise.scip.solutions import LP_SOLUTION, get_transformed_variables, read_values

if TYPE_CHECKING:
    from branchwise.linear_problem import LinearProblem

_NAME = "branchwise-cuts"
_MAX_ROUNDS_PER_NODE = 2


def find_separators(problem: LinearProblem) -> list[Callable]:
    """Return a function of the LP values and a `CutBuffer` for each structure in `problem`."""
    from branchwise.cuts import cut_sets, flow_network, flow_paths, route_graph, routes

    network = flow_network.find_flow_network(problem)
    structures = [
        (flow_paths.separate_flow_paths, network),
        (cut_sets.separate_cut_sets, network and cut_sets.find_charged_network(network)),
        (routes.separate_routes, route_graph.find_route_graph(problem)),
    ]
    return [partial(separate, structure) for separate, structure in structures if structure]


class _Separator(PartPlugin, pyscipopt.Sepa):
    """Its cuts hold for the original problem, and so for whatever presolving makes of that."""

    _inherited: tuple[list[Callable], np.ndarray] | None = None

    def include_in(self, model: pyscipopt.Model) -> None:
        model.includeSepa(self, _NAME, "flows and routes", priority=100, freq=1)
        model.setParam(f"separating/{_NAME}/expbackoff", 1)
        find = get_function("SCIPfindSepa", c_void_p, c_void_p, ctypes.c_char_p)
        self._pointer = find(get_handle(model), _NAME.encode())

    def reset(self) -> None:
        self._separators: list[Callable] | None = None

    def inherit(self, source: _Separator, copy: ModelCopy) -> None:
        if source._separators is not None:
            self._inherited = source._separators, copy.variables

    @guard_callback
    def sepaexeclp(self) -> SCIP_RESULT | None:
        model, depth = self.model, self.model.getDepth()
        if depth > self.part.max_depth or (
            depth and model.getNSepaRounds() >= _MAX_ROUNDS_PER_NODE
        ):
            return None
        if self._separators is None:
            self._prepare()
        if not self._separators:
            return None
        values, buffer = read_values(model, LP_SOLUTION, self._variables), self._buffer
        buffer.sizes[:] = 0
        for separate in self._separators:
            separate(values, buffer)
        return self._submit(get_handle(model), self._pointer, buffer, self._variables, values)

    def _prepare(self) -> None:
        from branchwise.cuts.buffer import create_buffer
        from branchwise.policy.cut_submission import submit_cuts

        self._separators, variables = self._inherited or self._analyze_problem()
        self._variables = get_transformed_variables(self.model, variables)
        self._buffer, self._submit = create_buffer(), submit_cuts

    def _analyze_problem(self) -> tuple[list[Callable], np.ndarray]:
        problem, variables, _ = self.host.get_original_problem()
        return self.host.get_shared(_NAME, partial(find_separators, problem)), variables


@dataclass(frozen=True)
class StructureCuts(Part):
    name = "cuts"
    plugin_types = (_Separator,)
    max_depth: Annotated[int, Meta(ge=0)]

    def describe(self) -> str:
        scope = f"down to depth {self.max_depth}" if self.max_depth else "at the root"
        return f"flow and route inequalities {scope}"

    def get_parameters(self) -> Parameters:
        """Cuts on overlapping paths are nearly parallel, and SCIP would take few in each round."""
        return {"cutselection/hybrid/minorthoroot": 0.1, "cutselection/hybrid/minortho": 0.3}

    def load_kernels(self) -> None:
        from branchwise.jit import load_kernels

        load_kernels(
            "branchwise.cuts.cut_sets",
            "branchwise.cuts.flow_paths",
            "branchwise.cuts.routes",
            "branchwise.policy.cut_submission",
        )
