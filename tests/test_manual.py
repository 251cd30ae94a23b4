"""Runs the manual's examples, made small. Those that take hours or a cluster are only parsed."""

import re
import shlex
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pulp
import pytest
import typer.main
from custom_module import Messages
from support import build_knapsack, create_random_policy, run_cli

import branchwise
from branchwise.cli.app import app
from branchwise.instances.fingerprint import compute_fingerprint

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCALE_DOWN_PATTERNS = {
    r"(budget[ =]\"?)\d+m": r"\g<1>10s",
    r"(count[ =])\d+": r"\g<1>4",
    r"(samples[ =])\d+": r"\g<1>40",
    r"--seeds \d+": "--seeds 1",
    r"generate auction": "generate setcover --param rows=110 --param columns=110 --param max_cost=1 --param density=0.08",
    r"(branchwise train .*)": r"\1 --epochs 1 --option batches=2 --validate none",
    r"(branchwise\.train\(.*)\)": r"\1, epochs=1, batches=2, validate=False)",
    r"(branchwise demo)\b": r"\1 --budget 10s",
    r"(reproduce \w+)": r"\1 --scale smoke",
}


def find_code_blocks(page, language):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for block_language, text in blocks if block_language == language]


def parse_commands(texts):
    lines = (line for text in texts for line in text.splitlines())
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("branchwise ")
    ]


def scale_down(text):
    for pattern, replacement in SCALE_DOWN_PATTERNS.items():
        text = re.sub(pattern, replacement, text)
    return text


def build_pulp_problem():
    problem = pulp.LpProblem("week")
    problem += problem.add_variable("x", 0, 3, cat="Integer")
    return problem


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_resolves(page):
    verbs = typer.main.get_command(app).commands
    for verb, *arguments in parse_commands(find_code_blocks(page, "")):
        verbs[verb].make_context(verb, arguments)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "name", ["README.md", "docs/learning.md", "docs/tools.md", "docs/research.md"]
)
def test_the_examples_run(name, models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for directory in "models", "later":
        shutil.copytree(models, directory)
    build_knapsack(20).writeProblem("tomorrow.mps", verbose=False)
    for arguments in parse_commands(map(scale_down, find_code_blocks(ROOT / name, ""))):
        process = run_cli(*arguments)
        assert process.returncode == 0, process.stderr
        assert "not applied" not in process.stderr

    names = {
        "branchwise": branchwise,
        "model": build_knapsack(21),
        "scip_model": build_knapsack(22),
        "problem": build_pulp_problem(),
        "policy": replace(create_random_policy(), family=[compute_fingerprint(build_knapsack())]),
        "build_week": build_knapsack,
        "MyModule": partial(Messages, False),
    }
    for text in find_code_blocks(ROOT / name, "python"):
        exec(scale_down(text), names)
