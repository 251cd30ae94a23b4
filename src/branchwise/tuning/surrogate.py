"""A Bayesian linear model of what each choice does to log time, sampled to propose configurations.

Every run informs every choice at once, so it needs far fewer runs than racing one change at a time.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from branchwise.tuning.hyperparameters import SCIP_DEFAULT
from branchwise.tuning.search_space import LEARNED, SEARCH_NETWORK, Configuration, SearchSpace

Observations = Sequence[tuple[Configuration, float]]
"""Configurations and their log costs on one instance and seed."""

# The noise is estimated from the residuals, with this value as its minimum and its prior.
_MIN_NOISE_STD, _NOISE_PRIOR_COUNT = 0.25, 4
_FIT_COUNT = 4
# Effects add up only near the best configuration, so slower ones get less weight.
_MISFIT = 0.3
_EXPLORATION = 1.2
# A choice replaces SCIP's default if it gains this much, plus this many standard deviations.
_MIN_GAIN, _CAUTION = 0.005, 0.2
_EXCLUSION_COST = 1e3


class SurrogateModel:
    def __init__(
        self,
        space: SearchSpace,
        trials: Sequence[Observations],
        excluded: Collection[tuple[str, str]] = (),
    ) -> None:
        """No proposal has a hyperparameter and choice in `excluded`, if that can be avoided."""
        self._space = space
        choices = {
            (name, key): choice
            for name, hyperparameter in space.hyperparameters.items()
            for key, choice in hyperparameter.choices.items()
        }
        self._columns = {key: index for index, key in enumerate(choices)}
        self._penalties = np.array(
            [_EXCLUSION_COST * (key in excluded) + space.compute_penalty(*key) for key in choices]
        )
        prior_mean = np.array([choice.prior_mean for choice in choices.values()])
        prior_precision = np.diag([choice.prior_std**-2 for choice in choices.values()])

        rows = [self._encode(configuration) for trial in trials for configuration, _ in trial]
        design = np.array(rows).reshape(len(rows), len(prior_mean))
        costs = np.array([cost for trial in trials for _, cost in trial])
        trial_indices = np.repeat(np.arange(len(trials)), [len(t) for t in trials]).astype(int)
        self._mean, self._margins = prior_mean, np.zeros(len(prior_mean))
        self.noise_std = _MIN_NOISE_STD
        for _ in range(_FIT_COUNT):
            excess = np.maximum(design @ self._mean - self.predict(self.find_best()), 0)
            weights = 1 / (self.noise_std**2 + (_MISFIT * excess) ** 2)
            # Subtracting each trial's mean removes the difficulty of its instance.
            centered = _center_trials(design, trial_indices, weights)
            precision = prior_precision + (centered.T * weights) @ centered
            evidence = prior_precision @ prior_mean + centered.T @ (weights * costs)
            covariance = np.linalg.inv(precision)
            self._mean = covariance @ evidence
            errors = (costs - design @ self._mean)[:, None]
            residuals = _center_trials(errors, trial_indices, weights)[:, 0]
            fitted_count = len(trials) + len(prior_mean) - np.vdot(prior_precision, covariance)
            squares = self.noise_std**2 * weights @ residuals**2
            variance = (squares + _NOISE_PRIOR_COUNT * _MIN_NOISE_STD**2) / (
                len(costs) - fitted_count + _NOISE_PRIOR_COUNT
            )
            self.noise_std = max(math.sqrt(variance), _MIN_NOISE_STD)
        self._residuals = defaultdict(list)
        compared = ((c, len(trial) > 1) for trial in trials for c, _ in trial)
        for (configuration, is_compared), residual in zip(compared, residuals, strict=True):
            if is_compared:
                self._residuals[tuple(configuration.items())].append(residual)
        self._cholesky = np.linalg.cholesky(covariance)
        self._margins = _MIN_GAIN + _CAUTION * np.sqrt(covariance.diagonal())

    def predict(self, configuration: Configuration) -> float:
        """Return the log of the configuration's cost over default SCIP's."""
        return float(self._encode(configuration) @ self._mean)

    def find_best(self, has_network: bool | None = None) -> Configuration:
        """Return the configuration expected to be fastest, optionally by `has_network`."""
        return self._minimize(self._mean + self._margins, has_network)

    def rank_measured(self) -> list[Configuration]:
        """Return the configurations that have been compared, best first.

        Unlike `find_best`, this can't rest on priors alone, or on effects that do not add up.
        """
        # Each starts with this many poor runs, so that a lucky one does not put it first.
        count = (self.noise_std / _MIN_NOISE_STD) ** 2

        def estimate(items: tuple) -> float:
            residuals, row = self._residuals[items], self._encode(dict(items))
            correction = (sum(residuals) + count * _MIN_NOISE_STD) / (len(residuals) + count)
            return float(row @ (self._mean + self._penalties + self._margins) + correction)

        return [dict(items) for items in sorted(self._residuals, key=estimate)]

    def propose(
        self, center: Configuration, change_count: int, rng: np.random.Generator | None = None
    ) -> Configuration:
        """Make the `change_count` changes to `center` that gain most, by effects drawn from `rng`.

        Without `rng`, the effects are the expected ones.
        """
        effects = self._mean + self._margins
        if rng:
            effects = self._mean + _EXPLORATION * self._cholesky @ rng.standard_normal(len(effects))
        target, result = self._minimize(effects, None), self._space.restrict(center)
        hyperparameters = self._space.hyperparameters

        def change(name: str) -> Configuration:
            names = [name]
            for other, item in hyperparameters.items():
                # A network needs a choice of its own, so those children change with their parent.
                if item.parent in names and SCIP_DEFAULT not in self._space.list_choices(other):
                    names.append(other)
            kept = {key: value for key, value in result.items() if key not in names}
            return self._space.restrict(kept | {key: target[key] for key in names if key in target})

        for _ in range(change_count):
            names = [name for name in hyperparameters if target.get(name) != result.get(name)]
            candidates = [result, *map(change, names)]
            result = min(candidates, key=lambda c: self._encode(c) @ (effects + self._penalties))
        return result

    def _encode(self, configuration: Configuration) -> np.ndarray:
        row = np.zeros(len(self._columns))
        row[[self._columns[item] for item in configuration.items() if item in self._columns]] = 1
        return row

    def _minimize(self, effects: np.ndarray, has_network: bool | None) -> Configuration:
        hyperparameters, effects = self._space.hyperparameters, effects + self._penalties

        def choose(name: str) -> tuple[float, Configuration]:
            options = []
            for key in self._space.list_choices(name):
                if name == "rule" and LEARNED in hyperparameters[name].choices:
                    if has_network not in (None, key == LEARNED):
                        continue
                elif name == SEARCH_NETWORK and has_network is False and key != SCIP_DEFAULT:
                    continue
                configuration = {} if key == SCIP_DEFAULT else {name: key}
                cost = effects[self._columns[name, key]] if configuration else 0.0
                for child, item in hyperparameters.items():
                    if item.parent == name and key in item.parent_choices:
                        child_cost, child_configuration = choose(child)
                        cost, configuration = cost + child_cost, configuration | child_configuration
                options.append((cost, configuration))
            return min(options, key=lambda option: option[0])

        roots = (name for name, item in hyperparameters.items() if not item.parent)
        return self._space.restrict(
            dict(item for root in roots for item in choose(root)[1].items())
        )


def _center_trials(rows: np.ndarray, trial_indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Subtract from each row the weighted mean of its trial's rows."""
    total_weights = np.bincount(trial_indices, weights)
    totals = np.zeros((len(total_weights), rows.shape[1]))
    np.add.at(totals, trial_indices, rows * weights[:, None])
    return rows - (totals / total_weights[:, None])[trial_indices]
