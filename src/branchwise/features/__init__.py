"""Compiled kernels that compute the features of a branching decision."""
