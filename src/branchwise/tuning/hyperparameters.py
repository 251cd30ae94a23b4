"""The choices that are raced. Each SCIP parameter's value must be in `policy/allowlist.py`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from branchwise.policy.parts.base import Part
from branchwise.policy.parts.cuts import StructureCuts
from branchwise.policy.parts.inference import Inference
from branchwise.policy.parts.lazy import LazyRows
from branchwise.policy.parts.primal import Primal
from branchwise.policy.parts.search import SubtreeSearch
from branchwise.scip import presets
from branchwise.scip.parameters import Parameters, Value
from branchwise.scip.presets import disable_plugins

SCIP_DEFAULT = "default"


@dataclass(frozen=True)
class Choice:
    """A value of a hyperparameter, with a prior on the change in log time that it makes."""

    parameters: Parameters = field(default_factory=dict)
    prior_mean: float = 0.0
    prior_std: float = 0.15
    part: Part | None = None
    prior_row_classes: tuple[str, ...] = ()
    """Words of the fingerprint's row classes on which it is expected to gain far more."""
    penalty: float = 0.0
    """A cost in log time that the race's runs can't show."""
    root_penalty: float = 0.0
    """Likewise, but only for runs that are cut short. They overrate a quick root, whose weaker
    bound stays for a whole solve."""
    is_for_structure_cuts: bool = False
    """Whether `root_penalty` is 0 on a family that has structure cuts."""
    excluded_by: str | None = None
    """A hyperparameter that must be at SCIP's default."""


@dataclass(frozen=True)
class Hyperparameter:
    """Choices besides SCIP's default. They apply while `parent` has one of `parent_choices`."""

    choices: Mapping[str, Choice]
    parent: str | None = None
    parent_choices: tuple[str, ...] = ()


def _add_prefix(prefix: str, **values: Value) -> Parameters:
    return {f"{prefix}/{name}": value for name, value in values.items()}


def _limit_rounds(root_round_count: int) -> Parameters:
    return _add_prefix("separating", maxrounds=0, maxroundsroot=root_round_count)


def _create_switch(
    parameters: Parameters, prior_mean: float, prior_std: float, name: str = "off"
) -> Hyperparameter:
    return Hyperparameter({name: Choice(parameters, prior_mean, prior_std)})


def _create_cut_choices(**choices: Choice) -> Hyperparameter:
    return Hyperparameter(choices, "cuts", _SCIP_CUTS)


def _limit_strong_branching(offset: int, quotient: float, per_candidate: int) -> Parameters:
    limits = {"sbiterofs": offset, "sbiterquot": quotient, "inititer": per_candidate}
    return _add_prefix("branching/relpscost", maxreliable=1.0, **limits)


_SCIP_CUTS = SCIP_DEFAULT, "root", "some", "few", "aggressive"
_RARE_SEPARATORS = "rapidlearning mixing"
_SEPARATORS = f"gomory aggregation zerohalf clique mcf impliedbounds {_RARE_SEPARATORS}"
_NO_SCIP_CUTS = disable_plugins("separating", _SEPARATORS)
_DEEP_AGGREGATION = _add_prefix(
    "separating/aggregation", maxaggrsroot=20, maxfailsroot=-1, maxsepacutsroot=2000
)
_TREE_AGGREGATION = {
    **{f"separating/{name}/freq": 2 for name in ("aggregation", "cmir", "flowcover")},
    **_add_prefix("separating", poolfreq=1, maxlocalbounddist=1.0),
    "separating/aggregation/expbackoff": 1,
}
_AGGRESSIVE_CUTS = {
    **_add_prefix("separating", maxcutsroot=5000, maxaddrounds=5),
    "cutselection/hybrid/minorthoroot": 0.1,
    "constraints/linear/separateall": True,
}
_CONFLICT_WEIGHTS = _add_prefix(
    "branching/relpscost", inferenceweight=1.0, conflictweight=1.0, cutoffweight=1.0
)
_CONFLICT_SEARCH = {
    **_add_prefix("conflict", fuiplevels=1, restartnum=250, restartfac=2.0),
    "lp/solvefreq": 0,
    "history/valuebased": True,
    "nodeselection/dfs/stdpriority": 1_000_000,
}
_LONG_PLUNGES = _add_prefix("nodeselection/estimate", maxplungequot=1.0, minplungedepth=20)

HYPERPARAMETERS: dict[str, Hyperparameter] = {
    "cuts": Hyperparameter(
        {
            "root": Choice({"separating/maxrounds": 0}, -0.05, 0.2),
            "some": Choice(_limit_rounds(15), -0.2, 0.3, root_penalty=0.15),
            "few": Choice(_limit_rounds(5), -0.25, 0.35, root_penalty=0.4),
            "off": Choice(_limit_rounds(0), -0.4, 0.6, root_penalty=0.7),
            "own": Choice(_NO_SCIP_CUTS, -0.35, 0.6, root_penalty=0.7, is_for_structure_cuts=True),
            "aggressive": Choice(_AGGRESSIVE_CUTS, 0.15, 0.3),
        }
    ),
    "structure cuts": Hyperparameter(
        {
            "root": Choice({}, -0.4, 0.5, StructureCuts(0)),
            "tree": Choice({}, -0.4, 0.5, StructureCuts(1000)),
        },
        "cuts",
        (*_SCIP_CUTS, "own"),
    ),
    "stalling": Hyperparameter(
        {"short": Choice({"separating/maxstallroundsroot": 2}, -0.08)},
        "cuts",
        (SCIP_DEFAULT, "root", "own"),
    ),
    "lazy": Hyperparameter(
        {
            "links": Choice({}, 0.2, 0.4, LazyRows(), ("link", "pair")),
            "rows": Choice({}, 0.0, 0.25, LazyRows(has_links=False)),
        },
        "cuts",
        (SCIP_DEFAULT, "own", "aggressive"),
    ),
    "gomory cuts": _create_cut_choices(
        off=Choice(disable_plugins("separating", "gomory"), -0.05, 0.25)
    ),
    "aggregation cuts": _create_cut_choices(
        off=Choice(disable_plugins("separating", "aggregation"), -0.1, 0.3),
        deep=Choice(_DEEP_AGGREGATION, 0.1, 0.25),
        tree=Choice(_TREE_AGGREGATION, 0.2, 0.25),
    ),
    "zero-half cuts": _create_cut_choices(
        off=Choice(disable_plugins("separating", "zerohalf"), 0.0, 0.25)
    ),
    "odd cycle cuts": _create_cut_choices(
        root=Choice({"separating/oddcycle/freq": 0}, 0.1, 0.3, None, ("packing", "pair")),
        tree=Choice({"separating/oddcycle/freq": 5}, 0.15, 0.3),
    ),
    "clique cuts": _create_cut_choices(
        off=Choice(disable_plugins("separating", "clique")),
        tree=Choice({"separating/clique/freq": 5}, 0.08),
    ),
    "network cuts": _create_cut_choices(
        off=Choice(disable_plugins("separating", "mcf"), 0.0, 0.1),
        deep=Choice(
            _add_prefix("separating/mcf", maxtestdelta=-1, trynegscaling=True, nclusters=8),
            0.04,
            0.1,
        ),
    ),
    "implied bound cuts": _create_cut_choices(
        off=Choice(disable_plugins("separating", "impliedbounds"), 0.0, 0.1),
        tree=Choice(_add_prefix("separating/impliedbounds", freq=1, expbackoff=1), 0.06),
    ),
    "rare cuts": _create_cut_choices(
        off=Choice(disable_plugins("separating", _RARE_SEPARATORS), -0.03, 0.08)
    ),
    "cut selection": _create_cut_choices(
        ensemble=Choice({"cutselection/ensemble/priority": 9000}, 0.06)
    ),
    "cover cuts": _create_switch({"constraints/linear/sepafreq": -1}, 0.0, 0.1),
    "diving": Hyperparameter(
        {
            "few": Choice(presets.NO_COSTLY_DIVES, -0.1),
            "farkas": Choice(presets.NO_GENERAL_DIVES, -0.1, 0.2),
            "off": Choice(presets.NO_DIVES, -0.05, 0.25),
        }
    ),
    "feasibility pump": _create_switch(presets.NO_FEASIBILITY_PUMP, 0.01, 0.12),
    "neighbourhood search": Hyperparameter(
        {
            "few": Choice(presets.FEW_NEIGHBORHOODS, -0.08),
            "off": Choice(presets.NO_NEIGHBORHOODS, -0.15, 0.25),
            "more": Choice(
                {"heuristics/rins/freq": 5, "heuristics/rens/minfixingrate": 0.3}, 0.08, 0.2
            ),
        }
    ),
    "construction heuristics": _create_switch(presets.NO_CONSTRUCTION, -0.04, 0.1),
    "shifting heuristics": _create_switch(presets.NO_SHIFTING, -0.02, 0.08),
    "primal": Hyperparameter(
        {"light": Choice({}, -0.1, 0.5, Primal(0.15)), "heavy": Choice({}, 0.0, 0.5, Primal(1.0))}
    ),
    "inference": Hyperparameter(
        {
            # Easy instances can't tell brief inference from the full one that harder ones need.
            "start": Choice({}, 0.0, 0.5, Inference(0.1, 0.0), penalty=0.2),
            "full": Choice({}, 0.0, 1.5, Inference(1.0, 3.0)),
        }
    ),
    "presolving": Hyperparameter(
        {
            "no probing": Choice(presets.NO_PROBING, -0.02, 0.1),
            "light": Choice(presets.LIGHT_PRESOLVING, -0.05),
            "off": Choice({"presolving/maxrounds": 0}, 0.15, 0.25),
            "more probing": Choice(
                _add_prefix("propagating/probing", maxuseless=5000, maxtotaluseless=500), 0.08, 0.1
            ),
        }
    ),
    "symmetry": _create_switch({"misc/usesymmetry": 0}, 0.0, 0.1),
    "conflicts": Hyperparameter(
        {
            "off": Choice({"conflict/enable": False}, -0.08),
            # It turns off SCIP's LPs, which goes unseen until the engine fails to close a tree.
            "search": Choice(_CONFLICT_SEARCH, 1.0, 0.6, excluded_by="search"),
        }
    ),
    "restarts": Hyperparameter(
        {
            "off": Choice({"presolving/maxrestarts": 0}, -0.05, 0.25),
            "root": Choice({"estimation/restarts/restartpolicy": "n"}, -0.02, 0.1),
            "eager": Choice({"presolving/subrestartfac": 0.3}, 0.02),
            "repeated": Choice({"estimation/restarts/restartlimit": 3}, 0.03, 0.08),
        }
    ),
    "propagation": _create_switch(
        disable_plugins("propagating", "pseudoobj vbounds genvbounds"), -0.03, 0.08, "light"
    ),
    "nodes": Hyperparameter(
        {
            "long plunges": Choice(_LONG_PLUNGES, -0.02, 0.12),
            "depth first": Choice({"nodeselection/restartdfs/stdpriority": 300_000}, 0.1, 0.2),
            "best first": Choice({"nodeselection/bfs/stdpriority": 300_000}, 0.04),
        }
    ),
    "first child": _create_switch({"nodeselection/childsel": "u"}, 0.02, 0.08, "up"),
    "pricing": Hyperparameter(
        {
            "quick steepest edge": Choice({"lp/pricing": "q"}, 0.03, 0.1),
            "steepest edge": Choice({"lp/pricing": "s"}, 0.15),
        }
    ),
    "basis": Hyperparameter(
        {
            "columns": Choice({"lp/rowrepswitch": -1.0}, 0.02, 0.12),
            "rows": Choice({"lp/rowrepswitch": 0.0}, 0.06, 0.12),
        }
    ),
    "search": Hyperparameter(
        {
            "small": Choice({}, -0.25, 0.5, SubtreeSearch(200)),
            "large": Choice({}, -0.35, 0.6, SubtreeSearch(2000)),
            "tree": Choice({}, -0.45, 0.6, SubtreeSearch(2_000_000)),
            "deepening": Choice({}, -0.45, 0.6, SubtreeSearch(2_000_000, is_deepening=True)),
        }
    ),
    "rule": Hyperparameter(
        {
            "light relpscost": Choice(_limit_strong_branching(5000, 0.1, 25), -0.25, 0.25),
            "lighter relpscost": Choice(_limit_strong_branching(500, 0.03, 10), -0.2, 0.3),
            "pscost": Choice(presets.PSEUDOCOST_RULE, -0.15, 0.35),
            "inference": Choice({"branching/inference/priority": 500_000}, 0.4, 0.4),
            "conflict relpscost": Choice(_CONFLICT_WEIGHTS, 0.1, 0.25),
            "heavy relpscost": Choice(
                _add_prefix("branching/relpscost", maxreliable=10.0, sbiterquot=1.0), 0.15, 0.2
            ),
        }
    ),
}
