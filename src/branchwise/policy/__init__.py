"""The deployed rule, its file, its family check, and solving with it."""
