"""The SCIP library that PySCIPOpt loaded, reached through ctypes.

Short calls keep the GIL, since taking it back from another thread can take milliseconds.
So must any call that may print: the handler of `redirectOutput` crashes without the GIL.
"""

import ctypes
import functools
import itertools
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyscipopt

from branchwise.errors import BranchwiseError, UnsupportedScipError

SUPPORTED_MAJOR_VERSION = 10
OKAY = 1

_views: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def _load_library(loader: type[ctypes.CDLL] = ctypes.PyDLL) -> ctypes.CDLL:
    # Looking up through the extension module finds its own SCIP, not that of OR-Tools or Ecole.
    return loader(pyscipopt.scip.__file__)


@functools.cache
def get_function(name: str, returns: Any, *arguments: Any) -> Any:
    """Return a public function of SCIP with the given C types."""
    return ctypes.PYFUNCTYPE(returns, *arguments)((name, _load_library()))


def call(name: str, *arguments: Any, nogil: bool = False) -> None:
    """Call a function of SCIP that returns a return code, and check that code.

    A model is passed as its `SCIP*`, an array as its data, an `int` as a C int and a `float` as a
    double. Any other pointer must be a ctypes value.
    """
    function = getattr(_load_library(ctypes.CDLL if nogil else ctypes.PyDLL), name)
    check_return_code(function(*map(_convert_argument, arguments)))


def _convert_argument(value: Any) -> Any:
    if isinstance(value, pyscipopt.Model):
        return ctypes.c_void_p(get_handle(value))
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value).ctypes.data_as(ctypes.c_void_p)
    return ctypes.c_double(value) if isinstance(value, float) else value


def map_function(name: str, returns: Any, *arguments: Iterable[Any] | int) -> Iterator[Any]:
    """Call `name` on each tuple of `arguments`, several times faster than `get_function` does.

    An integer is a pointer that every call gets. Iterables must yield bytes or ctypes values, as
    `wrap_pointers` does. The saving comes from declaring no argument types.
    """
    c_function = _load_library()[name]
    c_function.restype = returns
    columns = (
        itertools.repeat(ctypes.c_void_p.from_param(value)) if isinstance(value, int) else value
        for value in arguments
    )
    return map(c_function, *columns, strict=False)


def wrap_pointers(addresses: Iterable[int]) -> Iterator[Any]:
    return map(ctypes.c_void_p.from_param, addresses)


def get_address(name: str) -> int:
    return ctypes.cast(getattr(_load_library(), name), ctypes.c_void_p).value or 0


def get_handle(model: pyscipopt.Model) -> int:
    """Return the model's `SCIP*`."""
    return _capsule_pointer(model.to_ptr(False), b"scip")


def detach_owner(plugin: Any) -> None:
    """Replace `plugin.model` with a non-owning view of the same SCIP instance.

    The model holds its plug-ins, so without this a dropped model waits for the cycle collector.
    """
    view = pyscipopt.Model.from_ptr(plugin.model.to_ptr(False), take_ownership=False)
    plugin.model = _views.setdefault(plugin.model, view)


def get_pointers(array_getter: str, count_getter: str, *owners: int) -> list[int]:
    """Return an array of pointers that SCIP exposes through a pair of getters."""
    types = [ctypes.c_void_p] * len(owners)
    count = get_function(count_getter, ctypes.c_int, *types)(*owners)
    return get_function(array_getter, ctypes.POINTER(ctypes.c_void_p), *types)(*owners)[:count]


def get_name(getter: str, owner: int) -> str:
    name = get_function(getter, ctypes.c_char_p, ctypes.c_void_p)(owner)
    return name.decode(errors="surrogateescape")


def check_return_code(return_code: int) -> None:
    if return_code != OKAY:
        raise BranchwiseError(f"SCIP failed with return code {return_code}")


@functools.cache
def get_version() -> str:
    model = pyscipopt.Model(createscip=True, defaultPlugins=False)
    return f"{model.getMajorVersion()}.{model.getMinorVersion()}.{model.getTechVersion()}"


def require_supported() -> None:
    if not get_version().startswith(f"{SUPPORTED_MAJOR_VERSION}."):
        raise UnsupportedScipError(
            f"PySCIPOpt uses SCIP {get_version()}, but Branchwise needs SCIP "
            f"{SUPPORTED_MAJOR_VERSION}; run: pip install 'pyscipopt>=6.4,<7'"
        )


def get_depth(scip: int) -> int:
    return get_function("SCIPgetDepth", ctypes.c_int, ctypes.c_void_p)(scip)


def to_original_objective(scip: int, value: float) -> float:
    """Convert a value of SCIP's internal objective to the user's."""
    real = ctypes.c_double
    return get_function("SCIPretransformObj", real, ctypes.c_void_p, real)(scip, value)
