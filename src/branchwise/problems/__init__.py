"""Generators of the benchmark families."""
