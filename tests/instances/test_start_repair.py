import pyscipopt
import pytest
from lot_sizing import build_day

import branchwise
from branchwise import InputError

# Only the warm start can give a solution.
START_ONLY = {"limits/nodes": 0, "heuristics/trivial/freq": -1, "presolving/maxrounds": 0}
MODEL = """Maximize
 obj: 5 a + 4 b + 3 c + 2 n + x + 100
Subject To
 weight: 2 a + 3 b + c + n <= 8
 pick: a + b >= 1
 link: x - 4 a <= 0
Bounds
 n <= 9
Binaries
 a b c
Generals
 n
End
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.lp").write_text(MODEL)
    return tmp_path / "m.lp"


@pytest.mark.parametrize(
    ("start", "status", "objective", "text"),
    [
        ({"a": 1, "gone": 1}, "feasible", 105, "unknown names ignored: 1"),
        ({"b": 0, "c": 1, "n": 2}, "completed", 116, "variables without a value: 2"),
        ({"a": 1, "b": 0, "c": 0, "n": 1, "x": 7}, "repaired", 111, "keeping its 4 integer"),
        ({"a": 1, "b": 0, "c": 0, "n": 7, "x": 4}, "repaired", 121, "changing 1 of its 4"),
        ({"a": 1.2, "b": -1, "c": 0, "n": 1.1, "x": None}, "repaired", 111, "changing 3 of"),
        ({"x": 2}, "completed", 120, "without a value: 4"),
    ],
)
def test_a_start_is_used_completed_or_repaired(path, start, status, objective, text):
    result = branchwise.solve(path, start=start, params=START_ONLY)
    assert (result.start_status, result.objective) == (status, pytest.approx(objective))
    assert text in result.start_summary
    assert f"objective {objective}" in result.start_summary
    assert branchwise.solve(path, start=start).objective == pytest.approx(122)


def test_yesterdays_plan_starts_today_as_a_sidecar(tmp_path, capfd):
    path = branchwise.save_model(build_day(1), tmp_path, "today")
    expected = branchwise.solve(path).objective
    branchwise.solve(build_day(0), solution=tmp_path / "today.sol")
    first = branchwise.solve(path, params=START_ONLY, log=True)
    assert first.start_status == "repaired"
    assert "unknown names ignored: 9; variables without a value: 9" in first.start_summary
    assert f"branchwise: warm start: {first.start_summary}\n" in capfd.readouterr().out
    assert expected - 1e-6 <= first.objective <= 1.3 * expected
    assert branchwise.solve(path).objective == pytest.approx(expected)


def test_a_start_that_only_the_big_m_check_rejects_is_repaired():
    model = pyscipopt.Model()
    x, y = model.addVar("x", lb=3, obj=1), model.addVar("y", "B", obj=10)
    model.addCons(x <= 5e6 * y)
    result = branchwise.solve(model, start={"x": 3, "y": 9e-7}, params=START_ONLY)
    assert (result.start_status, result.objective) == ("repaired", pytest.approx(13))


def test_a_start_is_repaired_where_the_lp_relaxation_frees_too_few_integers():
    model = pyscipopt.Model()
    a, b, c = (model.addVar(name, "B", obj=1) for name in "abc")
    model.addCons(3 * a + 2 * b + 2 * c == 4)
    result = branchwise.solve(model, start=dict.fromkeys("abc", 0), params=START_ONLY)
    assert (result.start_status, result.values) == ("repaired", {"a": 0, "b": 1, "c": 1})


def test_the_line_says_why_a_start_is_not_used(path):
    def describe(start, **params):
        result = branchwise.solve(path, start=start, params=params)
        assert result.start_status == "unused"
        return result.start_summary

    assert "has no values" in describe({})
    assert "switches off its repair" in describe({"n": 9}, **{"heuristics/completesol/freq": -1})
    path.write_text(MODEL.replace(">= 1", ">= 3"))
    assert "no solution was found near it" in describe({"a": 1})


@pytest.mark.parametrize("start", [{"a": "one"}, {0: 1}, {"other": 1}])
def test_a_malformed_start_is_an_error(path, start):
    with pytest.raises(InputError, match=r"^start: "):
        branchwise.solve(path, start=start)
