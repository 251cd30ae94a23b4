"""No command replaces or deletes a file that it was not asked to."""

import pytest
from support import NO_CUTS, QUIET

import branchwise
from branchwise import InputError
from branchwise.policy import session
from branchwise.storage.filesystem import write_atomically
from branchwise.storage.workspace import open_workspace

USER_FILES = ("notes.txt", "plots/a.png", "episode-0000000.backup.safetensors")


def add_user_files(directory):
    for name in USER_FILES:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(name)


def assert_user_files(directory):
    assert [(directory / name).read_text() for name in USER_FILES] == list(USER_FILES)


def test_output_created_during_a_solve_and_the_result_are_both_preserved(
    models, tmp_path, monkeypatch
):
    path, optimize = tmp_path / "plan.sol", session.optimize_model

    def optimize_while_another_run_finishes(*arguments):
        optimize(*arguments)
        write_atomically(path, "another plan")

    monkeypatch.setattr(session, "optimize_model", optimize_while_another_run_finishes)
    with pytest.raises(InputError, match="created by another process") as error:
        branchwise.solve(models / "k0.lp", solution=path)
    (other_path,) = set(tmp_path.iterdir()) - {path}
    assert path.read_text() == "another plan"
    assert "x0" in other_path.read_text()
    assert other_path.name in str(error.value)


def test_two_options_cannot_share_a_path(models, tmp_path):
    path, alias = tmp_path / "result", tmp_path / "." / "result"
    with pytest.raises(InputError, match="another output"):
        branchwise.evaluate(models, csv=path, report=alias, overwrite=True)
    with pytest.raises(InputError, match="another output"):
        branchwise.learn(models, path, report=alias)
    with pytest.raises(InputError, match="an input"):
        branchwise.solve(models / "k0.lp", solution=models / "k0.lp", overwrite=True)


def test_a_resumed_run_does_not_replace_a_report(models, tmp_path):
    (tmp_path / "p.work").mkdir()
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(InputError, match=r"mine\.html: exists"):
        branchwise.learn(models, tmp_path / "p", report=tmp_path / "mine.html")


def test_generate_does_not_replace_a_solution_file(tmp_path):
    options = {"count": 1, "units": 4, "progress": False}
    (path,) = branchwise.generate("unit-commitment", tmp_path, **options).files
    branchwise.generate("unit-commitment", tmp_path, **options)
    path.with_suffix(".sol").write_text("mine")
    with pytest.raises(InputError, match=r"\.sol: exists"):
        branchwise.generate("unit-commitment", tmp_path, **options)
    assert path.with_suffix(".sol").read_text() == "mine"


def test_overwriting_a_data_set_preserves_user_files(models, tmp_path):
    options = {"samples": 20, "settings": NO_CUTS, **QUIET}
    first = branchwise.collect(models, tmp_path, seed=0, **options)
    seeds = {episode.description["seed"] for episode in first.solves}
    add_user_files(tmp_path)
    second = branchwise.collect(models, tmp_path, seed=1, overwrite=True, **options)
    assert seeds.isdisjoint(episode.description["seed"] for episode in second.solves)
    assert_user_files(tmp_path)


def test_finished_workspace_preserves_user_files_and_is_reusable(tmp_path):
    for seed in 0, 1:
        with open_workspace(tmp_path, {"seed": seed}, r"steps(/\d+)?"):
            (tmp_path / "steps").mkdir()
            (tmp_path / "steps" / "1").touch()
            add_user_files(tmp_path)
        assert not (tmp_path / "steps").exists()
        assert_user_files(tmp_path)
