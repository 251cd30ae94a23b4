"""Paired runs, their statistics and their reports."""
