"""Atomic files, the container format, journals and work directories."""
