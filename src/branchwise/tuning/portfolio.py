"""Dissimilar configurations that have won on some family, to race before any single choice is."""

from branchwise.tuning.search_space import Configuration

_LEAN: Configuration = {
    "diving": "few",
    "neighbourhood search": "off",
    "construction heuristics": "off",
    "presolving": "light",
    "conflicts": "off",
    "restarts": "off",
    "rule": "light relpscost",
}
_SIDE_SEARCH = _LEAN | {"diving": "off", "primal": "light", "rule": "pscost"}
_CHEAP_CUTS = {"cuts": "some", "gomory cuts": "off", "aggregation cuts": "off"}
_STRONG_ROOT = {"cuts": "root", "gomory cuts": "off", "structure cuts": "tree"}
_SHORT_ROOT = {"stalling": "short", "cover cuts": "off"}

PORTFOLIO: list[tuple[str | None, Configuration]] = [
    ("inference", {"inference": "full", "presolving": "light", "cuts": "few", "diving": "few"}),
    ("structure cuts", _SIDE_SEARCH | {"cuts": "own", "structure cuts": "tree", "search": "small"}),
    (None, _SIDE_SEARCH | _STRONG_ROOT | _SHORT_ROOT | {"search": "large"}),
    (None, _LEAN | {"cuts": "off", "search": "tree"}),
    (None, _SIDE_SEARCH | _CHEAP_CUTS | {"cuts": "root", "cover cuts": "off", "search": "large"}),
    ("lazy", _LEAN | {"cuts": "own", "lazy": "links", "rule": "pscost", "search": "large"}),
    (
        None,
        _LEAN
        | {"cuts": "some", "aggregation cuts": "off", "search": "deepening", "primal": "light"},
    ),
    ("odd cycle cuts", _LEAN | _CHEAP_CUTS | {"odd cycle cuts": "root", "diving": "farkas"}),
    (
        None,
        {"cuts": "few", "diving": "few", "neighbourhood search": "few", "rule": "light relpscost"},
    ),
    ("structure cuts", _SIDE_SEARCH | _STRONG_ROOT | {"primal": "heavy", "search": "deepening"}),
]
"""Each with the hyperparameter that must suit the family for it to be tried."""
