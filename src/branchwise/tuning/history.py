"""The typed records of a race, journaled so that a rerun keeps them."""

import statistics
from collections import defaultdict
from pathlib import Path

import msgspec

from branchwise.errors import InputError
from branchwise.evaluation.runs import Run
from branchwise.evaluation.trials import IGNORED
from branchwise.storage.journal import Journal
from branchwise.tuning.search_space import Configuration
from branchwise.tuning.structure import Structure


class Record(msgspec.Struct, tag=True, frozen=True):
    pass


class TrialRecord(Record, frozen=True):
    """Runs on one instance and seed, one for each configuration."""

    stage: str
    configurations: list[Configuration]
    costs: list[float]
    runs: list[Run]

    def get_best_run(self) -> Run:
        return self.runs[self.costs.index(min(self.costs))]


class Disqualification(Record, frozen=True):
    configuration: Configuration
    excluded: Configuration
    """The choices that no later configuration may have."""
    instance_name: str
    message: str


class StructureRecord(Record, frozen=True):
    structure: Structure


class RootComparison(Record, frozen=True):
    prior_shifts: dict[str, float]


class Finalists(Record, frozen=True):
    configurations: list[Configuration]
    without_network: Configuration


class Winner(Record, frozen=True):
    configuration: Configuration


class TimeCap(Record, frozen=True):
    seconds: float


class StageEnd(Record, frozen=True):
    index: int


_AnyRecord = (
    TrialRecord
    | Disqualification
    | StructureRecord
    | RootComparison
    | Finalists
    | Winner
    | TimeCap
    | StageEnd
)


class RaceHistory:
    def __init__(self, path: Path) -> None:
        self._journal = Journal(path)
        self._records: dict[type, list] = defaultdict(list)
        self.ignored_start_names: set[str] = set()
        """The instances whose warm start a trial found to be their own result."""
        try:
            for record in msgspec.convert(self._journal.entries, list[_AnyRecord]):
                self._add(record)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: cannot resume: {error}. Pass --overwrite.") from error

    def append(self, record: Record) -> None:
        self._journal.append(msgspec.to_builtins(record))
        self._add(record)

    def _add(self, record: Record) -> None:
        self._records[type(record)].append(record)
        if isinstance(record, TrialRecord) and record.runs[0].warm_start == IGNORED:
            self.ignored_start_names.add(record.runs[0].model)

    def get_all[T: Record](self, record_type: type[T]) -> list[T]:
        return self._records[record_type]

    def get_last[T: Record](self, record_type: type[T]) -> T | None:
        return next(reversed(self._records[record_type]), None)

    def get_trials(self, stage: str | None = None) -> list[TrialRecord]:
        return [trial for trial in self.get_all(TrialRecord) if stage in (None, trial.stage)]

    def compute_finished_fraction(self) -> float:
        """Return the fraction of the comparisons in which some run finished; 1 without any."""
        trials = [trial for trial in self.get_trials() if len(trial.runs) > 1]
        return statistics.fmean([any(run.solved for run in t.runs) for t in trials] or [1])

    def get_runs(self, configuration: Configuration | None = None) -> list[Run]:
        return [
            run
            for trial in self.get_all(TrialRecord)
            for other, run in zip(trial.configurations, trial.runs, strict=True)
            if configuration in (None, other)
        ]
