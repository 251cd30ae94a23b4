"""CPU time and memory of `open_model`, as ratios to SCIP's own reader on the same file.

    python benchmarks/reading.py [MEGABYTES ...]

Each reader runs in fresh processes, and the two alternate. A read includes creating the model. The
"read" columns compare the fastest read, and the growth of the peak resident set over the first.
The "process" columns compare whole processes up to the end of their first read, so they include
start-up: Python, the imports, and compiling the grammar.
"""

import codecs
import gzip
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyscipopt

_MEASURE = """
import json, sys, time
from pathlib import Path
import pyscipopt

def get_peak_megabytes():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

reader, path, repeat_count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
if reader == "branchwise":
    from branchwise.instances.reader import open_model
else:
    from contextlib import contextmanager

    @contextmanager
    def open_model(path):
        model = pyscipopt.Model()
        model.hideOutput()
        model.readProblem(str(path))
        yield model
        model.free()

seconds, baseline = [], get_peak_megabytes()
for index in range(repeat_count):
    start = time.process_time()
    with open_model(path):
        seconds.append(time.process_time() - start)
        if index == 0:
            process_seconds, peak = time.process_time(), get_peak_megabytes()
print(json.dumps([min(seconds), peak - baseline, process_seconds, peak]))
"""


def generate_set_cover(size: int) -> Iterator[str]:
    """Yield the LP text of a model with few variables and rows for its nonzeros."""
    rng, column_count = random.Random(0), 40 * size
    yield "Minimize\n obj:\n"
    yield from (f" + {rng.randint(1, 100)} x{j}\n" for j in range(column_count))
    yield "Subject To\n"
    for i in range(20 * size):
        terms = "".join(f" + x{j}" for j in rng.sample(range(column_count), 50))
        yield f" cover{i}:{terms} >= 1\n"
    yield "Binaries\n"
    yield from (f" x{j}\n" for j in range(column_count))
    yield "End\n"


def generate_lot_sizing(size: int) -> Iterator[str]:
    """Yield the LP text of a model with two or three nonzeros in each row, and many bounds."""
    rng, periods = random.Random(0), range(100 * size)
    yield "Minimize\n obj:\n"
    yield from (f" + {rng.random():.4f} stock_{t} + 90 setup_{t}\n" for t in periods)
    yield "Subject To\n"
    for t in periods:
        yield f" flow_{t}: stock_{t} + make_{t} - stock_{t + 1} = {rng.randint(1, 99)}\n"
        yield f" link_{t}: make_{t} - 500 setup_{t} <= 0\n"
    yield "Bounds\n"
    yield from (f" 1 <= stock_{t} <= 800\n" for t in periods)
    yield "Binaries\n"
    yield from (f" setup_{t}\n" for t in periods)
    yield "End\n"


def write_instance(generate: Callable[[int], Iterator[str]], path: Path, megabytes: float) -> None:
    """Write a model of about `megabytes` with SCIP's writer."""
    size = 20
    for _ in range(2):
        source = path.with_name("source.lp")
        with source.open("w") as file:
            file.writelines(generate(size))
        model = pyscipopt.Model()
        model.hideOutput()
        model.readProblem(str(source))
        model.writeProblem(str(path), verbose=False)
        model.free()
        size = max(2, round(size * megabytes * 1e6 / path.stat().st_size))


def measure_reader(reader: str, path: Path, repeat_count: int) -> list[float]:
    command = [sys.executable, "-c", _MEASURE, reader, str(path), str(repeat_count)]
    return json.loads(subprocess.check_output(command))


def print_comparison(label: str, path: Path, scip_path: Path, megabytes: float) -> None:
    process_count, repeat_count = (5, 5) if megabytes < 10 else (2, 1)
    readers = ("scip", scip_path), ("branchwise", path)
    results = [
        [measure_reader(*reader, repeat_count) for reader in readers] for _ in range(process_count)
    ]
    baseline, actual = np.min(results, axis=0)
    ratios = " | ".join(f"{ratio:.2f}" for ratio in actual / baseline)
    scip = f"{baseline[0]:.3f} s, {baseline[1]:.0f} MB"
    print(f"| {label} | {megabytes:g} | {scip} | {ratios} |", flush=True)


def compare_dialects(label: str, path: Path, megabytes: float) -> None:
    """Read the same model as other tools write it. SCIP gets the original, which it can read."""
    text, copy = path.read_bytes(), path.with_stem("dialect")
    edits = {"byte order mark": lambda: codecs.BOM_UTF8 + text}
    if path.suffix == ".lp":
        edits["brackets in every name"] = lambda: re.sub(rb"_(\d+)", rb"[\1]", text)
        edits["strict parser"] = lambda: text.replace(b"Minimize", b"Minimise")
    else:
        edits["strict parser"] = lambda: text.replace(b"\nROWS", b"\nrows")
    for name, edit in edits.items():
        copy.write_bytes(edit())
        print_comparison(f"{label}, {name}", copy, path, megabytes)


def main() -> None:
    print("| file | MB | SCIP | read time | read memory | process time | process memory |")
    print("| --- " * 7 + "|")
    for megabytes in map(float, sys.argv[1:] or (1, 100)):
        for generate in generate_set_cover, generate_lot_sizing:
            family = generate.__name__.removeprefix("generate_").replace("_", " ")
            for extension in ".lp", ".mps":
                with tempfile.TemporaryDirectory() as directory:
                    path = Path(directory, "model" + extension)
                    write_instance(generate, path, megabytes)
                    print_comparison(f"{family}, {extension}", path, path, megabytes)
                    archive = path.with_name(path.name + ".gz")
                    with path.open("rb") as source, gzip.open(archive, "wb", 6) as target:
                        shutil.copyfileobj(source, target)
                    print_comparison(f"{family}, {extension}.gz", archive, archive, megabytes)
                    if generate is generate_lot_sizing:
                        compare_dialects(f"{family}, {extension}", path, megabytes)


if __name__ == "__main__":
    main()
