"""Saving and solving the in-memory model of any tool.

Each tool's module has `MODEL_TYPE`, `build_scip_model` and `solve_model`.
"""

import functools
import importlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import pyscipopt

from branchwise.errors import BranchwiseError, InputError, require
from branchwise.instances.names import get_variables_by_name
from branchwise.instances.paths import find_sidecar, get_extension
from branchwise.instances.writer import format_instance
from branchwise.integrations.adapter import Adapter
from branchwise.policy.solve_report import SolveReport
from branchwise.policy.solve_request import SolveRequest
from branchwise.storage.filesystem import PathLike, check_directory, wrap_os_error

_TOOLS = ("pyscipopt", "pulp", "pyomo", "cvxpy")


def save_model(
    model: Any,
    folder: PathLike,
    name: str | None = None,
    start: Mapping[str, float] | Iterable[tuple[pyscipopt.Variable, float]] = (),
    overwrite: bool = False,
) -> Path:
    """Write a PySCIPOpt, PuLP, Pyomo or CVXPY model as `NAME.mps`, and `start` as `NAME.sol`.

    `start` has values by name, or pairs of PySCIPOpt variable and value. It defaults to a PySCIPOpt
    model's full start. The default `name` sorts by the time of saving, as `holdout="last"` needs.
    Raises `InputError` if MPS can't hold the model, or if either file exists without `overwrite`.
    """
    scip_model = _import_tool(model).build_scip_model(model)
    if isinstance(start, Mapping):
        variables = get_variables_by_name(scip_model)
        values = {variables[key]: value for key, value in start.items() if key in variables}
        require(values or not start, "start: the model has none of its variable names")
    else:
        pairs = list(start)
        require(not pairs or scip_model is model, "start: give a dict of values by variable name")
        values = {variable.ptr(): value for variable, value in pairs}
    return format_instance(scip_model, values).write(Path(folder), name, overwrite)


def solve_in_memory(model: Any, request: SolveRequest, log: bool) -> SolveReport:
    """Solve through the tool's adapter, which loads the solution into `model`."""
    adapter = Adapter(request)
    _import_tool(model).solve_model(model, adapter, log)
    if adapter.result is None:
        raise BranchwiseError("the modelling tool did not call SCIP; the model has no variables")
    if adapter.result.status == "userinterrupt":
        raise KeyboardInterrupt
    return adapter.result


def accept_in_memory_models[Verb: Callable[..., Any]](verb: Verb) -> Verb:
    """Let the `models` of a verb that reads a directory be a model, or models and files."""

    @functools.wraps(verb)
    def call_verb(models: Any, *arguments: Any, **options: Any) -> Any:
        with open_instance_directory(models) as directory:
            return verb(directory, *arguments, **options)

    return call_verb  # type: ignore[return-value]


@contextmanager
def open_instance_directory(
    models: Any, count: int | None = None, output_path: Path | None = None
) -> Iterator[Any]:
    """Yield `models` if it is a path or a data set, else a temporary directory by `output_path`."""
    is_data_set = type(models).__module__.startswith("branchwise.data.")  # a higher layer
    if models is None or isinstance(models, str | os.PathLike) or is_data_set:
        yield models
        return
    if callable(models) and not _detect_tool(models):
        require(count is not None, "give models, not a function: [build(i) for i in range(20)]")
        models = map(models, range(count or 0))
    elif _detect_tool(models) or not isinstance(models, Iterable):
        models = [models]
    parent, prefix = None, "branchwise-"
    if output_path:
        parent, prefix = output_path.parent, f".{output_path.name}-"
        check_directory(parent)
    with TemporaryDirectory(dir=parent, prefix=prefix) as directory:
        for index, model in enumerate(models):
            if isinstance(model, str | os.PathLike):
                _copy_instance(Path(model), Path(directory), index)
            else:
                save_model(model, directory, f"model-{index}")
        require(any(Path(directory).iterdir()), "the list of models is empty")
        yield directory


def _copy_instance(path: Path, directory: Path, index: int) -> None:
    require(get_extension(path), f"{path}: is not an LP or MPS file")
    for source in filter(None, (path, find_sidecar(path, ".sol"))):
        with wrap_os_error(source):
            shutil.copyfile(source, directory / f"{index}-{source.name}")


def _detect_tool(model: Any) -> str | None:
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next((tool for tool in _TOOLS if tool in packages), None)


def _import_tool(model: Any) -> ModuleType:
    if tool := _detect_tool(model):
        module = importlib.import_module(f"branchwise.integrations.{tool}")
        if isinstance(model, module.MODEL_TYPE):
            return module
    raise InputError(f"a {type(model).__name__} is not a PySCIPOpt, PuLP, Pyomo or CVXPY model")
