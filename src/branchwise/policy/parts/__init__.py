"""The named parts of a policy. `base.py` has their protocol, and `part_set.py` lists them."""
