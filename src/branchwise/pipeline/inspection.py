"""What a policy file or a data set holds."""

from dataclasses import dataclass

from branchwise.data.dataset import Dataset, open_data
from branchwise.pipeline.deployment import format_deploy_lines
from branchwise.pipeline.setup_description import describe_setup
from branchwise.policy.learned_options import get_learned_options
from branchwise.policy.policy import Policy, load, resolve_policy_path
from branchwise.scip.parameters import format_settings
from branchwise.storage.container import FORMAT_VERSIONS
from branchwise.storage.filesystem import PathLike


@dataclass(frozen=True)
class PolicyDescription:
    policy: Policy
    source: PathLike

    def as_json(self) -> dict:
        policy, network = self.policy, self.policy.network
        return {
            "kind": "policy",
            "format": FORMAT_VERSIONS["policy"],
            "parts": policy.describe_parts(),
            "settings": policy.get_flat_settings(),
            "settings_alone": policy.alternative and policy.alternative.get_flat_settings(),
            "network": network and {"kind": network.network_type, "shortlist": network.top_k},
            "family": policy.family,
            "provenance": policy.provenance,
        }

    def summary(self) -> str:
        provenance, parts = self.policy.provenance, describe_setup(self.policy)
        lines = ["parts:" if parts else "parts:      none; it leaves SCIP as it is"]
        lines += [f"  {name + ':':<11}{text}" for name, text in parts.items()]
        if "made_by" in provenance:
            lines.append(
                f"made by:    {provenance['made_by']}, with Branchwise "
                f"{provenance.get('branchwise')} and SCIP {provenance.get('scip')}"
            )
        if "date" in provenance:
            lines.append(f"date:       {provenance['date']}")
        lines.append(
            f"deploy:     {format_deploy_lines(self.source, get_learned_options(provenance))[0]}"
        )
        verdict = provenance.get("verdict")
        lines += (
            map(str, verdict.get("lines", ()))
            if isinstance(verdict, dict)
            else ["verdict:    none"]
        )
        settings = [f"  {line}" for line in format_settings(self.policy.settings).splitlines()]
        return "\n".join([*lines, *(["SCIP parameters:", *settings] if settings else [])])


def show(source: PathLike) -> PolicyDescription | Dataset:
    """Open and check a policy file or a directory written by `collect`."""
    return (
        open_data(source)
        if resolve_policy_path(source).is_dir()
        else PolicyDescription(load(source), source)
    )
