"""A policy's parts and SCIP settings in plain terms."""

from branchwise.policy.parts.part_set import PartSet
from branchwise.scip.parameters import Parameters, format_settings
from branchwise.tuning.hyperparameters import HYPERPARAMETERS

# By hyperparameter and choice of the race. Any other choice is described by those two names.
_PHRASES = {
    ("cuts", "root"): "cuts only at the root",
    ("cuts", "some"): "cuts only at the root, in a limited number of rounds",
    ("cuts", "few"): "cuts only at the root, in a few rounds",
    ("cuts", "own"): "none of SCIP's general cuts",
    ("cuts", "aggressive"): "more cuts at the root",
    ("diving", "few"): "only the cheap diving heuristics",
    ("diving", "farkas"): "no diving heuristic but Farkas diving",
    ("diving", "off"): "no diving heuristics",
    ("neighbourhood search", "few"): "only the cheap neighbourhood searches",
    ("neighbourhood search", "more"): "more neighbourhood search",
    ("presolving", "no probing"): "presolving without probing",
    ("presolving", "more probing"): "presolving with more probing",
    ("symmetry", "off"): "no symmetry handling",
    ("conflicts", "off"): "no conflict analysis",
    ("conflicts", "search"): "conflict-driven search, with an LP only at the root",
    ("restarts", "root"): "restarts only at the root",
    ("nodes", "long plunges"): "longer dives before jumping to another node",
    ("nodes", "depth first"): "depth-first search",
    ("nodes", "best first"): "best-first search",
    ("first child", "up"): "the up branch first",
    ("basis", "columns"): "an LP basis of columns",
    ("basis", "rows"): "an LP basis of rows",
    ("rule", "light relpscost"): "less strong branching",
    ("rule", "lighter relpscost"): "much less strong branching",
    ("rule", "heavy relpscost"): "more strong branching",
    ("rule", "pscost"): "branching on pseudocosts alone",
    ("rule", "inference"): "branching on inferences",
    ("rule", "conflict relpscost"): "branching that weighs conflicts",
}
_TEMPLATES = {"off": "no {name}", "root": "{name} at the root", "tree": "{name} in the tree too"}
_CLOCKS = "timing/statistictiming"


def describe_setup(parts: PartSet) -> dict[str, str]:
    """Return what each part does, by its name."""
    phrases = "; ".join(_describe_settings(parts.settings))
    return parts.describe_parts() | ({"settings": phrases} if phrases else {})


def _describe_settings(settings: Parameters) -> list[str]:
    """Return a phrase for each choice that `settings` holds, then any other parameter as it is."""
    phrases, remaining = [], {name: v for name, v in settings.items() if name != _CLOCKS}
    for name, hyperparameter in HYPERPARAMETERS.items():
        matches = {
            label: choice.parameters
            for label, choice in hyperparameter.choices.items()
            if choice.parameters and choice.parameters.items() <= remaining.items()
        }
        if matches:
            label = max(matches, key=lambda label: len(matches[label]))
            template = _PHRASES.get((name, label)) or _TEMPLATES.get(label, "{label} {name}")
            phrases.append(template.format(name=name, label=label))
            remaining = {key: v for key, v in remaining.items() if key not in matches[label]}
    return phrases + format_settings(remaining).splitlines()
