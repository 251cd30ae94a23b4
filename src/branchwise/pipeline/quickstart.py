"""The `demo` command: `learn` or `evaluate` on a small generated family."""

import tempfile
from pathlib import Path

from branchwise.dependencies import require_extra
from branchwise.evaluation.comparison import evaluate
from branchwise.evaluation.results import Evaluation
from branchwise.pipeline.learning import LearnResult, learn
from branchwise.problems.registry import generate
from branchwise.storage.filesystem import PathLike

_FAMILY = "auction"
# Not a seed that the pretrained policy was learned from.
_SEED = 2024


def demo(
    output: PathLike = "demo",
    *,
    quick: bool = False,
    budget: float | str = "3m",
    jobs: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> LearnResult | Evaluation:
    """Generate auctions in the directory `output`, learn a policy for them, and evaluate it.

    With `quick`, compare the pretrained policy with default SCIP instead. That needs no torch.
    """
    if quick:
        with tempfile.TemporaryDirectory() as directory:
            instances = generate(_FAMILY, directory, count=6, seed=_SEED, progress=progress)
            return evaluate(instances, _FAMILY, jobs=jobs, progress=progress)
    require_extra("learn")
    instances = generate(_FAMILY, Path(output, "models"), count=60, seed=_SEED, progress=progress)
    path = Path(output, f"{_FAMILY}.policy")
    return learn(instances, path, budget=budget, jobs=jobs, overwrite=overwrite, progress=progress)
