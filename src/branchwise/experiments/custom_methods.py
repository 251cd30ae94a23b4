"""The user's own methods, as extra rows of a study."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from branchwise.errors import require
from branchwise.experiments.selection import Selection
from branchwise.experiments.spec import REFERENCE, Claim, Method
from branchwise.features.extra import get_feature_function
from branchwise.learners.registry import create_learner
from branchwise.pipeline.training import hash_user_code
from branchwise.user_code import is_reference, is_torch_module, resolve_reference

_HASH_LENGTH = 6


def add_methods(selection: Selection, additions: Mapping[str, Any] | Iterable[str]) -> Selection:
    """Return `selection` with a row for each addition, and the imitation rows to compare with."""
    experiment, selected = selection.experiment, {method.name for method in selection.methods}
    added = [
        _create_method(name, value, selection) for name, value in _name_additions(additions).items()
    ]
    selected |= {name for method in added for name in (method.name, method.baseline) if name}
    methods = [*experiment.methods, *added]
    return dataclasses.replace(
        selection,
        experiment=dataclasses.replace(experiment, methods=methods),
        methods=[method for method in methods if method.name in selected],
    )


def create_claims(selections: Iterable[Selection]) -> tuple[Claim, ...]:
    pairs = {m.name: m.baseline for s in selections for m in s.methods if m.baseline}
    return (
        Claim("Each added method builds smaller trees than imitation", list(pairs.items())),
        Claim(
            f"Each added method beats {REFERENCE} in time",
            [(name, REFERENCE) for name in pairs],
            "seconds",
        ),
    )


def _name_additions(additions: Mapping[str, Any] | Iterable[str]) -> Mapping[str, Any]:
    if isinstance(additions, Mapping):
        return additions
    references = [additions] if isinstance(additions, str) else list(additions)
    for reference in references:
        require(is_reference(reference), f"add={reference!r} must be FILE.py:NAME, or a mapping")
    named = {reference.rpartition(":")[2]: reference for reference in references}
    require(len(named) == len(references), f"add={references!r} has a NAME twice")
    return named


def _create_method(name: str, value: Any, selection: Selection) -> Method:
    """`value` is a learner, a torch module, or a mapping of `train`'s arguments and `data`."""
    require(re.fullmatch(r"[\w-]+", name), f"add: {name=} must be letters, digits, '_' and '-'")
    value = resolve_reference(value)
    if not isinstance(value, Mapping):
        value = {"network" if is_torch_module(value) else "method": value}
    arguments = {key: resolve_reference(item) for key, item in value.items()}
    # The name changes with the code, so that the results of an earlier version are never reused.
    suffix = hash_user_code(*sorted(arguments), *(arguments[key] for key in sorted(arguments)))
    templates: dict[str | None, Method] = {}
    for method in selection.experiment.methods:
        if method.learner == "imitation":
            templates.setdefault(method.data, method)
    data = arguments.pop("data", next(iter(templates)))
    require(data in templates, f"{name}: {data=} must be one of {list(templates)}")
    require(
        not get_feature_function(arguments.get("network")),
        f"{name}: a study's data has no extra features; use collect, train and evaluate",
    )
    template, learner = templates[data], create_learner(arguments.pop("method", "imitation"), {})
    # The scale's schedule fills only the fields that the learner has and the user left unchanged.
    fields: tuple = dataclasses.fields(learner) if dataclasses.is_dataclass(learner) else ()
    unchanged = {f.name for f in fields if getattr(learner, f.name) == f.default} | {"validate"}
    options = {key: item for key, item in template.options.items() if key in unchanged}
    return dataclasses.replace(
        template,
        name=f"{name}-{suffix[:_HASH_LENGTH]}",
        learner=learner,
        options=options | arguments,
        baseline=template.name,
    )
