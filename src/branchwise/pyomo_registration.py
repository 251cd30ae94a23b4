"""Registering `SolverFactory("branchwise")` without importing Pyomo.

Pyomo has no entry point for solvers, so this waits for the import of its factory.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import branchwise

_FACTORY_MODULE = "pyomo.opt.base.solvers"


def register_with_pyomo() -> None:
    if module := sys.modules.get(_FACTORY_MODULE):
        _register(module)
    else:
        sys.meta_path.insert(0, _ImportHook())


def _register(module: ModuleType) -> None:
    register = module.SolverFactory.register("branchwise", doc="SCIP with a Branchwise policy")
    register(lambda **options: branchwise.pyomo_solver(**options))


class _ImportHook:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != _FACTORY_MODULE:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == _FACTORY_MODULE:  # a zip file's loader serves many modules
                    _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec
