"""The `settings` part."""

from dataclasses import dataclass

from branchwise.policy.parts.base import Part
from branchwise.scip.parameters import Parameters


@dataclass(frozen=True)
class Settings(Part):
    name = "settings"
    parameters: Parameters

    def describe(self) -> str:
        return f"{len(self.parameters)} SCIP parameters"

    def get_parameters(self) -> Parameters:
        return self.parameters
