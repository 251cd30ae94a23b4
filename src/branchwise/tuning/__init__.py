"""Races over settings and branching rules."""
