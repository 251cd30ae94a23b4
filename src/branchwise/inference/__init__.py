"""Conflict-driven clause learning over integer bounds, in exact arithmetic and without an LP.

`encoding.py` turns a MILP into integer rows and clauses, and `solver.py` searches them.
"""
