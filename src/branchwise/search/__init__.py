"""The engine's only link to SCIP: a snapshot of SCIP's node in, a commit of the result out."""
