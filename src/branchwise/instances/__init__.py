"""Reading and saving instances, and their solution files."""
