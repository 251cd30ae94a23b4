"""The results that the papers publish, each with its source table."""

import csv
from functools import cache
from pathlib import Path

Table = dict[str, dict[str, str]]
"""For each method, its `seconds`, `nodes`, `wins` and `score`; empty where none is published."""

_FAMILIES = "setcover", "indset", "auction", "facility", "load-balancing"
# Solver count and hours per family, from RCAC's table 1 and CAMBranch's poster.
_COLLECTION_HOURS = {
    ("rcac", "h"): (20, (0.3, 1.1, 0.2, 2.2, 21.2)),
    ("rcac", "s"): (20, (0.2, 0.4, 0.1, 1.0, 13.3)),
    ("cambranch", "expert"): (1, (26.65, 53.45, 12.48, 84.79)),
}


def get_published_tables(paper: str, family: str, size: str) -> dict[str, Table]:
    """Return the tables by source."""
    tables: dict[str, Table] = {}
    for row in _read_rows():
        if (row["paper"], row["family"], row["size"]) == (paper, family, size):
            tables.setdefault(row["source"], {})[row["method"]] = row
    return tables


def get_collection_hours(paper: str, family: str, collection: str) -> float | None:
    """Return the published collection time, summed over the solvers."""
    solver_count, values = _COLLECTION_HOURS.get((paper, collection), (0, ()))
    hours = dict(zip(_FAMILIES, values, strict=False))
    return solver_count * hours[family] if family in hours else None


@cache
def _read_rows() -> list[dict[str, str]]:
    text = Path(__file__).with_name("reference_results.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))
