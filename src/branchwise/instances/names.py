"""Making names unique, sorting them, and finding variables and constraints by them."""

import re
from collections.abc import Iterable

import pyscipopt

from branchwise.scip.introspection import get_constraints, get_original_variables
from branchwise.scip.library import get_name


def assign_unique_names(names: Iterable[str], default: str) -> list[str]:
    """Return `names` with `default` for an empty one, and a suffix such as `#2` on a repeat."""
    requested = [name or default for name in names]
    reserved, counts, result = set(requested), dict[str, int](), []
    if len(reserved) == len(requested):
        return requested
    for name in requested:
        unique = name
        counts[name] = counts.get(name, 0) + 1
        while counts[name] > 1 and (unique := f"{name}#{counts[name]}") in reserved:
            counts[name] += 1
        result.append(unique)
    return result


def get_natural_sort_key(name: str) -> list[str]:
    """Return a key that sorts day9 before day10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def get_variables_by_name(model: pyscipopt.Model) -> dict[str, int]:
    """Return each original `SCIP_VAR*`. Unlike `getVars`, this accepts names in any encoding."""
    return _index_by_name(get_original_variables(model), "SCIPvarGetName", "x")


def get_constraints_by_name(model: pyscipopt.Model) -> dict[str, int]:
    """Return each original `SCIP_CONS*`."""
    return _index_by_name(get_constraints(model), "SCIPconsGetName", "row")


def _index_by_name(pointers: list[int], getter: str, default: str) -> dict[str, int]:
    names = assign_unique_names((get_name(getter, pointer) for pointer in pointers), default)
    return dict(zip(names, pointers, strict=True))
