import errno
import os

import pytest

from branchwise import BranchwiseError
from branchwise.storage.filesystem import write_atomically


def test_full_disk_preserves_the_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_atomically(tmp_path / "p", "old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(BranchwiseError, match="p: can't be written: No space"):
        write_atomically(tmp_path / "p", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
