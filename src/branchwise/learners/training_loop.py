"""The training loop that every learner shares."""

import copy
import io
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import AdamW
from torch.optim.lr_scheduler import CosineAnnealingLR, ReduceLROnPlateau

from branchwise.errors import BranchwiseError
from branchwise.learners.schedule import Schedule
from branchwise.storage.filesystem import write_atomically

_MAX_ANNEALING_STEPS = 1000


Losses = Callable[[np.random.Generator], Iterable[torch.Tensor]]
"""The losses of one update. Each is backpropagated before the next is computed."""


def fit_module(
    module: nn.Module,
    losses: Losses,
    schedule: Schedule,
    validate: Callable[[], float] | None,
    after_update: Callable[[], None] | None,
    seed: int,
    checkpoint: Path | None,
    log: Callable[[dict], None],
) -> list[dict]:
    """Return the learning curve. `module` ends with its best validated weights, or its last."""
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimizer = AdamW(parameters, schedule.rate, weight_decay=schedule.weight_decay, fused=True)
    update_count = schedule.epochs * schedule.batches
    cosine = CosineAnnealingLR(optimizer, min(update_count, _MAX_ANNEALING_STEPS))
    patience = schedule.cut_after - 1
    plateau = ReduceLROnPlateau(optimizer, factor=0.2, patience=patience, threshold=0, eps=0)
    # The keys of both dictionaries are the checkpoint format.
    stateful: dict[str, Any] = {"module": module, "optimiser": optimizer}
    stateful |= {"cosine": cosine, "plateau": plateau}
    state: dict[str, Any] = {"curve": [], "best": None, "lowest": math.inf, "stalled": 0}
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True, map_location="cpu")
        for key in stateful.keys() & state.keys():
            stateful[key].load_state_dict(state.pop(key))
    start_time = time.monotonic()

    def run_epoch(epoch: int) -> list[Any]:
        # Seeded by epoch, so that a resumed run repeats an uninterrupted one.
        rng, update_losses = np.random.default_rng([seed, epoch]), []
        torch.manual_seed(int(rng.integers(2**31)))
        for update in range(epoch * schedule.batches, (epoch + 1) * schedule.batches):
            optimizer.zero_grad()
            update_losses.append(sum(map(_backpropagate, losses(rng))))
            if schedule.clip:
                nn.utils.clip_grad_norm_(parameters, schedule.clip)
            optimizer.step()
            if after_update:
                after_update()
            elapsed_fraction = (time.monotonic() - start_time) / schedule.seconds
            if elapsed_fraction >= 1:
                break
            progress = max(elapsed_fraction, (update + 1) / update_count)
            while schedule.anneal and cosine.last_epoch < int(progress * cosine.T_max + 1e-9):
                cosine.step()
        return update_losses

    while len(state["curve"]) < schedule.epochs and state["stalled"] < schedule.stop_after:
        module.train()
        epoch, epoch_start_time = len(state["curve"]), time.monotonic()
        update_losses = run_epoch(epoch)
        point = {"epoch": epoch + 1, "loss": float(sum(update_losses) / len(update_losses))}
        if not math.isfinite(point["loss"]):
            raise BranchwiseError(f"training diverged in epoch {epoch + 1}; lower {schedule.rate=}")
        point |= {"updates": len(update_losses), "seconds": time.monotonic() - epoch_start_time}
        point["samples"] = len(update_losses) * schedule.batch_size
        module.eval()
        if validate:
            with torch.no_grad():
                point["validation"] = value = validate()
            plateau.step(value)
            state["stalled"] += 1
            if value < state["lowest"]:
                state.update(best=copy.deepcopy(module.state_dict()), lowest=value, stalled=0)
        state["curve"].append(point)
        if checkpoint:
            buffer = io.BytesIO()
            torch.save(state | {key: item.state_dict() for key, item in stateful.items()}, buffer)
            write_atomically(checkpoint, buffer.getvalue())
        log(point)
        if time.monotonic() - start_time >= schedule.seconds:
            break
    if state["best"]:
        module.load_state_dict(state["best"])
    module.eval()
    return state["curve"]


def _backpropagate(loss: torch.Tensor) -> torch.Tensor:
    loss.backward()
    return loss.detach()
