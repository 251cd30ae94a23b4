"""Mutable structures that compiled code passes by reference, and a lock for sharing them."""

import inspect
import typing
from typing import Any

from numba import types
from numba.core import cgutils
from numba.experimental import structref
from numba.extending import intrinsic

from branchwise.jit import jit_function

Reals = typing.Annotated[Any, types.float64[::1]]
Floats = typing.Annotated[Any, types.float32[::1]]
Indices = typing.Annotated[Any, types.intp[::1]]
ShortIndices = typing.Annotated[Any, types.uint32[::1]]
Bytes = typing.Annotated[Any, types.int8[::1]]
RealMatrix = typing.Annotated[Any, types.float64[:, ::1]]
FloatMatrix = typing.Annotated[Any, types.float32[:, ::1]]
_SCALAR_TYPES = {int: types.intp, float: types.float64, bool: types.boolean}


@structref.register
class _StructType(types.StructRef):
    def __init__(self, fields: Any, name: str) -> None:
        super().__init__(fields)
        self.name = name  # the default lists all fields, and is part of every symbol


class Struct(structref.StructRefProxy):
    """The base of a structure whose annotations are its fields. Only compiled code reads them."""


structref.define_boxing(_StructType, Struct)


def get_numba_type(annotation: Any) -> Any:
    """Return the numba type of a scalar, an array alias, a list, a tuple or a `Struct`."""
    if typing.get_origin(annotation) is typing.Annotated:
        return annotation.__metadata__[0]
    if typing.get_origin(annotation) is list:
        return types.List(get_numba_type(typing.get_args(annotation)[0]))
    if typing.get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([*map(get_numba_type, typing.get_args(annotation))])
    if annotation in _SCALAR_TYPES:
        return _SCALAR_TYPES[annotation]
    fields = {k: get_numba_type(v) for k, v in inspect.get_annotations(annotation).items()}
    if issubclass(annotation, Struct):
        return _StructType(list(fields.items()), annotation.__name__)
    return types.BaseTuple.from_types(list(fields.values()), annotation)


create_struct = structref.new
"""Given a `Struct`'s numba type, return an instance with zeros in all fields."""


@jit_function
def acquire_lock(lock: Indices) -> None:
    """Spin until `lock[0]` is free. Every critical section is far shorter than a system call."""
    while _exchange_atomically(lock, 1):
        pass


@jit_function
def release_lock(lock: Indices) -> None:
    _exchange_atomically(lock, 0)


@intrinsic
def _exchange_atomically(_: Any, array: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = cgutils.create_struct_proxy(array)(context, builder, arguments[0]).data
        return builder.atomic_rmw("xchg", pointer, arguments[1], "acq_rel")

    return types.intp(array, types.intp), generate_code
