"""The services that a learner uses: batches, new networks, validation and the training loop."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from branchwise.data.dataset import Dataset
from branchwise.data.transitions import RewardFunction, Transitions, build_transitions
from branchwise.errors import InputError, require
from branchwise.learners.batch import Batch
from branchwise.learners.custom import CustomModule
from branchwise.learners.graph_store import GraphStore
from branchwise.learners.modules import MODULE_CLASSES, BranchingModule, get_network_features
from branchwise.learners.schedule import Schedule
from branchwise.learners.torch_backend import has_fused_kernels
from branchwise.learners.training_loop import Losses, fit_module
from branchwise.policy.policy import load

_CPU = torch.device("cpu")
_MAX_PRENORM_DECISIONS = 512
_MAX_PRENORM_NODES = 200_000
_MAX_VALIDATION_DECISIONS = 2000


@dataclass
class Trainer:
    data: Dataset
    network: str | nn.Module | type[nn.Module]
    seed: int = 0
    device: torch.device = _CPU
    solve_cost: Callable[[BranchingModule], float] | None = None
    """The cost of solving the validation instances with a network; lower is better."""
    rollouts: Callable[[BranchingModule, int, str, int], Dataset] | None = None
    """Samples episodes, given a network, an episode count, a search mode and a seed."""
    holdout: bool = True
    checkpoints: Path | None = None
    log: Callable[[str, dict], None] = lambda stage, point: None
    curves: dict[str, list[dict]] = field(default_factory=dict)
    findings: dict[str, float | str] = field(default_factory=dict)
    reward: RewardFunction | None = None
    """The user's reward, which `build_transitions` applies."""
    store: GraphStore | None = None
    """The data on the device. `create_step` loads it."""

    def __post_init__(self) -> None:
        self.features = get_network_features(self.network)
        indices = np.arange(len(self.data))
        training, holdout = self.data.split(self.seed) if self.holdout else (indices, indices)
        self.training: np.ndarray = training
        shuffled = np.random.default_rng(0).permutation(holdout)
        self.validation = np.sort(shuffled[:_MAX_VALIDATION_DECISIONS])

    def run(self, learner: Learner) -> BranchingModule:
        """Train with torch's generators seeded by `seed`, and restore their state afterwards."""
        devices = [self.device] if self.device.type == "cuda" else []
        with torch.random.fork_rng(devices), torch.cuda.device(self.device if devices else -1):
            torch.manual_seed(self.seed)
            module = learner.train(self)
        require(
            isinstance(module, BranchingModule),
            f"{type(learner).__name__}.train returned {type(module).__name__}, expected a network "
            "from trainer.new_net()",
        )
        return module

    def batch(self, indices: np.ndarray, data: Dataset | None = None) -> Batch:
        if self.store and not data:
            return self.store.assemble_batch(indices)
        read_decision = (data or self.data).get_decision
        batch = Batch([read_decision(i, self.features) for i in indices.tolist()], self.device)
        batch.indices = batch.to_tensor(indices)
        return batch

    def load_store(self, is_full: bool = False) -> None:
        """Load `store` on a GPU, if the network is a built-in graph network and the data fits."""
        is_supported = isinstance(self.network, str) and self.features == "graph"
        is_supported &= self.device.type == "cuda" and has_fused_kernels(self.device)
        if is_supported and not self.store:
            with suppress(MemoryError):
                free_bytes, _ = torch.cuda.mem_get_info(self.device)
                self.store = GraphStore(self.data, self.device, free_bytes / 2, is_full)

    def create_step(self, compute_loss: Callable) -> Callable[..., torch.Tensor]:
        """Return a function from index arrays to `compute_loss` of their batches.

        On a GPU the batches are assembled there, so `compute_loss` should read only their tensors.
        """
        self.load_store()
        return lambda *index_arrays: compute_loss(*map(self.batch, index_arrays))

    def build_transitions(self, form: str) -> Transitions:
        """Return each decision's reward and successors, with the user's reward if there is one."""
        return build_transitions(self.data, form, self.reward)

    def batches(self, indices: np.ndarray, size: int = 32) -> Iterator[np.ndarray]:
        return (indices[start : start + size] for start in range(0, len(indices), size))

    def new_net(self, augment: Callable[[Batch], Batch] = lambda batch: batch) -> BranchingModule:
        """Return an untrained network with pre-norms fitted to the training decisions."""
        module = (
            MODULE_CLASSES[self.network]()
            if isinstance(self.network, str)
            else CustomModule(self.network)
        )
        module.to(self.device).fit_prenorms(augment(self._prenorm_batch))
        return module

    def stored_net(self, path: str) -> BranchingModule:
        """Load the network of the policy file at `path`."""
        if not isinstance(self.network, str):
            bound: Any = load(path, self.network).network
            return CustomModule(bound.scorer.module).to(self.device)
        stored = load(path).network
        module = MODULE_CLASSES[self.network]()
        if not stored or stored.weights.keys() != module.get_weights().keys():
            raise InputError(f"{path}: holds no {self.network} network")
        module.load_state_dict(
            {name: torch.tensor(array) for name, array in stored.weights.items()}
        )
        return module.to(self.device)

    def fit(
        self,
        stage: str,
        module: nn.Module,
        losses: Losses,
        schedule: Schedule,
        validate: Callable[[], float] | None = None,
        after_update: Callable[[], None] | None = None,
    ) -> None:
        checkpoint = self.checkpoints and self.checkpoints / f"{stage}.checkpoint"
        log = partial(self.log, stage)
        self.curves[stage] = fit_module(
            module, losses, schedule, validate, after_update, self.seed, checkpoint, log
        )

    def by_loss(self, loss: Callable[[np.ndarray], torch.Tensor]) -> Callable[[], float] | None:
        """Return a function that averages `loss` over the holdout decisions, if there are any."""

        def compute_mean_loss() -> float:
            total = sum(float(loss(part)) * len(part) for part in self.batches(self.validation))
            return total / len(self.validation)

        return compute_mean_loss if self.holdout else None

    def by_solving(self, module: BranchingModule) -> Callable[[], float] | None:
        """Return a function that solves the validation instances, if there are any."""
        return self.solve_cost and partial(self.solve_cost, module)

    @cached_property
    def _prenorm_batch(self) -> Batch:
        decisions, node_count = [], 0
        shuffled = np.random.default_rng(self.seed).permutation(self.training)
        for index in shuffled[:_MAX_PRENORM_DECISIONS]:
            decisions.append(self.data.get_decision(int(index), self.features))
            if graph := decisions[-1].graph:
                node_count += len(graph.variables) + len(graph.constraints)
            if node_count > _MAX_PRENORM_NODES:
                break
        return Batch(decisions, self.device)


class Learner(Protocol):
    """A method and its configuration."""

    def train(self, trainer: Trainer) -> BranchingModule: ...


def get_torch_device(name: str) -> torch.device:
    is_cuda, has_cuda = name.startswith("cuda"), torch.cuda.is_available()
    require(is_cuda or name in ("auto", "cpu"), f"device={name!r} must be auto, cpu or cuda")
    require(has_cuda or not is_cuda, f"device={name!r}: torch finds no CUDA device")
    return torch.device(("cuda" if has_cuda else "cpu") if name == "auto" else name)


def get_device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
