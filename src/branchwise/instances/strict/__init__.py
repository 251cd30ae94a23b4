"""Parsers for every supported dialect of LP and MPS. They consume each token or raise an error."""
