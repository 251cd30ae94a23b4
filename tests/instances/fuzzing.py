"""Mutation fuzzing of the readers, under caps on time and memory.

    fuzzing.py DIRECTORY FIRST_SEED COUNT

Each mutant must be read or refused with its line. If it is canonical, the strict parser must give
the model that SCIP's reader gives. After a failure or a crash, the mutant is left in DIRECTORY.
"""

import faulthandler
import json
import random
import re
import resource
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
from descriptions import describe_canonical, describe_model, get_format, get_reusable_model

from branchwise.errors import InputError
from branchwise.instances.strict.parsing import parse_file

TIMEOUT_SECONDS = 20
MEMORY_BYTES = 1 << 30
TOKENS = [
    *b"+ - * ^ ^2 / /2 [ ] ( ) : :: ; , < <= >= = == -> \\ $ . e E d x y c1 obj 'MARKER'".split(),
    *b"0 1 -1 2 0.5 -3 1e30 -1e30 1e20 9e19 1e400 1e-12 inf -inf nan 1_0 0x10 1e 1D2".split(),
    *b"free End st max Bounds Generals Binaries Semis SOS S1 S2 IF 'INTORG' 'INTEND'".split(),
    *b"N L G E UP LO FX FR MI PL BV LI UI SC SI RHS RANGES BOUNDS ROWS COLUMNS ENDATA".split(),
    *(b"\n", b" ", b"\t", b"\r", b" " * 9, b"\xff", b"\xc2\xa0", b"\x01", b"v" * 300, b"[" * 99),
]


def load_samples():
    fixtures = Path(__file__).parents[1] / "fixtures"
    paths = sorted(path for path in fixtures.glob("*/*") if path.suffix in (".lp", ".mps"))
    # The files that use every feature of a grammar are worth more than those with one fault.
    paths += [path for path in paths if path.parent.name == "grammar"] * 20
    return [(path.suffix, path.read_bytes()) for path in paths if path.stat().st_size]


def mutate(text, rng):
    pattern = rng.choice([rb"\s+|\S+", rb"\s+|\S+", rb".*\n|.+", rb"(?s)."])
    pieces = re.findall(pattern, text) or [b""]
    index, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
    # A token of the same class is the likeliest to keep the file valid.
    shape = pieces[index][:1].isalpha(), pieces[index][:1].isspace(), pieces[index].isupper()
    similar = [
        p for p in pieces + TOKENS if (p[:1].isalpha(), p[:1].isspace(), p.isupper()) == shape
    ]
    match rng.randrange(7):
        case 0:
            del pieces[index]
        case 1:
            pieces.insert(index, pieces[other])
        case 2:
            pieces[index], pieces[other] = pieces[other], pieces[index]
        case 3:
            pieces.insert(index, rng.choice(TOKENS))
        case 4:
            pieces.insert(index, pieces[max(0, index - rng.randrange(3))])
        case _:
            pieces[index] = rng.choice(similar)
    return b"".join(pieces)


def flatten(value):
    is_nested = isinstance(value, list | tuple)
    return [item for part in value for item in flatten(part)] if is_nested else [value]


def check_file(path):
    """Return the route that the file took."""
    canonical = describe_canonical(path)
    model = get_reusable_model()
    try:
        parse_file(model, path, get_format(path))
    except InputError as error:
        assert re.match(rf"{re.escape(str(path))}: (line \d+|.*it is empty)", str(error)), error
        assert canonical is None, error
        return "refused"
    if canonical is not None:
        # SCIP ignores a change of less than its epsilon.
        assert flatten(describe_model(model)) == pytest.approx(flatten(canonical), abs=1e-9)
    # SCIP finds invalid data only when it transforms and presolves.
    model.setParam("limits/time", 1)
    model.presolve()
    model.freeProb()
    return "strict" if canonical is None else "canonical"


def main(directory, first_seed, count):
    limit = psutil.Process().memory_info().vms + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    samples, outcomes = load_samples(), Counter()
    for seed in range(first_seed, first_seed + count):
        rng = random.Random(seed)
        extension, text = rng.choice(samples)
        for _ in range(rng.choice([1, 1, 2, 3, 8])):
            text = mutate(text, rng)
        path = directory / f"{seed}{extension}"
        path.write_bytes(text)
        faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True)
        outcomes[check_file(path)] += 1
        path.unlink()
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
