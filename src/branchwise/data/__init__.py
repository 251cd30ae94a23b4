"""Collecting and storing branching decisions."""
