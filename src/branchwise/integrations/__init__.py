"""Adapters for modeling tools."""
