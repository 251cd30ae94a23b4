"""The fast path: the subsets of LP and MPS that SCIP's own reader reads correctly.

These grammars are allowlists. A file that does not match is not an error: it goes to the strict
parsers, which give the same model for any file that does match.
"""
