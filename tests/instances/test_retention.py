import pytest
from support import build_knapsack

import branchwise
from branchwise.instances.retention import save_with_retention
from branchwise.instances.writer import InstanceText


def list_contents(directory):
    return [path.read_text() for path in sorted(directory.iterdir())]


def test_only_the_newest_models_are_kept_with_their_starts(tmp_path):
    for index in range(5):
        save_with_retention(InstanceText(f"model {index}", f"start {index}"), tmp_path, 2)
    assert list_contents(tmp_path) == ["model 3", "start 3", "model 4", "start 4"]


@pytest.mark.parametrize("suffix", [".mps", ".sol"])
def test_files_that_the_user_wrote_or_edited_are_never_deleted(tmp_path, suffix):
    save_with_retention(InstanceText("first", ""), tmp_path, 1)
    next(tmp_path.iterdir()).with_suffix(suffix).write_text("edited")
    branchwise.save_model(build_knapsack(), tmp_path)
    (tmp_path / f"{'1' * 19}-{'a' * 20}.mps").write_text("a name like ours")
    expected = list_contents(tmp_path)
    for text in "second", "third":
        save_with_retention(InstanceText(text, ""), tmp_path, 1)
    assert list_contents(tmp_path) == [*expected, "third"]
