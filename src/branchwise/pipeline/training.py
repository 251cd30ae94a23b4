"""`train`: one network, trained by one method."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from branchwise.data.dataset import EPISODE_PATTERN, Dataset
from branchwise.data.decision import get_feature_set
from branchwise.dependencies import require_extra
from branchwise.errors import InputError, require
from branchwise.instances.discovery import collect_hashes, find_instances, validate_instances
from branchwise.networks.custom import CustomNetwork, create_custom_network
from branchwise.pipeline.provenance import create_provenance
from branchwise.policy.policy import Policy
from branchwise.policy.serialization import check_policy_size
from branchwise.progress import Progress
from branchwise.scip.solve_options import PAPER_SETTINGS
from branchwise.storage.code_hash import hash_callable
from branchwise.storage.filesystem import PathLike, check_outputs
from branchwise.storage.workspace import open_workspace
from branchwise.user_code import get_code_name, is_torch_module, resolve_reference
from branchwise.workers.pool import open_pool

if TYPE_CHECKING:
    import torch

    from branchwise.data.accuracy import Accuracy
    from branchwise.learners.trainer import Learner

WORK_PATTERN = rf"[^/]+\.checkpoint|(first|rollouts)(/{EPISODE_PATTERN})?"


@dataclass(frozen=True)
class TrainResult:
    policy: Policy
    rule: Policy | Callable
    """`policy`, or for a user-defined module a function from a `BipartiteState` to scores."""
    module: Any = field(repr=False)
    curves: dict[str, list[dict]] = field(repr=False)
    findings: dict
    path: Path | None
    accuracy: Accuracy | None
    """On the holdout decisions. An online method has none."""

    def as_json(self) -> dict:
        result = {"policy": self.path and str(self.path), "curves": self.curves}
        return result | {"accuracy": self.accuracy and asdict(self.accuracy)} | self.findings

    def summary(self) -> str:
        lines = [
            f"{stage}: {len(curve)} epochs, last loss {curve[-1]['loss']:.4g}"
            for stage, curve in self.curves.items()
        ]
        lines += [f"{name.replace('_', ' ')}: {value}" for name, value in self.findings.items()]
        lines += [f"holdout accuracy: {self.accuracy}"] if self.accuracy else []
        return "\n".join([*lines, *([f"wrote {self.path}"] if self.path else [])])


def train(
    data: Dataset | PathLike,
    output: PathLike | None = None,
    *,
    method: str | Learner = "imitation",
    network: str | torch.nn.Module | type[torch.nn.Module] = "local",
    reward: str | Callable | None = None,
    validate: PathLike | bool = True,
    share: float = 1.0,
    protocol: str | None = None,
    device: str = "auto",
    seed: int = 0,
    jobs: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> TrainResult:
    """Train on a data set, or for `tmdp` on a directory of instances under `protocol`.

    `options` such as `epochs` set fields of the method's config. The reinforcement learners are
    validated by solving the data's holdout instances, those in the directory `validate`, or none.
    `share` is the fraction of the data to use. An interrupted call resumes from its last epoch.
    `reward` maps an `Episode` to the reward of each decision. It, `method` and `network` may be
    the user's own, as objects or as `FILE.py:NAME`.
    """
    require_extra("learn")
    require(0 < share <= 1, f"share must be above 0 and at most 1, not {share}")
    require(seed >= 0, f"the seed must not be negative, not {seed}")
    path = None if output is None else Path(output)
    check_outputs([path], overwrite)
    from branchwise.data.accuracy import compute_accuracy
    from branchwise.learners.cambranch import CAMBranch
    from branchwise.learners.imitation import Imitation
    from branchwise.learners.modules import get_network_features
    from branchwise.learners.registry import create_learner
    from branchwise.learners.tmdp import TreeMDP
    from branchwise.learners.trainer import get_device_name, get_torch_device
    from branchwise.pipeline.training_source import OfflineSource, OnlineSource

    network, reward = _resolve_network(network, path), resolve_reference(reward)
    is_custom_module = is_torch_module(network)
    learner = create_learner(method, options)
    features = get_network_features(network)
    is_online, torch_device = isinstance(learner, TreeMDP), get_torch_device(device)
    require(reward is None or callable(reward), f"{reward=} must be a function or FILE.py:NAME")
    require(
        not reward or type(learner) not in (Imitation, CAMBranch, TreeMDP),
        f"{type(learner).__name__} reads no reward; use the method ranker, rcac or cql",
    )
    require(is_online or protocol is None, f"{protocol=}: pass it to collect instead")
    with Progress(progress) as reporter, open_pool(jobs, cluster) as pool, ExitStack() as stack:

        def load_instances(path: Dataset | PathLike) -> list:
            if isinstance(path, Dataset):
                raise InputError("tmdp learns online, so it needs a directory of models")
            return validate_instances(find_instances(path), pool, reporter)[0]

        source = (
            OnlineSource(load_instances(data), network, protocol, pool)
            if is_online
            else OfflineSource(data, features, share)
        )
        config = {"name": type(learner).__name__} | {
            name: get_code_name(value) if callable(value) else str(value)
            for name, value in getattr(learner, "__dict__", {}).items()
        }
        inputs = {"data": source.cache_key, "method": config, "seed": seed}
        inputs |= {"network": get_code_name(network) if is_custom_module else network}
        inputs |= {"validate": str(validate), "code": hash_user_code(learner, network, reward)}
        workspace: Any = (
            open_workspace(Path(f"{path}.work"), inputs, WORK_PATTERN, overwrite)
            if path
            else TemporaryDirectory()
        )
        directory = Path(stack.enter_context(workspace)).resolve()
        trainer, holdout = source.create_trainer(directory, network, seed)
        trainer.device, trainer.checkpoints = torch_device, path and directory
        trainer.reward = reward if callable(reward) else None
        if not is_online and trainer.data.as_json()["models"] == 1:
            reporter.log_message(
                "the data has one model, so validation says nothing about other models"
            )
        trainer.log = lambda stage, point: reporter.log_message(_format_epoch(stage, point))
        instances = [] if isinstance(validate, bool) else load_instances(validate)
        if validation_instances := holdout if validate is True else instances:
            trainer.solve_cost = source.create_validator(validation_instances, trainer.data, pool)

        module = trainer.run(learner)
        rule = module.export_rule()
        holdout_indices = trainer.validation.tolist()
        accuracy = None if is_online else compute_accuracy(rule, trainer.data, holdout_indices)
        provenance = create_provenance("train", source.options, seed) | trainer.findings
        provenance |= {"method": config, "curves": trainer.curves}
        provenance["accuracy"] = accuracy and asdict(accuracy)
        provenance |= {"reward": get_code_name(reward)} if reward else {}
        provenance["trained_on"] = sorted(source.content_hashes | collect_hashes(instances))
        provenance["device"] = get_device_name(torch_device)
        protocol_settings = PAPER_SETTINGS if source.options.protocol == "paper" else {}
        policy = Policy(source.settings | protocol_settings, rule, source.family, None, provenance)
        if path:
            policy.save(path, overwrite)
    details = trainer.curves, trainer.findings, path, accuracy
    if isinstance(rule, CustomNetwork):
        return TrainResult(policy, rule.get_scorer(), module.module, *details)
    return TrainResult(policy, policy, module, *details)


def hash_user_code(*values: Any) -> str:
    """Return a hash of `values`. It omits a module's weights, which differ in each process."""
    return hash_callable(list(map(_omit_weights, values)))


def _omit_weights(value: Any) -> Any:
    is_module_instance = is_torch_module(value) and not isinstance(value, type)
    return (type(value), str(value)) if is_module_instance else value


def _resolve_network(network: Any, output: Path | None) -> Any:
    """Return a built-in network's name or the user's module, checked before any training."""
    from branchwise.learners.modules import MODULE_CLASSES

    network = resolve_reference(network)
    if not is_torch_module(network):
        require(
            isinstance(network, str) and network in MODULE_CLASSES,
            f"{network=} must be {', '.join(MODULE_CLASSES)}, a torch module or FILE.py:NAME",
        )
        return network
    untrained = create_custom_network(network)
    require(untrained.weights, f"network={untrained.name}: has no parameters to train")
    require(
        get_feature_set(untrained.scorer) == get_feature_set(network),
        f"{untrained.name}.extra_features must be an attribute of the class",
    )
    if output:
        check_policy_size(output, untrained.weights)
    return network


def _format_epoch(stage: str, point: dict) -> str:
    validation = f", validation {point['validation']:.4g}" if "validation" in point else ""
    return f"{stage} epoch {point['epoch']}: loss {point['loss']:.4g}{validation}"
