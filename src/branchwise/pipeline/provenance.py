"""What a policy records about where it came from."""

import datetime
import importlib.metadata
import platform

from branchwise.policy.policy import Policy
from branchwise.scip import library
from branchwise.scip.solve_options import SolveOptions


def create_provenance(verb: str, options: SolveOptions, seed: int) -> dict:
    return {
        "made_by": verb,
        "job": options.parameters,
        "protocol": options.protocol,
        "threads": options.threads,
        "date": datetime.date.today().isoformat(),
        "seed": seed,
        "branchwise": importlib.metadata.version("branchwise"),
        "scip": library.get_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }


def get_trained_hashes(policy: Policy | None) -> set[str]:
    return set(policy.provenance.get("trained_on", ())) if policy else set()
