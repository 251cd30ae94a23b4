"""User-defined features, which are appended to the variable features of a bipartite state."""

import ctypes
from collections.abc import Callable

import numpy as np
import pyscipopt

from branchwise.errors import require
from branchwise.features.observation import BipartiteState
from branchwise.user_code import get_code_name, is_torch_module

FeatureFunction = Callable[[pyscipopt.Model, BipartiteState], np.ndarray]
"""Returns one row for each variable of the state, in the order of `model.getLPColsData()`."""

_CAPSULE_NAME = b"scip"
_create_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def get_feature_function(rule: object) -> FeatureFunction | None:
    """Return the `extra_features` attribute of a user's module or function, if it has one."""
    function = getattr(rule, "extra_features", None)
    # Features are collected before training, so they can't depend on a module's weights.
    require(
        not is_torch_module(getattr(function, "__self__", None)),
        f"{get_code_name(rule)}.extra_features must be a static method",
    )
    return function


def compute_extra_features(
    function: FeatureFunction, scip: int, state: BipartiteState
) -> np.ndarray:
    capsule = _create_capsule(scip, _CAPSULE_NAME, None)
    model = pyscipopt.Model.from_ptr(capsule, take_ownership=False)
    features, row_count = np.asarray(function(model, state), np.float32), len(state.variables)
    require(
        features.ndim in (1, 2) and len(features) == row_count,
        f"{get_code_name(function)} returned features of shape {features.shape}, expected "
        f"({row_count},) or ({row_count}, k): one row for each variable",
    )
    require(np.isfinite(features).all(), f"{get_code_name(function)} returned NaN or inf features")
    return features.reshape(row_count, -1)


def append_features(state: BipartiteState, features: np.ndarray) -> BipartiteState:
    return state._replace(variables=np.hstack([state.variables, features]))
