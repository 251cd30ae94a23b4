import pytest

from branchwise import InputError
from branchwise.storage.workspace import open_workspace

INPUTS = {"seed": 0, "settings": {"limits/gap": 0.1, "limits/time": 5}}


@pytest.fixture
def directory(tmp_path):
    """A workspace whose run was interrupted after one step."""
    with pytest.raises(KeyboardInterrupt), open_workspace(tmp_path, INPUTS, "step"):
        (tmp_path / "step").touch()
        (tmp_path / "notes.txt").touch()
        raise KeyboardInterrupt
    return tmp_path


@pytest.mark.parametrize("overwrite", [False, True])
def test_equal_inputs_resume(directory, overwrite):
    with open_workspace(directory, INPUTS, "step", overwrite):
        assert (directory / "step").exists()


def test_rejected_resume_names_the_requested_and_stored_values(directory):
    requested = {"seed": 1, "settings": {"limits/gap": 0.2, "limits/time": 5}}
    with pytest.raises(InputError) as error, open_workspace(directory, requested, "step"):
        pass
    assert (
        ": seed=1 differs from the stored seed=0; "
        "settings.limits/gap=0.2 differs from the stored settings.limits/gap=0.1. "
    ) in str(error.value)
    assert (directory / "step").exists()


def test_overwrite_deletes_only_the_checkpoint(directory):
    with open_workspace(directory, {"seed": 1}, "step", overwrite=True):
        assert not (directory / "step").exists()
    assert (directory / "notes.txt").exists()


def test_locked_workspace_is_rejected(directory):
    with (
        open_workspace(directory, INPUTS, "step"),
        pytest.raises(InputError, match="locked by another run"),
        open_workspace(directory, INPUTS, "step"),
    ):
        pass
