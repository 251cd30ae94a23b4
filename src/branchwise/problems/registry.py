"""The instance generators by name, and `generate`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from branchwise.errors import require
from branchwise.problems.auction import generate_auction
from branchwise.problems.facility import generate_facility
from branchwise.problems.indset import generate_indset
from branchwise.problems.item_placement import generate_item_placement
from branchwise.problems.load_balancing import generate_load_balancing
from branchwise.problems.lp_builder import LpBuilder
from branchwise.problems.setcover import generate_setcover
from branchwise.problems.unit_commitment import generate_unit_commitment
from branchwise.progress import Progress
from branchwise.storage.filesystem import PathLike, check_outputs, write_atomically
from branchwise.validation import validate_options

SIZES = ("easy", "medium", "hard")

# A generator's defaults are its easy size, and each entry scales parameters for medium and hard.
FAMILIES: dict[str, tuple[Callable[..., LpBuilder], dict[str, tuple[int, int]]]] = {
    "setcover": (generate_setcover, {"rows": (1000, 2000)}),
    "auction": (generate_auction, {"items": (200, 300), "bids": (1000, 1500)}),
    "facility": (generate_facility, {"customers": (200, 400)}),
    "indset": (generate_indset, {"nodes": (1000, 1500)}),
    "item-placement": (generate_item_placement, {}),
    "load-balancing": (generate_load_balancing, {}),
    "unit-commitment": (generate_unit_commitment, {"units": (80, 160)}),
}


@dataclass(frozen=True)
class GenerateResult:
    directory: Path
    files: list[Path]

    def __fspath__(self) -> str:
        return str(self.directory)

    def as_json(self) -> dict:
        return {"folder": str(self.directory), "files": list(map(str, self.files))}

    def summary(self) -> str:
        return f"wrote {len(self.files)} models to {self.directory}"


def generate(
    family: str,
    output: PathLike,
    *,
    size: str = "easy",
    count: int = 100,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
    **parameters: float | str,
) -> GenerateResult:
    """Write `count` LP files. Instance i depends only on `seed`, i and `parameters`."""
    require(family in FAMILIES, f"unknown family {family!r}; choose from {', '.join(FAMILIES)}")
    require(size in SIZES, f"unknown size {size!r}; choose from {', '.join(SIZES)}")
    require(count >= 1 and seed >= 0, f"{count=} must be at least 1, and {seed=} at least 0")
    generator, size_parameters = FAMILIES[family]
    require(size_parameters or size == "easy", f"{family} has no {size=}; set its parameters")
    arguments: dict = {
        name: values[SIZES.index(size) - 1]
        for name, values in size_parameters.items()
        if size != "easy"
    }
    arguments |= validate_options(family, generator, parameters)
    directory = Path(output)
    files = [directory / f"{family}-{size}-{seed}-{index:04}.lp" for index in range(count)]
    with Progress(progress) as reporter:
        for index, path in enumerate(files):
            builder = generator(np.random.default_rng([seed, index]), **arguments)
            contents = {path: builder.format_lp()}
            if builder.warm_start:
                lines = (f"{name} {value:g}\n" for name, value in builder.warm_start.items())
                contents = {path.with_suffix(".sol"): "".join(lines)} | contents
            _write_changed_files(contents, overwrite)
            reporter.update_count(index + 1, count, "models")
    return GenerateResult(directory, files)


def _write_changed_files(contents: dict[Path, str], overwrite: bool) -> None:
    changed = {
        path: text
        for path, text in contents.items()
        if not (path.is_file() and path.read_bytes() == text.encode())
    }
    check_outputs(changed, overwrite)
    for path, text in changed.items():
        write_atomically(path, text, overwrite)
