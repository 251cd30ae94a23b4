"""A hash of a user's callable that changes with its code and with the values that it refers to."""

import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from branchwise.storage.filesystem import compute_digest

_LIBRARY_PATHS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_SCALARS = (types.NoneType, bool, int, float, complex, str, bytes)


def hash_callable(function: object) -> str:
    """Return a hash that, unlike a pickle, covers importable functions and is reproducible.

    Installed libraries count by name only.
    """
    return compute_digest(_describe_value(function, {}))


def _describe_value(value: Any, visited: dict[int, Any]) -> Any:
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, set | frozenset):
        return sorted(compute_digest(_describe_value(item, dict(visited))) for item in value)
    if isinstance(value, list | tuple):
        return [_describe_value(item, visited) for item in value]
    if id(value) in visited:
        return "visited"
    visited[id(value)] = value  # holding the value keeps its id from being reused
    return _describe_value(_get_components(value), visited)


def _get_components(value: Any) -> Any:
    match value:
        case dict():
            return list(value.items())
        case types.ModuleType():
            return value.__name__
        case types.CodeType():
            return value.co_code, value.co_consts, value.co_names
        case types.FunctionType():
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            is_library = _is_library(value.__module__)
            code = value.__qualname__ if is_library else (value.__code__, _get_globals(value))
            return code, closure, value.__defaults__, value.__kwdefaults__
        case types.MethodType():
            return value.__func__, value.__self__
        case property():
            return value.fget
        case type() if _is_library(value.__module__):
            return value.__module__, value.__qualname__
        case type():
            members = vars(value).items()
            attributes = [
                (k, v) for k, v in members if callable(v) or not k.startswith(("__", "_abc"))
            ]
            return value.__bases__, attributes
        case np.ndarray() if value.dtype != object:
            return value.shape, compute_digest(value.tobytes())
        case _ if hasattr(value, "detach") and hasattr(value, "numpy"):  # a torch tensor
            return value.detach().cpu().numpy()
        case _ if hasattr(value, "__wrapped__"):
            return value.__wrapped__
    try:
        state = value.__reduce_ex__(4)
    except TypeError:
        return type(value)
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _get_globals(function: types.FunctionType) -> list:
    """Return the globals that `function` names, and the named members of the user's modules."""
    names = sorted(set(_get_names(function.__code__)))
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    for value in values:
        if isinstance(value, types.ModuleType) and not _is_library(value.__name__):
            members = (vars(value)[name] for name in names if name in vars(value))
            values += [member for member in members if all(member is not v for v in values)]
    return values


def _get_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _get_names(constant)


def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_builtin = package == "branchwise" or package in sys.stdlib_module_names
    return is_builtin or (package != "__main__" and path.startswith(_LIBRARY_PATHS))
