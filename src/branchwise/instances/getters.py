"""Calling the functions of SCIP whose arguments are all pointers."""

import ctypes
from functools import partial
from typing import Any

from branchwise.scip.library import get_function


def call_getter(result_type: Any, name: str, *pointers: Any) -> Any:
    return get_function(name, result_type, *[ctypes.c_void_p] * len(pointers))(*pointers)


get_int = partial(call_getter, ctypes.c_int)
get_real = partial(call_getter, ctypes.c_double)
get_reals = partial(call_getter, ctypes.POINTER(ctypes.c_double))
get_pointer = partial(call_getter, ctypes.c_void_p)
