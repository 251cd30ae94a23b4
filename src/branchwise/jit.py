"""Decorators that compile functions with numba."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numba
import numba.extending
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from branchwise.deferred_codegen import DeferredCompiler
from branchwise.errors import JitDisabledError
from branchwise.kernel_cache import KernelCache
from branchwise.parallel_compilation import compile_in_parallel, deferred_kernels

if numba.config.DISABLE_JIT:
    raise JitDisabledError(
        "NUMBA_DISABLE_JIT is set, but Branchwise's kernels call SCIP and only run compiled"
    )

# Without `nnan` and `ninf`, so that tests for NaN and infinity still work.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
}
Function = Callable[..., Any]


class _JitFunction(CPUDispatcher):
    """Compiled without Python wrappers, which take longer to compile than most function bodies."""

    @functools.cached_property
    def _with_wrappers(self) -> Function:
        return numba.njit(**_OPTIONS)(self.py_func)

    def __call__(self, *arguments: Any) -> Any:
        return self._with_wrappers(*arguments)


def jit_function(function: Function, **options: Any) -> Function:
    """Mark a function that kernels call. A call from Python compiles it again, with no cache."""
    options |= {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return _JitFunction(function, targetoptions=_OPTIONS | options, pipeline_class=DeferredCompiler)


jitable: Callable[[Function], Function] = numba.extending.register_jitable(**_OPTIONS)
"""Marks a function that kernels can call, and that stays plain Python for other callers."""


@numba.extending.intrinsic
def without_refcount(typing_context: Any, argument: Any) -> Any:
    """Return `argument` with reference counting off for its arrays. The result must not escape.

    The caller must keep it alive. Counting can take longer than the work on small arrays.
    """

    def clear_meminfo(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
        if isinstance(value_type, numba.types.Array):
            array = context.make_array(value_type)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        if isinstance(value_type, numba.types.Optional):
            value_type = numba.types.Tuple([value_type.type])  # the value is the first member
        is_tuple = isinstance(value_type, numba.types.BaseTuple)
        for index, member in enumerate(value_type if is_tuple else ()):
            inner = clear_meminfo(context, builder, member, builder.extract_value(value, index))
            value = builder.insert_value(value, inner, index)
        return value

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return clear_meminfo(context, builder, argument, arguments[0])

    return argument(argument), generate_code


class Kernel:
    """A function with one signature, which Python and other kernels can call.

    It is compiled, or read from the cache, by `load` or else by its first call.
    """

    def __init__(self, function: Function, argument_types: tuple, nogil: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._argument_types, self._nogil = function, argument_types, nogil
        self._dispatcher: Any = None
        self.import_name = f"{function.__module__}:{function.__qualname__}"

    def load(self) -> Function:
        """Return the compiled function, or this kernel if `compile_in_parallel` defers it."""
        deferred = deferred_kernels.get()
        if deferred is None or self._dispatcher or KernelCache(self._function).has_entry():
            return self._compile()
        deferred.append(self)
        return self

    def _compile(self) -> Function:
        with global_compiler_lock:
            if self._dispatcher is None:
                dispatcher = numba.njit(nogil=self._nogil, **_OPTIONS)(self._function)
                dispatcher._cache = KernelCache(self._function)
                dispatcher.compile(self._argument_types)
                dispatcher.disable_compile()
                self._dispatcher = dispatcher
        return self._dispatcher

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self._compile())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self._compile())


def kernel(*argument_types: Any, nogil: bool = False) -> Callable[[Function], Kernel]:
    return lambda function: Kernel(function, argument_types, nogil)


def load_kernels(*module_names: str) -> None:
    """Load the kernels that `module_names` define or import, so that no timed solve loads one."""
    with compile_in_parallel():
        for name in module_names:
            for value in list(vars(importlib.import_module(name)).values()):
                if isinstance(value, Kernel):
                    value.load()
