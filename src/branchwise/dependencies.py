"""Checking that optional dependencies are installed."""

import importlib.util

from branchwise.errors import BranchwiseError

_EXTRA_MODULES = {"learn": ("torch", "jinja2", "matplotlib"), "cluster": ("distributed",)}


def has_extra(extra: str) -> bool:
    return all(importlib.util.find_spec(module) for module in _EXTRA_MODULES[extra])


def require_extra(extra: str) -> None:
    if not has_extra(extra):
        raise BranchwiseError(
            f"this needs the {extra} extra; in the Branchwise directory, run: "
            f'pip install ".[{extra}]"'
        )
