"""Saving a SCIP model as an instance file."""

import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pyscipopt

from branchwise.instances.extraction import extract_problem
from branchwise.instances.mps_writer import format_mps
from branchwise.instances.names import get_variables_by_name
from branchwise.instances.solution_io import format_solution
from branchwise.storage.filesystem import check_outputs, wrap_os_error, write_atomically


class InstanceText(NamedTuple):
    model: str
    start: str
    """Empty if there is no warm start."""

    def write(self, directory: Path, name: str | None, overwrite: bool = False) -> Path:
        """Write `NAME.mps` and `NAME.sol`. The default `name` sorts by the time of saving."""
        path = directory / f"{name or f'{time.time_ns()}-{uuid.uuid4().hex[:6]}'}.mps"
        start_path = path.with_suffix(".sol")
        check_outputs([path, start_path], overwrite)
        write_atomically(path, self.model, overwrite)
        if self.start:
            write_atomically(start_path, self.start, overwrite)
        elif overwrite:
            with wrap_os_error(start_path):
                start_path.unlink(missing_ok=True)
        return path


def format_instance(model: pyscipopt.Model, start: Mapping[int, float]) -> InstanceText:
    """`start` has values by `SCIP_VAR*`. If it is empty, the model's own full start is used."""
    problem = extract_problem(model)
    for name, variable in get_variables_by_name(model).items():
        if variable in problem.columns:
            problem.columns[variable].name = name
    values = {
        problem.columns[variable].name: float(value)
        for variable, value in (start or _get_full_start(model)).items()
        if variable in problem.columns
    }
    return InstanceText(format_mps(problem), format_solution(values, None))


def _get_full_start(model: pyscipopt.Model) -> dict[int, float]:
    # Once solving has begun, the best solution is a result and not a start.
    if model.getStage() != pyscipopt.SCIP_STAGE.PROBLEM or not model.getNSols():
        return {}
    solution = model.getSols()[0]
    return {variable.ptr(): solution[variable] for variable in model.getVars()}
