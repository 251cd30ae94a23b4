"""Policy files. Format 1 had no `parts`: it kept two of them among its settings."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from branchwise.errors import InputError, require
from branchwise.instances.fingerprint import Fingerprint
from branchwise.networks.custom import CUSTOM, CustomNetwork
from branchwise.networks.weights import Network
from branchwise.policy.allowlist import require_allowed
from branchwise.policy.parts.fallback import Fallback
from branchwise.policy.parts.lazy import LazyRows
from branchwise.policy.parts.part_set import FIELD_PARTS, PartSet
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.policy.portfolio import Portfolio
from branchwise.scip.parameters import LAZY_LINKS, SUBTREES, Parameters, filter_scip_parameters
from branchwise.storage.code_hash import hash_callable
from branchwise.storage.container import Arrays, read_container, write_container
from branchwise.storage.filesystem import compute_digest

MAX_POLICY_BYTES = 16 << 20
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _NetworkSchema(msgspec.Struct):
    kind: Any
    shortlist: Any
    name: str = ""


class _PartsSchema(msgspec.Struct, kw_only=True):
    settings: Parameters
    network: _NetworkSchema | None = None
    parts: dict[str, dict[str, Any]] | None = None


class _PolicySchema(_PartsSchema):
    family: list[dict[str, _Fraction]]
    provenance: dict[str, Any]
    alternative: _PartsSchema | None = None
    portfolio: list[_PartsSchema] = []
    excluded_parts: frozenset[str] = frozenset()
    settings_alone: Parameters | None = None
    """The alternative, in format 1."""


def convert_settings(settings: Parameters) -> dict[str, Any]:
    """Return the fields of a `PartSet` for settings that may have `branchwise/...` parameters."""
    result: dict[str, Any] = {"settings": filter_scip_parameters(settings)}
    if settings.get(SUBTREES):
        result["search"] = SubtreeSearch(int(settings[SUBTREES]))
    if settings.get(LAZY_LINKS):
        result["lazy"] = lazy = LazyRows()
        result["settings"] = dict(result["settings"].items() - lazy.get_parameters().items())
    return result


def write_policy(
    path: Path,
    parts: PartSet,
    family: list[Fingerprint],
    alternative: PartSet | None,
    portfolio: Portfolio,
    provenance: dict,
    overwrite: bool,
) -> None:
    arrays, content = _encode_parts(parts)
    content |= {"family": family, "provenance": provenance} | _encode_portfolio(portfolio)
    require(
        not parts.network or parts.network.weights,
        f"{path}: a policy file holds no code, so it can't hold a rule that has no weights",
    )
    content["alternative"] = (
        alternative and _encode_parts(alternative.without("branching,primal"))[1]
    )
    _decode_policy(path, arrays, content)  # never write what can't be read
    check_policy_size(path, arrays)
    write_container(path, "policy", arrays, content, overwrite)


def check_policy_size(path: Path, arrays: Arrays) -> None:
    size = sum(array.nbytes for array in arrays.values())
    require(
        size < MAX_POLICY_BYTES, f"{path}: would be over the limit of {MAX_POLICY_BYTES >> 20} MiB"
    )


def read_policy(path: Path) -> dict[str, Any]:
    """Return the fields of a `Policy`."""
    return _decode_policy(path, *read_container(path, "policy", MAX_POLICY_BYTES))


def hash_parts(parts: PartSet, portfolio: Portfolio) -> str:
    arrays, content = _encode_parts(parts)
    content |= _encode_portfolio(portfolio)
    if isinstance(parts.network, CustomNetwork):
        content["code"] = hash_callable(parts.network.scorer)
    return compute_digest([content, {k: compute_digest(v.tobytes()) for k, v in arrays.items()}])


def _encode_portfolio(portfolio: Portfolio) -> dict[str, Any]:
    """Its configurations have no arrays: they take what was learned from the policy."""
    return {
        "portfolio": [_encode_parts(parts)[1] for parts in portfolio.configurations],
        "excluded_parts": sorted(portfolio.excluded_parts),
    }


def _encode_parts(parts: PartSet) -> tuple[Arrays, dict[str, Any]]:
    network, encoded = parts.network, {}
    arrays = dict(network.weights) if network else {}
    for name in FIELD_PARTS:
        if part := getattr(parts, name):
            values = {field.name: getattr(part, field.name) for field in fields(part)}
            arrays |= {f"{name}:{k}": v for k, v in values.items() if isinstance(v, np.ndarray)}
            encoded[name] = {k: v for k, v in values.items() if not isinstance(v, np.ndarray)}
    description: Any = network and {"kind": network.network_type, "shortlist": network.top_k}
    if isinstance(network, CustomNetwork):
        description["name"] = network.name
    return arrays, {"settings": parts.settings, "network": description, "parts": encoded}


def _decode_policy(path: Path, arrays: Arrays, content: dict) -> dict[str, Any]:
    try:
        schema = msgspec.convert(content, _PolicySchema)
        alternative = schema.alternative
        if schema.settings_alone is not None:
            alternative = _PartsSchema(settings=schema.settings_alone)
        configurations = (PartSet(**_decode_parts(path, item, {})) for item in schema.portfolio)
        return _decode_parts(path, schema, arrays) | {
            "portfolio": Portfolio(tuple(configurations)).without(schema.excluded_parts),
            "family": schema.family,
            "alternative": alternative and PartSet(**_decode_parts(path, alternative, {})),
            "provenance": schema.provenance,
        }
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: is damaged: {error}") from error


def _decode_parts(path: Path, schema: _PartsSchema, arrays: Arrays) -> dict[str, Any]:
    require_allowed(path, schema.settings)
    result = convert_settings(schema.settings)
    if schema.network:
        weights = {name: array for name, array in arrays.items() if ":" not in name}
        network = result["network"] = (
            CustomNetwork(CUSTOM, weights, name=schema.network.name, source=str(path))
            if schema.network.kind == CUSTOM
            else Network(schema.network.kind, weights, schema.network.shortlist)
        )
        fault = network.find_validation_error()
        require(not fault, f"{path}: is damaged: {fault}")
    if schema.parts is None and (schema.settings or schema.network):
        result["fallback"] = Fallback()
    for name, values in (schema.parts or {}).items():
        require(name in FIELD_PARTS, f"{path}: has the unknown part {name!r}; upgrade Branchwise")
        prefix = f"{name}:"
        own_arrays = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        result[name] = msgspec.convert(values | own_arrays, FIELD_PARTS[name])
    return result
