"""Groups of SCIP parameters. None touches `completesol`, which finishes partial warm starts."""

from branchwise.scip.parameters import Parameters


def disable_plugins(group: str, names: str) -> Parameters:
    return {f"{group}/{name}/freq": -1 for name in names.split()}


PSEUDOCOST_RULE: Parameters = {"branching/pscost/priority": 500_000}
NO_COSTLY_DIVES = disable_plugins(
    "heuristics",
    "pscostdiving fracdiving veclendiving distributiondiving objpscostdiving rootsoldiving "
    "linesearchdiving guideddiving",
)
NO_GENERAL_DIVES = NO_COSTLY_DIVES | disable_plugins("heuristics", "adaptivediving conflictdiving")
NO_DIVES = NO_GENERAL_DIVES | disable_plugins("heuristics", "farkasdiving")
NO_FEASIBILITY_PUMP = disable_plugins("heuristics", "feaspump")
FEW_NEIGHBORHOODS = disable_plugins("heuristics", "alns gins crossover lpface")
NO_NEIGHBORHOODS = FEW_NEIGHBORHOODS | disable_plugins("heuristics", "rens rins")
NO_CONSTRUCTION = disable_plugins("heuristics", "clique locks vbounds")
NO_SHIFTING = disable_plugins("heuristics", "shifting intshifting randrounding")
NO_PROBING: Parameters = {"propagating/probing/maxprerounds": 0}
LIGHT_PRESOLVING: Parameters = {
    **NO_PROBING,
    **{
        f"constraints/{handler}/presolpairwise": False
        for handler in ("linear", "knapsack", "logicor", "setppc", "varbound")
    },
    **{
        f"presolving/{presolver}/maxrounds": 0
        for presolver in ("gateextraction", "domcol", "sparsify", "dualsparsify")
    },
    "constraints/logicor/implications": False,
    "constraints/components/maxprerounds": 0,
}
NO_CLOCKS: Parameters = {"timing/statistictiming": False}
