"""A saved model is the same model, or saving fails."""

import os
import random

import pyscipopt
import pytest
from instances.descriptions import describe_canonical
from instances.random_models import build_pyscipopt, generate_model
from support import NotBoth, build_knapsack

import branchwise
from branchwise import InputError
from branchwise.instances.reader import open_model

MODEL_COUNT = 5 * int(os.environ.get("BRANCHWISE_TEST_MODELS", "12"))


def create_model(variable_count=2):
    model = pyscipopt.Model()
    model.hideOutput()
    x = [model.addVar(f"x{j}", "I", ub=10) for j in range(variable_count)]
    model.setObjective(pyscipopt.quicksum(x), "maximize")
    return model, x


def add_random_constraints(model, x, rng):
    """Add constraints of each supported type. They may make the model infeasible."""
    flags = [model.addVar(f"flag {j}", "B", obj=rng.randint(-3, 3)) for j in range(3)]
    flags.append(model.addVar("fixed", "B", lb=1))
    for _ in range(rng.randint(1, 3)):
        first, second = rng.sample(x, 2)
        row = first + rng.choice([1, -2.5]) * second
        match rng.randrange(8):
            case 0:
                model.addConsIndicator(row <= 2, rng.choice(flags), activeone=rng.random() < 0.5)
            case 1:
                constraint = model.addConsIndicator(row >= 1, rng.choice(flags))
                if rng.random() < 0.5:
                    model.addCons(model.getSlackVarIndicator(constraint) <= 2)
            case 2:
                model.addConsSOS1([first, rng.choice(flags)])
            case 3:
                model.addConsSOS2([first, flags[0], second], rng.sample(range(9), 3))
            case 4:
                model.addCons((first - 1) * (flags[1] + 2) + flags[2] ** 2 <= 9)
            case 5:
                rng.choice([model.addConsAnd, model.addConsOr])(flags[:2], flags[2])
            case 6:
                model.addConsKnapsack(flags[:3], [2, 3, 4], 5)
            case 7:
                model.addCons(row <= 3, initial=False, name="twice")


@pytest.mark.parametrize("seed", range(MODEL_COUNT))
def test_a_random_model_keeps_its_optimum(tmp_path, seed):
    model, x = build_pyscipopt(generate_model(seed))
    add_random_constraints(model, x, random.Random(seed))
    saved = branchwise.solve(branchwise.save_model(model, tmp_path))
    # SCIP's presolving can lose the optimum of a model with both `and` and SOS2 constraints.
    model.setPresolve(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.optimize()
    assert saved.status == model.getStatus()
    if saved.status == "optimal":
        assert saved.objective == pytest.approx(model.getObjVal(), abs=1e-4)
        assert saved.values.keys() >= {variable.name for variable in x}


def test_a_linear_model_keeps_every_number_and_name(tmp_path):
    model = pyscipopt.Model()
    x = model.addVar("x(1, 'a b') 5%", "I", lb=None, ub=-2, obj=1 / 3)
    y = model.addVar("$y", lb=0.1, obj=1e-7)
    model.addCons(pyscipopt.ExprCons(2 / 3 * x + y, 0.1, 1e6 + 0.3), name="row one")
    model.addObjoffset(1 / 7)
    path = branchwise.save_model(model, tmp_path)
    assert describe_canonical(path) is not None
    with open_model(path) as saved:
        columns = {
            v.name: (v.vtype(), v.getLbOriginal(), v.getUbOriginal(), v.getObj())
            for v in saved.getVars()
        }
        assert columns == {
            x.name: ("INTEGER", -1e20, -2, 1 / 3),
            "$y": ("CONTINUOUS", 0.1, 1e20, 1e-7),
        }
        (row,) = saved.getConss()
        assert (row.name, saved.getLhs(row), saved.getRhs(row)) == ("row one", 0.1, 1e6 + 0.3)
        assert saved.getValsLinear(row) == {x.name: 2 / 3, "$y": 1}
        assert saved.getObjoffset() == 1 / 7


def test_repeated_names_stay_distinct(tmp_path):
    model, _ = create_model(0)
    for upper, name in enumerate(["x", "x", "x#2"], 1):
        model.addVar(name, ub=upper, obj=1)
    assert branchwise.solve(branchwise.save_model(model, tmp_path)).values == {
        "x": 1,
        "x#3": 2,
        "x#2": 3,
    }


def test_a_model_read_from_a_file_can_be_saved_after_solving(tmp_path):
    (tmp_path / "m.lp").write_text(
        "min\n s + t\nst\n s + t >= 1\nbounds\n 2 <= s <= 7\n 3 <= t\nsemis\n s t\nend"
    )
    with open_model(tmp_path / "m.lp") as model:
        model.optimize()
        path = branchwise.save_model(model, tmp_path, "copy")
    assert branchwise.solve(path).objective == pytest.approx(2)
    assert not path.with_suffix(".sol").exists()


@pytest.mark.parametrize(
    ("add_part", "description"),
    [
        (lambda model, x: model.addConsCardinality(x, 1, name="few"), "cardinality, named 'few'"),
        (lambda model, x: model.addCons(pyscipopt.exp(x[0]) <= 9), "not quadratic"),
        (lambda model, x: model.addCons(x[0] ** 2 * x[1] <= 9), "not quadratic"),
        (lambda model, x: model.addConsDisjunction([x[0] <= 1, x[1] <= 1]), "disjunction"),
        (
            lambda model, x: model.includeConshdlr(NotBoth(x), "pair", "", needscons=False),
            "handler 'pair'",
        ),
    ],
)
def test_unsupported_constraint_is_rejected_by_name(tmp_path, add_part, description):
    model, x = create_model()
    add_part(model, x)
    with pytest.raises(InputError, match=f"can't be saved.*{description}"):
        branchwise.save_model(model, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_model_with_an_attached_policy_can_be_saved(tmp_path):
    model = build_knapsack()
    branchwise.Policy({}, None).attach(model, force=True)
    saved = branchwise.solve(branchwise.save_model(model, tmp_path))
    model.optimize()
    assert saved.objective == pytest.approx(model.getObjVal())


def test_an_existing_model_is_replaced_only_with_overwrite(tmp_path):
    old, x = create_model(2)
    path = branchwise.save_model(old, tmp_path, "day", start=[(x[0], 3)])
    assert path.with_suffix(".sol").read_text() == "x0 3.0\n"
    new, _ = create_model(3)
    with pytest.raises(InputError, match=r"day\.mps: exists"):
        branchwise.save_model(new, tmp_path, "day")
    assert branchwise.solve(path).objective == 20
    branchwise.save_model(new, tmp_path, "day", overwrite=True)
    assert branchwise.solve(path).objective == 30
    assert list(tmp_path.iterdir()) == [path]


def test_a_stale_solution_does_not_become_the_start_of_a_new_model(tmp_path):
    (tmp_path / "day.sol").write_text("x0 3\n")
    with pytest.raises(InputError, match=r"day\.sol: exists"):
        branchwise.save_model(create_model()[0], tmp_path, "day")
    assert [path.name for path in tmp_path.iterdir()] == ["day.sol"]
