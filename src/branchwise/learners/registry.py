"""The learners by name."""

import dataclasses
from typing import Any

from branchwise.errors import require
from branchwise.learners.cambranch import CAMBranch
from branchwise.learners.cql import CQL
from branchwise.learners.imitation import Imitation
from branchwise.learners.ranker import PaperRanker, Ranker
from branchwise.learners.rcac import RCAC, PaperRCAC
from branchwise.learners.tmdp import TreeMDP
from branchwise.learners.trainer import Learner
from branchwise.user_code import get_code_name, is_torch_module, resolve_reference
from branchwise.validation import validate_options

LEARNERS: dict[str, type] = {
    "imitation": Imitation,
    "ranker": Ranker,
    "rcac": RCAC,
    "ranker-paper": PaperRanker,
    "rcac-paper": PaperRCAC,
    "cambranch": CAMBranch,
    "cql": CQL,
    "tmdp": TreeMDP,
}


def create_learner(method: Any, options: dict[str, Any]) -> Learner:
    """Return the learner that `method` names or is, with `options` set in its config."""
    method = resolve_reference(method)
    if isinstance(method, str):
        require(method in LEARNERS, f"unknown method {method!r}; choose from {', '.join(LEARNERS)}")
        method = LEARNERS[method]
    learner: Any = method() if isinstance(method, type) else method
    require(
        hasattr(learner, "train") and not is_torch_module(learner),
        f"method={get_code_name(learner)}: is not a learner, which has a method train(trainer)",
    )
    config_class = type(learner)
    label = config_class.__name__
    if not dataclasses.is_dataclass(config_class):
        require(not options, f"{label}: is not a dataclass, so it has no {', '.join(options)}")
        return learner
    if config_class in LEARNERS.values():
        options = vars(learner) | options
    options = validate_options(label, config_class, options)
    return dataclasses.replace(learner, **options) if options else learner
