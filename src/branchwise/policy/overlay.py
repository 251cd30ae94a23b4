"""Setting a policy's SCIP parameters without overriding any that the user chose."""

import pyscipopt
from pyscipopt import SCIP_STAGE

from branchwise.policy.allowlist import ALLOWED_VALUES
from branchwise.scip import introspection
from branchwise.scip.parameters import PART_SWITCHES, Parameters, Value, get_defaults

# SCIP refuses to switch this on again once presolving has started.
_SYMMETRY = "misc/usesymmetry"


class ParameterOverlay:
    def __init__(self, model: pyscipopt.Model) -> None:
        self._model = model
        self.user_names: set[str] = set()
        self.values: Parameters = {}
        """The parameters that are set on the model and belong to the policy."""

    def set_values(self, values: Parameters, frozen: tuple[str, ...] = ()) -> None:
        """Replace the policy's parameters with `values`, except those named in `frozen`."""
        self.record_overrides()
        if SCIP_STAGE.INITPRESOLVE <= self._model.getStage() <= SCIP_STAGE.SOLVED:
            frozen += (_SYMMETRY,)
        values = {name: value for name, value in values.items() if name not in frozen}
        values |= {name: self.values[name] for name in frozen if name in self.values}
        for name in self.values.keys() - values.keys():
            self._model.resetParam(name)
        self._model.setParams(dict(values.items() - self.values.items()))
        self.values = values

    def record_overrides(self) -> None:
        """Give up the parameters that the user has changed or fixed since they were set."""
        for name, value in list(self.values.items()):
            if self._model.getParam(name) != value or introspection.is_fixed(self._model, name):
                self.user_names.add(name)
                del self.values[name]

    def get_user_parameters(self) -> Parameters:
        """Return SCIP's own parameters that the user changed, and all limits."""
        values = self._model.getParams()
        return {
            name: values[name]
            for name, default in get_defaults().items()
            if name not in self.values and (values[name] != default or name.startswith("limits/"))
        }

    def get_kept_names(self) -> set[str]:
        """Return the names that no policy may set, even where they have their default value."""
        names = ALLOWED_VALUES.keys() - PART_SWITCHES.keys()
        fixed_names = (name for name in names if introspection.is_fixed(self._model, name))
        return self.user_names.union(fixed_names)

    def get_user_value(self, name: str) -> Value | None:
        if name in PART_SWITCHES:
            return PART_SWITCHES[name] if name in self.user_names else None
        if name in self.values:
            return None
        value = self._model.getParam(name)
        is_changed = value != get_defaults()[name] or name in self.user_names
        return value if is_changed or introspection.is_fixed(self._model, name) else None
