import datetime
import html
import re
import shlex

import typer.main

from branchwise import Policy
from branchwise.cli.app import app
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.verdict import FASTER, Verdict
from branchwise.pipeline.learn_result import LearnResult
from branchwise.pipeline.setup_description import describe_setup
from branchwise.tuning.hyperparameters import HYPERPARAMETERS


def test_the_report_states_the_conditions_and_a_quoted_deploy_line(tmp_path):
    path, report = tmp_path / "<b>it's $(mine).policy", tmp_path / "report.html"
    settings = {"separating/maxrounds": 0, "separating/maxroundsroot": 0, "conflict/enable": False}
    job = {"limits/gap": 0.007, "limits/time": 90.0, "lp/pricing": "s"}
    LearnResult(
        Policy(settings), Verdict(FASTER, "it is"), path, report, 100, Evaluation(["policy"], []),
        origin={"job": job, "budget": 120},
    ).write_outputs({}, False)  # fmt: skip
    text = report.read_text()
    details = dict(re.findall("<dt>(.*)</dt><dd>(.*)</dd>", text))
    assert (details["gap"], details["time limit"]) == ("0.7%", "1m30s")
    assert details["budget"].startswith("2m")
    assert (datetime.date.today() - datetime.date.fromisoformat(details["date"])).days <= 1
    assert details["settings"] == "no cuts; no conflict analysis"
    assert "<b>" not in text
    command = shlex.split(html.unescape(re.findall("<code>(.*)</code>", text)[0]))
    options = typer.main.get_command(app).commands["solve"].make_context("", command[2:]).params
    actual = options["policy"], options["gap"], options["time_limit"], list(options["params"])
    assert actual == (str(path), "0.7%", "90s", ["lp/pricing=s"])


def test_each_choice_of_the_race_is_one_phrase_without_parameter_names():
    for hyperparameter in HYPERPARAMETERS.values():
        for choice in hyperparameter.choices.values():
            text = describe_setup(Policy(choice.parameters)).get("settings", "")
            assert not set(text) & set(";/"), text
