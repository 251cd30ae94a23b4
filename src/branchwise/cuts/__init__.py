"""Separators for structures that SCIP has none for. They find the structures in the matrix."""
