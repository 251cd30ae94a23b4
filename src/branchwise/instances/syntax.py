"""Constants of the LP and MPS formats that the readers and the writer share."""

BINARY, INTEGER, CONTINUOUS = 0, 1, 3
"""The values of `SCIP_VARTYPE`."""

LP_KEYWORDS = {
    "minimize": ("min", "minimize", "minimise", "minimum"),
    "maximize": ("max", "maximize", "maximise", "maximum"),
    "rows": ("subject to", "such that", "st", "st.", "s.t."),
    "lazy rows": ("lazy constraints",),
    "user cuts": ("user cuts",),
    "bounds": ("bound", "bounds"),
    "integers": ("gen", "general", "generals", "int", "integer", "integers"),
    "binaries": ("bin", "binary", "binaries"),
    "semicontinuous": ("semi", "semis", "semi-continuous"),
    "sos": ("sos",),
    "end": ("end",),
}
"""The spellings of each section header, in lower case."""

_FIXED_MPS_GAPS = (slice(12, 14), slice(22, 24), slice(36, 39), slice(47, 49), slice(61, 64))


def has_fixed_mps_gaps(line: str) -> bool:
    """Return whether the columns between the fields of fixed-format MPS are blank."""
    return not any(line[gap].strip() for gap in _FIXED_MPS_GAPS)
