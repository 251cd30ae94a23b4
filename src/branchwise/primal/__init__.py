"""Predicting which integers are stable, and choosing neighbourhoods around a solution."""
