"""`evaluate` on a data set: each policy's top-k accuracy, without solving."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

from branchwise.data.accuracy import TOP_KS, Accuracy, compute_accuracy
from branchwise.data.dataset import Dataset, open_data
from branchwise.errors import InputError, require
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.policy.policy import load
from branchwise.storage.csv_text import format_csv
from branchwise.storage.filesystem import PathLike, check_outputs, write_atomically


@dataclass(frozen=True)
class AccuracyTable:
    accuracy: dict[str, Accuracy]
    overlapping: list[str]
    """The policies whose training or validation instances are among the data's."""

    def as_json(self) -> dict:
        return asdict(self)

    def summary(self) -> str:
        from tabulate import tabulate

        rows = [[name, *value.get_fractions()] for name, value in self.accuracy.items()]
        first = next(iter(self.accuracy.values()))
        lines = [tabulate(rows, ["", *(f"top {k}" for k in TOP_KS)], "plain", floatfmt=".1%")]
        lines.append(f"accuracy against {first.target} on {first.decisions} decisions")
        lines += [f"{name} was trained on models of this data set" for name in self.overlapping]
        return "\n".join(lines)

    def format_csv(self) -> str:
        header = ["contender", *(field.name for field in fields(Accuracy))]
        return format_csv([header, *([k, *astuple(v)] for k, v in self.accuracy.items())])


def evaluate_accuracy(
    source: Dataset | PathLike,
    solvers: Sequence[SolverConfig],
    csv_path: PathLike | None,
    report_path: PathLike | None,
    overwrite: bool,
) -> AccuracyTable:
    require(not report_path, f"{report_path}: a report needs models to solve, not a data set")
    check_outputs([csv_path], overwrite, [solver.name for solver in solvers])
    data, accuracy, overlapping = open_data(source), {}, []
    for solver in solvers:
        policy = load(solver.rule) if callable(solver.rule) else solver.policy
        if not policy or not policy.network:
            raise InputError(f"{solver.name}: has no network, so it has no accuracy")
        accuracy[solver.name] = compute_accuracy(policy.network, data)
        if data.get_content_hashes().intersection(policy.provenance.get("trained_on", ())):
            overlapping.append(solver.name)
    table = AccuracyTable(accuracy, overlapping)
    if csv_path:
        write_atomically(Path(csv_path), table.format_csv(), overwrite)
    return table
