"""Validation of keyword options against type annotations."""

import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from branchwise.errors import InputError, require

PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
NonNegativeInt = Annotated[int, msgspec.Meta(ge=0)]
PositiveFloat = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
NonNegativeFloat = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
UnitInterval = Annotated[float, msgspec.Meta(ge=0, le=1)]
PositiveFraction = Annotated[float, msgspec.Meta(gt=0, le=1)]


def validate_options(label: str, target: Callable, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` converted to the annotated types of `target`. Errors start with `label`."""
    types = get_type_hints(target, include_extras=True) if options else {}
    names = [name for name in types if name not in ("rng", "return")]
    converted = {}
    for name, value in options.items():
        require(name in names, f"{label}: unknown option {name}; choose from {', '.join(names)}")
        builtin_value = value.item() if isinstance(value, np.generic) else value
        try:
            converted[name] = msgspec.convert(builtin_value, types[name], strict=False)
        except msgspec.ValidationError as error:
            reason = str(error)
            if get_origin(types[name]) is Literal:
                reason = f"Expected one of {get_args(types[name])}"
            raise InputError(f"{label}: invalid option {name}={value!r}: {reason}") from None
    return converted
