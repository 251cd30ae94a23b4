"""SCIP's quirks, its C interface and the settings that may be tuned."""
