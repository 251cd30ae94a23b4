"""The settings that a policy file may hold.

None can change an answer: there is no tolerance, gap, limit, file name or numerical safeguard.
Released policies must keep loading, so entries are only ever added.
"""

from collections.abc import Mapping
from pathlib import Path

from branchwise.errors import require
from branchwise.scip.parameters import Value

ALLOWED_VALUES: dict[str, tuple[Value, ...]] = {
    "branching/pscost/priority": (500000,),
    "branching/relpscost/inititer": (10, 25),
    "branching/relpscost/maxreliable": (1.0,),
    "branching/relpscost/sbiterofs": (500, 5000),
    "branching/relpscost/sbiterquot": (0.03, 0.1),
    "branchwise/lazylinks": (True,),
    "branchwise/subtrees": (200, 2000),
    "conflict/enable": (False,),
    "constraints/components/maxprerounds": (0,),
    "constraints/knapsack/presolpairwise": (False,),
    "constraints/linear/presolpairwise": (False,),
    "constraints/logicor/implications": (False,),
    "constraints/logicor/presolpairwise": (False,),
    "constraints/setppc/presolpairwise": (False,),
    "constraints/varbound/presolpairwise": (False,),
    "constraints/varbound/sepafreq": (1,),
    "estimation/restarts/restartpolicy": ("n",),
    "heuristics/adaptivediving/freq": (-1,),
    "heuristics/alns/freq": (-1,),
    "heuristics/clique/freq": (-1,),
    "heuristics/conflictdiving/freq": (-1,),
    "heuristics/crossover/freq": (-1,),
    "heuristics/distributiondiving/freq": (-1,),
    "heuristics/farkasdiving/freq": (-1,),
    "heuristics/feaspump/freq": (-1,),
    "heuristics/fracdiving/freq": (-1,),
    "heuristics/gins/freq": (-1,),
    "heuristics/guideddiving/freq": (-1,),
    "heuristics/intshifting/freq": (-1,),
    "heuristics/linesearchdiving/freq": (-1,),
    "heuristics/locks/freq": (-1,),
    "heuristics/lpface/freq": (-1,),
    "heuristics/objpscostdiving/freq": (-1,),
    "heuristics/pscostdiving/freq": (-1,),
    "heuristics/randrounding/freq": (-1,),
    "heuristics/rens/freq": (-1,),
    "heuristics/rins/freq": (-1,),
    "heuristics/rootsoldiving/freq": (-1,),
    "heuristics/shifting/freq": (-1,),
    "heuristics/vbounds/freq": (-1,),
    "heuristics/veclendiving/freq": (-1,),
    "lp/pricing": ("q", "s"),
    "lp/rowrepswitch": (-1.0, 0.0),
    "misc/usesymmetry": (0,),
    "nodeselection/childsel": ("u",),
    "nodeselection/estimate/maxplungequot": (1.0,),
    "nodeselection/estimate/minplungedepth": (20,),
    "nodeselection/restartdfs/stdpriority": (300000,),
    "presolving/domcol/maxrounds": (0,),
    "presolving/dualsparsify/maxrounds": (0,),
    "presolving/gateextraction/maxrounds": (0,),
    "presolving/maxrestarts": (0,),
    "presolving/sparsify/maxrounds": (0,),
    "presolving/subrestartfac": (0.3,),
    "propagating/genvbounds/freq": (-1,),
    "propagating/probing/maxprerounds": (0,),
    "propagating/pseudoobj/freq": (-1,),
    "propagating/vbounds/freq": (-1,),
    "separating/aggregation/freq": (-1,),
    "separating/clique/freq": (-1,),
    "separating/gomory/freq": (-1,),
    "separating/impliedbounds/freq": (-1,),
    "separating/maxcuts": (2000,),
    "separating/maxrounds": (0,),
    "separating/maxroundsroot": (0, 5, 15),
    "separating/maxstallrounds": (-1,),
    "separating/mcf/freq": (-1,),
    "separating/mixing/freq": (-1,),
    "separating/oddcycle/freq": (0, 5),
    "separating/rapidlearning/freq": (-1,),
    "separating/zerohalf/freq": (-1,),
    "timing/statistictiming": (False,),
}


def require_allowed(origin: Path | str, parameters: Mapping[str, Value]) -> None:
    for name, value in parameters.items():
        allowed = ALLOWED_VALUES.get(name, ())
        is_allowed = any(value == other and type(value) is type(other) for other in allowed)
        require(is_allowed, f"{origin}: a policy may not set {name} to {value!r}")
