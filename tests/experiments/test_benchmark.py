from branchwise import progress
from branchwise.evaluation.runner import Trial
from branchwise.experiments.benchmark import _report_progress


def test_progress_covers_only_the_largest_unfinished_size(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0)
    easy, hard = ([Trial(f"{size}-{i}", 0, []) for i in range(3)] for size in ("easy", "hard"))
    trials = {"easy": easy, "medium": [], "hard": hard}
    for finished in [easy[0], *hard[:2]], [easy[0], *hard]:
        _report_progress(progress.Progress(), "auction", trials, finished)
    lines = [line.partition("] ")[2] for line in capsys.readouterr().err.splitlines()]
    assert lines == ["2 of 3 hard auction trials", "1 of 3 easy auction trials"]
