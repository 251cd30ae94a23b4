"""A policy: named parts, and the family that they suit."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pyscipopt

from branchwise.errors import InputError, PolicyWarning
from branchwise.instances.fingerprint import Fingerprint, compute_fingerprint, is_in_family
from branchwise.networks.custom import CustomNetwork, create_custom_network
from branchwise.policy.attachment import Attachment, get_attachment
from branchwise.policy.parts.part_set import PartNames, PartSet, parse_part_names
from branchwise.policy.portfolio import Portfolio
from branchwise.policy.serialization import convert_settings, hash_parts, read_policy, write_policy
from branchwise.scip.big_m import enforce_big_m_rows
from branchwise.scip.parameters import format_settings
from branchwise.scip.solve_options import validate_thread_count
from branchwise.storage.filesystem import PathLike
from branchwise.user_code import is_reference, resolve_reference

PRETRAINED_DIRECTORY = Path(__file__).parent / "pretrained"
_OUTSIDE_FAMILY = "the model is outside the policy's family (force it to override this)"
_UNMEASURED = "the policy has no verdict, since learning was interrupted; rerun learn to finish it"


@dataclass(frozen=True, eq=False)
class Policy(PartSet):
    """With no parts, it leaves SCIP as it is."""

    family: list[Fingerprint] = field(default_factory=list, repr=False)
    alternative: PartSet | None = field(default=None, repr=False)
    """The best configuration found without the network, if one was searched for."""
    provenance: dict = field(default_factory=dict, repr=False)
    portfolio: Portfolio = field(default_factory=Portfolio, repr=False)

    def __post_init__(self) -> None:
        for name, value in convert_settings(self.settings).items():
            object.__setattr__(self, name, value)

    def without(self, names: PartNames) -> Self:
        """Without `branching`, SCIP's rule is set as in the best configuration that lacks it."""
        policy, names = self, parse_part_names(names)
        if self.alternative:
            rule = {
                k: v for k, v in self.alternative.settings.items() if k.startswith("branching/")
            }
            settings = (
                rule | self.settings if self.network and "branching" in names else self.settings
            )
            policy = replace(self, settings=settings, alternative=self.alternative.without(names))
        return replace(PartSet.without(policy, names), portfolio=self.portfolio.without(names))

    def attach(
        self,
        model: pyscipopt.Model,
        force: bool = False,
        keep: Iterable[str] = (),
        without: PartNames = (),
        threads: int = 1,
    ) -> Attachment:
        """Make the next `model.optimize()` use this policy. Call it once the model is built.

        Parameters that were changed, fixed or named in `keep` stay as they are. A model outside
        the policy's family is left alone with a `PolicyWarning`, unless `force` is set.
        """
        attachment = attach_policy(model, self.without(without), force, keep, threads)
        attachment.fallback_on_error = True
        if attachment.notice:
            warnings.warn(attachment.notice, PolicyWarning, stacklevel=2)
        return attachment

    def save(self, path: PathLike, overwrite: bool = True) -> None:
        extras = self.family, self.alternative, self.portfolio, self.provenance
        write_policy(Path(path), self, *extras, overwrite)

    def settings_text(self) -> str:
        """Return the settings as the text of a SCIP `.set` file."""
        names = [name for name in self.parts if name not in ("settings", "fallback")]
        comments = "".join(
            f"# the part {name} is left out: it needs Branchwise\n" for name in names
        )
        return comments + format_settings(self.settings)

    def compute_cache_key(self) -> str:
        """Return a hash that is equal for policies that solve alike."""
        return hash_parts(self, self.portfolio)


PolicyLike = Policy | PathLike | Callable


def attach_policy(
    model: pyscipopt.Model, policy: Policy, force: bool, keep: Iterable[str], threads: int
) -> Attachment:
    """Like `Policy.attach`, but it issues no warning, and an error in a part stops the solve."""
    attachment = get_attachment(model, policy)
    if attachment.model is None:
        return attachment
    enforce_big_m_rows(model)
    attachment.use_threads(model, validate_thread_count(threads), policy.portfolio)
    # A user's rule that `train` did not make has no family to be outside of.
    is_unrestricted = isinstance(policy.network, CustomNetwork) and not policy.family
    if force or is_unrestricted or is_in_family(policy.family, compute_fingerprint(model)):
        remark = _UNMEASURED if policy.provenance.get("verdict", True) is None else None
        user_names = {keep} if isinstance(keep, str) else set(keep)
        attachment.apply(policy, policy.alternative, user_names, remark)
    else:
        attachment.reject(_OUTSIDE_FAMILY)
    attachment.set_clocks()
    return attachment


def load(source: PolicyLike, network: Any = None) -> Policy:
    """Read a policy file, or a pretrained policy such as `"setcover"`. No code is run from it.

    `network` is the torch module, or its class, for a file with the weights of a user-defined one.
    The text `POLICY@FILE.py:NAME` gives both. A module, a function from a `BipartiteState` to
    scores, or the `FILE.py:NAME` of either, becomes a policy that only branches by it.
    """
    policy: Any = source
    if is_reference(policy) and "@" in policy:
        policy, _, network = policy.rpartition("@")
    elif is_reference(policy) or callable(policy):
        policy = Policy(network=create_custom_network(resolve_reference(policy)))
    if not isinstance(policy, Policy):
        policy = Policy(**read_policy(resolve_policy_path(policy)))
    if network is None:
        return policy
    if not isinstance(policy.network, CustomNetwork):
        raise InputError(f"{source}: holds no user-defined module, so it takes no {network=}")
    return replace(policy, network=policy.network.bind(resolve_reference(network)))


def resolve_policy_path(source: PathLike) -> Path:
    """A file of the user's takes precedence over a pretrained policy of the same name."""
    pretrained = {path.stem: path for path in PRETRAINED_DIRECTORY.glob("*.policy")}
    path = Path(source)
    return pretrained[str(source)] if str(source) in pretrained and not path.is_file() else path
