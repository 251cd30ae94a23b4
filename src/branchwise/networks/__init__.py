"""Forward passes, each written once for solving and for training."""
