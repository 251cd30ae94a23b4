import gzip
import shutil

from support import INPUTS

from branchwise.instances.discovery import compute_cache_key, find_instances, validate_instances
from branchwise.progress import Progress
from branchwise.workers.pool import open_pool


def test_discovery_sorts_naturally_and_skips_hidden_invalid_and_duplicate_files(models, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / ".hidden").mkdir()
    for source, name in (
        ("k0", "day10.lp"),
        ("k1", "day9.lp"),
        ("k2", "old/a.LP"),
        ("k3", ".hidden/b.lp"),
    ):
        shutil.copy(models / f"{source}.lp", tmp_path / name)
    (tmp_path / "twin.lp.gz").write_bytes(gzip.compress((models / "k0.lp").read_bytes()))
    (tmp_path / "notes.txt").write_text("not a model")
    shutil.copy(INPUTS / "cut_short.lp", tmp_path)
    with open_pool(1) as pool:
        instances, skipped = validate_instances(find_instances(tmp_path), pool, Progress(False))
    assert [model.name for model in instances] == ["day9.lp", "day10.lp", "old/a.LP"]
    assert "cut_short.lp: line 4: the file is incomplete" in skipped[0]
    assert "twin.lp.gz: is a duplicate of day10.lp" in skipped[1]


def test_cache_key_covers_the_file_and_its_warm_start_but_not_the_directory(models, tmp_path):
    def compute_key(directory, starts="auto"):
        return compute_cache_key(find_instances(directory, starts))

    copy = shutil.copytree(models, tmp_path / "copy")
    assert compute_key(copy) == compute_key(models)
    (copy / "k0.sol").write_text("x0 1\n")
    assert compute_key(copy) != compute_key(models) == compute_key(copy, "none")
    shutil.copy(copy / "k1.lp", copy / "k2.lp")
    assert compute_key(copy, "none") != compute_key(models)
