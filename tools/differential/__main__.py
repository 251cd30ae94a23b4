"""Test policies against plain SCIP and HiGHS: python -m tools.differential FIRST_SEED COUNT

No solver is trusted: the reference is the best solution from any of them that is feasible with its
integers rounded. When a policy's run is refuted, the case is solved again by plain SCIP under
several seeds and with the policy's SCIP settings alone. That gives one of three causes:

  PRODUCT   only runs with the search, a network or lazy links are wrong (exit code 1)
  SETTINGS  the policy's SCIP settings alone are wrong, and plain SCIP is not (exit code 1)
  SCIP      plain SCIP is wrong on this problem too (reported, exit code 0)
"""

import argparse
import sys
from collections import Counter, defaultdict

from tools.differential.families import DEFAULT_FAMILIES, FAMILIES
from tools.differential.runner import MODES
from tools.differential.seeds import check_seed

_COLUMNS = (
    "models", "runs", "searched", "nodes", "lazy", "network", "restarted", "stopped",
    "delegated", "helped", "plain_wrong", "SCIP", "SETTINGS", "PRODUCT",
)  # fmt: skip


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=DEFAULT_FAMILIES)
    parser.add_argument("--mode", nargs="+", choices=sorted(set(MODES)), default=MODES)
    parser.add_argument("--threads", type=int, default=1, help="may exceed the cores")
    options = parser.parse_args()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(options.first_seed, options.first_seed + options.count):
        report = check_seed(seed, options.family, options.mode, options.threads)
        for message in report.messages:
            print(message, flush=True)
        for key in f"family {report.family}", f"mode {report.mode}", "total":
            totals[key].update(report.counts)
    print(" " * 22, *(f"{column:>8}" for column in _COLUMNS))
    for key, counts in sorted(totals.items()):
        print(f"{key:22}", *(f"{counts[column]:{max(8, len(column))}}" for column in _COLUMNS))
    return int(totals["total"]["PRODUCT"] + totals["total"]["SETTINGS"] > 0)


if __name__ == "__main__":
    sys.exit(main())
