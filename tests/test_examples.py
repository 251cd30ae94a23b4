import importlib.util
import re
import subprocess
import sys
from pathlib import Path

from support import run_cli

ROOT = Path(__file__).parents[1]


def run_example(name, *arguments, cwd=None):
    command = [sys.executable, "-W", "error:the policy", ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, cwd=cwd).stdout


def test_all_tools_reach_the_same_optimum_with_the_policy_applied():
    tools = ["pyscipopt", "pulp", "pyomo", *["cvxpy"] * bool(importlib.util.find_spec("cvxpy"))]
    (output,) = {run_example(f"with_{tool}.py") for tool in tools}
    assert re.fullmatch(r"optimal \d+\n", output)


def test_lot_sizing_example_learns_and_solves(tmp_path):
    assert re.search(r"\noptimal \d+\n$", run_example("lot_sizing.py", "12s", cwd=tmp_path))


def test_quick_demo_evaluates_and_writes_no_files(tmp_path):
    process = run_cli("demo", "--quick", cwd=tmp_path, check=True)
    assert re.search(r"\nauction .* 6/6 .*%", process.stdout)
    assert not list(tmp_path.iterdir())
