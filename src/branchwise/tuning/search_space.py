"""The configurations that a race chooses among, with priors that fit the family."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from branchwise.instances.fingerprint import Fingerprint
from branchwise.networks.weights import Network
from branchwise.policy.policy import Policy
from branchwise.scip.parameters import PART_SWITCH_NAMES, Parameters
from branchwise.tuning.hyperparameters import HYPERPARAMETERS, SCIP_DEFAULT, Choice, Hyperparameter
from branchwise.tuning.structure import Structure

if TYPE_CHECKING:
    from branchwise.tuning.predictor import Predictor

Configuration = dict[str, str]
"""The choice of each hyperparameter that is not at SCIP's default."""

LEARNED, SEARCH_NETWORK = "learned", "search network"
_ROW_CLASS_GAIN, _MIN_ROW_CLASS_FRACTION = 0.9, 0.25
_LEARNED_CHOICE = Choice(prior_mean=-0.45, prior_std=0.4)
_NETWORK_CHOICES = {"local": Choice(prior_std=0.08), "graph": Choice({}, 0.2, 0.4)}
# A policy stores one network.
_SEARCH_NETWORK_CHOICE = Choice(prior_mean=-0.2, prior_std=0.15, excluded_by="network")
_TOP_K_CHOICES = {
    "1": Choice(prior_std=0.1),
    "2": Choice(prior_std=0.08),
    "4": Choice({}, -0.02, 0.08),
    "8": Choice({}, 0.03, 0.1),
}
# How many hyperparameters set each of SCIP's parameters.
_PARAMETER_COUNTS = Counter(
    name
    for item in HYPERPARAMETERS.values()
    for name in {name for choice in item.choices.values() for name in choice.parameters}
)


@dataclass(frozen=True)
class SearchSpace:
    """It lacks the choices that would do nothing under `user_parameters` or on this `structure`."""

    user_parameters: Parameters = field(default_factory=dict)
    networks: Mapping[str, Network] = field(default_factory=dict)
    family: Sequence[Fingerprint] = ()
    structure: Structure = field(default_factory=Structure)
    excluded_parts: Collection[str] = ()
    predictor: Predictor | None = None
    time_fractions: Mapping[str, float] = field(default_factory=dict)
    """The mean fraction of a solve that each of SCIP's plug-ins took while it was on."""
    prior_shifts: Mapping[str, float] = field(default_factory=dict)
    """For choices of `cuts`, from their root bounds."""
    finished_fraction: float = 1.0
    """The fraction of the race's trials in which some run finished."""

    @cached_property
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        """Each comes after its parent."""
        result = {}
        for name, hyperparameter in HYPERPARAMETERS.items():
            choices = {
                key: self._adapt_choice(choice, self.prior_shifts.get(key, 0) * (name == "cuts"))
                for key, choice in hyperparameter.choices.items()
                if self._is_useful(choice)
            }
            result[name] = replace(hyperparameter, choices=choices)
        types = {name: network.network_type for name, network in self.networks.items()}
        if choices := {k: _NETWORK_CHOICES[v] for k, v in types.items() if v in _NETWORK_CHOICES}:
            result["rule"] = Hyperparameter({**result["rule"].choices, LEARNED: _LEARNED_CHOICE})
            result["network"] = Hyperparameter(choices, "rule", (LEARNED,))
            local_names = tuple(name for name, value in types.items() if value == "local")
            result["shortlist"] = Hyperparameter(_TOP_K_CHOICES, "network", local_names)
        choices = {k: _SEARCH_NETWORK_CHOICE for k, v in self.networks.items() if v.is_for_search}
        result[SEARCH_NETWORK] = Hyperparameter(choices, "search", tuple(result["search"].choices))
        return result

    def list_choices(self, name: str) -> list[str]:
        choices = list(self.hyperparameters[name].choices)
        return [SCIP_DEFAULT, *choices] if name in (*HYPERPARAMETERS, SEARCH_NETWORK) else choices

    def is_promising(self, name: str) -> bool:
        """Return whether the family has the structure that a hyperparameter is meant for."""
        choices = list(self.hyperparameters[name].choices.values())
        return bool(choices) and self._measure_rows(choices[0]) >= _MIN_ROW_CLASS_FRACTION * bool(
            choices[0].prior_row_classes
        )

    def compute_penalty(self, name: str, key: str) -> float:
        """Return the log cost of a choice that the race's runs can't show."""
        choice = self.hyperparameters[name].choices.get(key, Choice())
        if choice.is_for_structure_cuts and self.structure.has_cuts:
            return choice.penalty
        return choice.penalty + choice.root_penalty * (1 - self.finished_fraction)

    def restrict(self, configuration: Configuration) -> Configuration:
        """Return the choices of `configuration` that exist here and whose condition holds."""
        result: Configuration = {}
        for name, item in self.hyperparameters.items():
            is_active = (
                not item.parent or result.get(item.parent, SCIP_DEFAULT) in item.parent_choices
            )
            if is_active and configuration.get(name) in item.choices:
                result[name] = configuration[name]
        return {
            name: key
            for name, key in result.items()
            if self.hyperparameters[name].choices[key].excluded_by not in result
        }

    def find_configuration(self, policy: Policy, network_name: str) -> Configuration:
        """Return the configuration nearest to `policy`, with its network under `network_name`."""
        configuration, parts = {}, policy.parts
        unexplained = dict(policy.settings)
        for name in HYPERPARAMETERS:
            choices = self.hyperparameters[name].choices
            matches = [
                key
                for key, choice in choices.items()
                if (
                    (part := parts.get(choice.part.name))
                    and part.get_raced_values() == choice.part.get_raced_values()
                    if choice.part
                    else choice.parameters and choice.parameters.items() <= unexplained.items()
                )
            ]
            if matches:
                configuration[name] = max(matches, key=lambda k: _rank_match(choices[k]))
                unexplained = dict(
                    unexplained.items() - choices[configuration[name]].parameters.items()
                )
        if policy.network and policy.network.is_for_search:
            configuration[SEARCH_NETWORK] = network_name
        elif policy.network:
            configuration |= {"rule": LEARNED, "network": network_name}
            configuration["shortlist"] = str(policy.network.top_k)
        return self.restrict(configuration)

    def create_policy(
        self, configuration: Configuration, instance_name: str | None = None
    ) -> Policy:
        """The policy knows no solution of the training instance `instance_name`."""
        configuration = self.restrict(configuration)
        settings: Parameters = {}
        parts: dict[str, Any] = {}
        for name, key in configuration.items():
            choice = self.hyperparameters[name].choices[key]
            settings |= {
                k: v for k, v in choice.parameters.items() if k not in self.user_parameters
            }
            if choice.part:
                parts[choice.part.name] = choice.part
        if self.predictor and "primal" in parts:
            parts["primal"] = self.predictor.update_part(parts["primal"], instance_name)
        network = self.networks.get(get_network_name(configuration))
        if network and "shortlist" in configuration:
            network = replace(network, top_k=int(configuration["shortlist"]))
        return Policy(settings, network, **parts)

    def _is_useful(self, choice: Choice) -> bool:
        if (part := choice.part) is None:
            is_pinned = choice.parameters.keys() <= self.user_parameters.keys()
            return not is_pinned and "settings" not in self.excluded_parts
        is_excluded = (
            part.name in self.excluded_parts
            or PART_SWITCH_NAMES.get(part.name) in self.user_parameters
        )
        return self.structure.adapt_part(part) is not None and not is_excluded

    def _adapt_choice(self, choice: Choice, shift: float) -> Choice:
        """Expect more from a choice that suits the rows, or switches off what takes the time."""
        plugins = {
            name.rpartition("/")[0]
            for name, value in choice.parameters.items()
            if value in (-1, 0) and name.endswith(("freq", "maxprerounds"))
        }
        saving = min(sum(self.time_fractions.get(name, 0) for name in plugins), 0.8)
        # A separator may repay its time in the tree, which a fruitless heuristic does not.
        weight = 0.3 if any(name.startswith("separating/") for name in plugins) else 0.7
        shift -= weight * saving + _ROW_CLASS_GAIN * self._measure_rows(choice) ** 2
        return replace(
            choice,
            prior_mean=choice.prior_mean + shift,
            prior_std=choice.prior_std + saving / 3,
            part=choice.part and self.structure.adapt_part(choice.part),
        )

    def _measure_rows(self, choice: Choice) -> float:
        """Return the fraction of the family's rows that are in `choice.prior_row_classes`."""
        words = set(choice.prior_row_classes)
        fractions = (item for fingerprint in self.family for item in fingerprint.items())
        total = sum(value for name, value in fractions if words and words <= set(name.split()))
        return total / max(len(self.family), 1)


def _rank_match(choice: Choice) -> tuple[int, int]:
    """Prefer the choice with the most parameters that no other hyperparameter could explain."""
    return sum(_PARAMETER_COUNTS[name] == 1 for name in choice.parameters), len(choice.parameters)


def get_network_name(configuration: Configuration) -> str:
    """Return the empty string if `configuration` has no network."""
    return configuration.get("network") or configuration.get(SEARCH_NETWORK, "")


def describe_configuration(configuration: Configuration) -> str:
    return ", ".join(f"{name} {choice}" for name, choice in configuration.items()) or "default SCIP"
