"""A differential tester: policies against plain SCIP and HiGHS, on random MILPs."""
