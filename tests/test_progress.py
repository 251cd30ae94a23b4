from types import SimpleNamespace

from branchwise import progress


def test_remaining_time_depends_only_on_the_current_activity(monkeypatch, capsys):
    clock = iter([0, 0, 10, 1000, 1000, 1030, 1030])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    reporter = progress.Progress()
    reporter.update("reading", 0.5)
    reporter.update("reading", 1.0)
    reporter.update("solving", 0.0)
    reporter.update("solving", 0.25)
    assert capsys.readouterr().err.endswith("solving, about 1m30s left\n")
