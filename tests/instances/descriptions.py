"""Reading a file by each route, and describing the result so that models can be compared."""

import ctypes
import functools
import math

import pyscipopt

from branchwise.instances.canonical.native import read_canonical
from branchwise.instances.paths import get_extension
from branchwise.instances.strict.parsing import parse_file
from branchwise.scip import introspection, library
from branchwise.scip.log_capture import call_capturing_errors


@functools.cache
def get_reusable_model():
    """Return a model that each read replaces. Creating one takes longer than a small read."""
    model = pyscipopt.Model()
    model.hideOutput()
    return model


def describe_model(model):
    """Return the sense, the offset, and the variables and constraints in SCIP's order."""
    columns = introspection.get_columns(model)
    # SCIP's reader turns the spaces in a name into underscores.
    names = {v: library.get_name("SCIPvarGetName", v).replace(" ", "_") for v in columns}
    get_type = library.get_function("SCIPvarGetType", ctypes.c_int, ctypes.c_void_p)
    flags = [
        library.get_function(f"SCIPconsIs{flag}", ctypes.c_uint, ctypes.c_void_p)
        for flag in ("Initial", "Separated", "Enforced", "Checked", "Dynamic", "Removable")
    ]
    description = [model.getObjectiveSense(), model.getObjoffset()]
    for variable, (is_integer, lower, upper, cost) in columns.items():
        # SCIP's reader leaves some of this rounding until the solve.
        bounds = (math.ceil(lower), math.floor(upper)) if is_integer else (lower, upper)
        description.append((names[variable], get_type(variable), *bounds, cost))
    constraints = introspection.get_constraints(model)
    for constraint, row in zip(
        constraints, introspection.iterate_rows(model, constraints), strict=True
    ):
        name = library.get_name("SCIPconsGetName", constraint).replace(" ", "_")
        if not isinstance(row, str):
            row = row._replace(variables=[names[v] for v in row.variables])
        description.append((name, [get_flag(constraint) for get_flag in flags], row))
    return description


def describe_canonical(path):
    """Return the description through the fast path, or None if the file is not canonical."""
    model = get_reusable_model()
    return describe_model(model) if read_canonical(model, path, get_format(path)) else None


def describe_strict(path):
    model = get_reusable_model()
    parse_file(model, path, get_format(path))
    return describe_model(model)


def describe_scip(path):
    model = get_reusable_model()
    call_capturing_errors(model, path, lambda: model.readProblem(str(path), get_format(path)))
    return describe_model(model)


def get_format(path):
    return get_extension(path).split(".")[1]
