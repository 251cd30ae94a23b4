"""Branch and bound on arrays with a dense basis inverse. Nothing here imports SCIP."""
