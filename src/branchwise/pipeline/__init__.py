"""The steps of `learn`."""
