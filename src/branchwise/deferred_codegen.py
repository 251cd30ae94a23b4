"""A numba pipeline that leaves a function's optimization and machine code to the calling kernel.

numba otherwise optimizes and emits each function with all of its callees, at every level of calls.
"""

from typing import Any

from numba.core import codegen, compiler


class _CodegenWithoutEnvironments:
    """An environment belongs to machine code, and a deferred library has none."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _DeferredLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class DeferredCompiler(compiler.Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        target = _CodegenWithoutEnvironments(self.state.targetctx.codegen())
        self.state.library = _DeferredLibrary(target, "deferred")
