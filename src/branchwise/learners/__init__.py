"""One file per method, and the training loop that they share. Only this layer uses torch."""
