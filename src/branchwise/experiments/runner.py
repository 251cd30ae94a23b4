"""`reproduce`: a paper's experiments, from instance generation to the report."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from branchwise.dependencies import require_extra
from branchwise.errors import require
from branchwise.experiments import cambranch, rcac
from branchwise.experiments.artifacts import ArtifactStore, get_work_pattern
from branchwise.experiments.benchmark import benchmark_methods
from branchwise.experiments.hypotheses import Finding, evaluate_claims
from branchwise.experiments.results import FamilyResult, collect_results
from branchwise.experiments.selection import Names, select_experiments
from branchwise.experiments.spec import SCALES
from branchwise.experiments.training import train_networks
from branchwise.progress import Progress
from branchwise.scip import library
from branchwise.storage.filesystem import PathLike, check_outputs
from branchwise.storage.workspace import MANIFEST_NAME, open_workspace

STUDIES = {study.name: study for study in (rcac.STUDY, cambranch.STUDY)}


@dataclass(frozen=True)
class ReproduceResult:
    """`report` is None if the networks were only trained."""

    directory: Path
    report: Path | None
    findings: list[Finding]
    results: list[FamilyResult] = field(repr=False)

    def as_json(self) -> dict:
        return {
            "report": self.report and str(self.report),
            "findings": list(map(asdict, self.findings)),
            "families": {
                result.family: {
                    "collections": result.collections,
                    "training": {name: asdict(value) for name, value in result.training.items()},
                    "sizes": {size: value.as_json() for size, value in result.evaluations.items()},
                }
                for result in self.results
            },
        }

    def summary(self) -> str:
        if self.report is None:
            return f"trained networks in {self.directory}; rerun without --train-only to time them"
        lines = []
        for claim in dict.fromkeys(finding.claim for finding in self.findings):
            lines.append(claim)
            lines += [
                f"  {f.family}, {f.size}: {f.verdict}; {f.method} over {f.rival} {f.ratio or '-'}"
                for f in self.findings
                if f.claim == claim
            ]
        return "\n".join([*lines, f"The tables and figures are in {self.report}."])


def reproduce(
    paper: str,
    output: PathLike | None = None,
    *,
    scale: str = "small",
    families: Names = None,
    methods: Names = None,
    sizes: Names = None,
    seeds: Names = None,
    add: Mapping[str, Any] | Iterable[str] | None = None,
    train_only: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> ReproduceResult:
    """Generate, collect, train and evaluate as the paper `rcac` or `cambranch` does.

    A repeated call resumes the work in `output`, even with different filters, and rewrites the
    report for the current selection. `add` maps names to the user's own methods: each is a learner,
    a torch module or a mapping of `train`'s arguments. It may list them as `FILE.py:NAME` instead.
    """
    require(paper in STUDIES, f"unknown paper {paper!r}; choose from {', '.join(STUDIES)}")
    require(scale in SCALES, f"unknown scale {scale!r}; choose from {', '.join(SCALES)}")
    study, root = STUDIES[paper], Path(output or f"{paper}-{scale}").resolve()
    selections = select_experiments(study, scale, families, methods, sizes, seeds)
    library.require_supported()
    require_extra("learn")
    from branchwise.experiments.custom_methods import add_methods, create_claims
    from branchwise.learners.trainer import get_torch_device

    get_torch_device(device)
    # Added methods are not among the inputs, so they can join a finished study.
    inputs = [{"paper": paper, "scale": scale} | asdict(item.experiment) for item in selections]
    selections = [add_methods(selection, add or {}) for selection in selections]
    study = replace(study, claims=study.claims + create_claims(selections))
    # A resumed study rewrites its report. The plot names depend on the results.
    is_resumed = any((root / family / MANIFEST_NAME).exists() for family in study.families)
    report_paths = [root / "report.md", root / "runs.csv", *root.glob("*.svg")]
    check_outputs(report_paths, overwrite or is_resumed)
    results, pool_options = [], {"jobs": jobs, "cluster": cluster}
    with Progress(progress) as reporter:
        for selection, manifest in zip(selections, inputs, strict=True):
            experiment = selection.experiment
            directory, pattern = root / experiment.family, get_work_pattern(experiment.family)
            with open_workspace(directory, manifest, pattern, overwrite, keep=True):
                store = ArtifactStore(directory, experiment, pool_options, reporter)
                train_networks(store, selection, device)
                evaluations = {} if train_only else benchmark_methods(store, selection)
                results.append(collect_results(store, selection, evaluations))
    if train_only:
        return ReproduceResult(root, None, [], results)
    from branchwise.experiments.report import write_report

    findings = list(evaluate_claims(study.claims, results))
    report = write_report(root, study, scale, results, findings)
    return ReproduceResult(root, report, findings, results)
