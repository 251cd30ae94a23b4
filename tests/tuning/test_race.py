from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyscipopt
import pytest
from support import build_knapsack, create_random_network

from branchwise.evaluation import trials
from branchwise.evaluation.runs import Run, run_solver
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.evaluation.trials import run_capped_trial
from branchwise.instances.discovery import Instance
from branchwise.policy.allowlist import require_allowed
from branchwise.progress import Progress
from branchwise.scip.parameters import validate_parameters
from branchwise.scip.solve_options import SolveOptions
from branchwise.tuning.elimination import select_remaining
from branchwise.tuning.history import RaceHistory, TrialRecord
from branchwise.tuning.hyperparameters import HYPERPARAMETERS
from branchwise.tuning.objective import compute_log_costs
from branchwise.tuning.partners import select_partners
from branchwise.tuning.portfolio import PORTFOLIO
from branchwise.tuning.race import Race
from branchwise.tuning.root_comparison import compare_cut_choices
from branchwise.tuning.search_space import SearchSpace
from branchwise.tuning.structure import Structure, analyze_structure
from branchwise.tuning.surrogate import SurrogateModel
from branchwise.workers.pool import Failure
from tools.differential import families, structured
from tools.differential.scip_model import build_scip_model

FULL_STRUCTURE = Structure(True, True, (5,))
RUN = Run("optimal", 10, 10, 0, 1, 1, False, 0, 0, "m", 0, "default", False, 60, 1)


def test_scip_and_the_allowlist_accept_every_choice():
    for hyperparameter in HYPERPARAMETERS.values():
        for choice in hyperparameter.choices.values():
            assert choice.parameters or choice.part
            require_allowed("", validate_parameters("", choice.parameters))
    space = SearchSpace(structure=FULL_STRUCTURE)
    assert all(space.restrict(configuration) == configuration for _, configuration in PORTFOLIO)


def test_the_surrogate_overcomes_wrong_priors():
    effects = {
        ("cuts", "off"): 0.9,
        ("cuts", "few"): -0.6,
        ("nodes", "depth first"): -0.4,
        ("conflicts", "off"): 0.4,
    }
    rng, space, trials = np.random.default_rng(0), SearchSpace(), []
    for _ in range(80):
        surrogate, difficulty = SurrogateModel(space, trials), rng.normal(0, 2)
        best = surrogate.find_best()
        batch = [best, *(surrogate.propose(best, count, rng) for count in (2, 3, 5, 8))]
        trials.append(
            [
                (
                    c,
                    difficulty
                    + sum(effects.get(item, 0) for item in c.items())
                    + rng.normal(0, 0.25),
                )
                for c in batch
            ]
        )
    best = SurrogateModel(space, trials).find_best()
    assert (best["cuts"], best["nodes"]) == ("few", "depth first")
    assert best.get("conflicts") != "off"


@pytest.mark.parametrize(("noise_std", "expected"), [(0.05, 0.25), (0.8, 0.8)])
def test_the_surrogate_estimates_the_noise(noise_std, expected):
    rng, prior = np.random.default_rng(0), SurrogateModel(SearchSpace(), [])
    batches = [[prior.propose(prior.find_best(), 3, rng) for _ in range(4)] for _ in range(40)]
    trials = [
        [(c, index + prior.predict(c) + rng.normal(0, noise_std)) for c in batch]
        for index, batch in enumerate(batches)
    ]
    assert SurrogateModel(SearchSpace(), trials).noise_std == pytest.approx(expected, rel=0.2)


def test_row_classes_and_time_fractions_shift_the_priors():
    def predict(configuration, **fields):
        return SurrogateModel(SearchSpace(**fields), []).predict(configuration)

    links, no_pump = {"lazy": "links"}, {"feasibility pump": "off"}
    assert (
        predict(links, family=[{"row link unit pair binary+continuous": 0.98}]) < 0 < predict(links)
    )
    assert predict(no_pump, time_fractions={"heuristics/feaspump": 0.3}) < 0 < predict(no_pump)


@pytest.mark.parametrize(("finished_fraction", "expected"), [(1, "off"), (0, "root")])
def test_unfinished_runs_must_show_a_clear_gain_from_fewer_cuts(finished_fraction, expected):
    trials = [[({"cuts": "root"}, 0.0), ({"cuts": "off"}, -0.15)]] * 10
    surrogate = SurrogateModel(SearchSpace(finished_fraction=finished_fraction), trials)
    assert surrogate.rank_measured()[0] == {"cuts": expected}


def test_choices_whose_risk_easy_instances_hide_do_not_win():
    space = SearchSpace(structure=FULL_STRUCTURE)
    trials = [[({"inference": "start"}, 0.0), ({"inference": "full"}, 0.02), ({}, 2.0)]] * 20
    assert SurrogateModel(space, trials).rank_measured()[0] == {"inference": "full"}
    assert space.restrict({"conflicts": "search", "search": "tree"}) == {"search": "tree"}
    assert space.restrict({"conflicts": "search"}) == {"conflicts": "search"}


def test_user_parameters_and_inapplicable_parts_are_not_raced():
    space = SearchSpace(
        {"lp/pricing": "q", "separating/maxroundsroot": 3, "branchwise/subtrees": 0}
    )
    for name in "pricing", "search", "inference", "structure cuts":
        assert space.list_choices(name) == ["default"]
    assert space.create_policy({"cuts": "off"}).settings == {"separating/maxrounds": 0}


def test_a_configuration_is_recovered_from_its_policy():
    space = SearchSpace(networks={"net": create_random_network("local")}, structure=FULL_STRUCTURE)
    rng, surrogate = np.random.default_rng(0), SurrogateModel(space, [])
    for _ in range(30):
        configuration = surrogate.propose({}, 25, rng)
        assert space.find_configuration(space.create_policy(configuration), "net") == configuration


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (structured.build_lot_sizing, (True, False)),
        (structured.build_time_indexed, (False, True)),
        (families.build_facility, (False, False)),
    ],
)
def test_structure_is_found_from_the_matrix(build, expected, tmp_path):
    model, _ = build_scip_model(build(np.random.default_rng(0)), False)
    model.writeProblem(str(tmp_path / "m.lp"), verbose=False)
    structure = analyze_structure(tmp_path / "m.lp", 10)
    assert (structure.has_cuts, structure.is_integral) == expected


def test_a_losing_run_is_capped(tmp_path):
    build_knapsack(items=30).writeProblem(str(tmp_path / "k.lp"), verbose=False)
    solvers = [
        SolverConfig("fast"),
        SolverConfig("slow", parameters={"lp/solvefreq": -1, "propagating/maxrounds": 0}),
    ]
    fast, slow = run_capped_trial(
        Instance(tmp_path / "k.lp", "k"), 0, solvers, SolveOptions(), 600, 6000
    )
    assert (slow.status, slow.limit) == ("timelimit", max(0.2, 2.5 * fast.seconds))


def create_run(*bounds):
    _, primal, dual = bounds[-1]
    return replace(
        RUN, status="timelimit", seconds=10, objective=primal, dual_bound=dual, bounds=list(bounds)
    )


def test_a_stronger_dual_bound_wins_at_the_same_gap():
    weak, strong = create_run([2, 110, 100]), create_run([2, 115, 105])
    weak_cost, strong_cost = compute_log_costs([weak, strong])
    assert strong_cost < weak_cost


@pytest.mark.parametrize(
    ("primal", "dual", "expected"),
    [(200, 90, 5), (112, 95, 10), (200, 100, 10), (200, 103, 20), (108, 103, 10)],
)
def test_a_runs_limit_follows_its_bounds(primal, dual, expected):
    model = SimpleNamespace(
        getStage=lambda: pyscipopt.SCIP_STAGE.SOLVING,
        getObjectiveSense=lambda: "minimize",
        getPrimalbound=lambda: primal,
        getDualbound=lambda: dual,
    )
    assert trials._create_limit([create_run([2, 110, 100])], 10, 20)(model) == expected


@pytest.mark.parametrize(("solving_limit", "expected"), [(600, "optimal"), (0, "timelimit")])
def test_a_limit_can_change_during_a_run(solving_limit, expected, tmp_path):
    build_knapsack(items=30).writeProblem(str(tmp_path / "k.lp"), verbose=False)
    arguments = Instance(tmp_path / "k.lp", "k"), 0, SolverConfig("default"), SolveOptions()

    def get_limit(model):
        return 600 if model.getStage() < pyscipopt.SCIP_STAGE.SOLVING else solving_limit

    assert run_solver(*arguments, 1e-6, True, adapt_limit=get_limit).status == expected


def test_unfinished_runs_rank_by_their_gap_over_time():
    runs = [
        create_run([1, 101, 100]),
        create_run([1, 150, 100], [8, 101, 100]),
        create_run([1, 150, 100]),
        create_run([1, None, 100]),
    ]
    costs = compute_log_costs(runs)
    assert costs == sorted(set(costs))
    assert np.argmin(compute_log_costs([*runs, replace(RUN, seconds=9.9)])) == 4


@pytest.fixture
def create_race(tmp_path, monkeypatch):
    """Returns a factory of races whose runs take `get_seconds(settings)`, and need no SCIP."""

    def create(get_seconds, get_bounds=lambda settings: (10, 10)):
        def run_solver(instance, seed, solver, options, limit, *arguments):
            settings = solver.policy.settings
            seconds, (primal, dual) = get_seconds(settings), get_bounds(settings)
            fields = (
                {"status": "timelimit", "objective": None, "dual_bound": None}
                if seconds >= limit
                else {"objective": primal, "dual_bound": dual}
            )
            return replace(
                RUN,
                model=instance.name,
                seed=seed,
                contender=solver.name,
                seconds=min(seconds, limit),
                limit=limit,
                **fields,
            )

        def call(task):
            try:
                return task.call()
            except SystemExit:
                return Failure("its worker crashed")

        for module in "evaluation.trials", "tuning.disqualification":
            monkeypatch.setattr(f"branchwise.{module}.run_solver", run_solver)
        monkeypatch.setattr(
            "branchwise.evaluation.consistency.verify_run", lambda _, run, *rest: run
        )
        monkeypatch.setattr("branchwise.tuning.race._MAX_TRIAL_COUNT", 20)
        pool = SimpleNamespace(
            size=1,
            stream=lambda tasks: ((t, call(t)) for t in tasks),
            map=lambda tasks: list(map(call, tasks)),
        )
        instances = [Instance(tmp_path, name) for name in "abcd"]
        return Race(
            instances,
            SolveOptions(),
            pool,
            RaceHistory(tmp_path / "j"),
            Progress(False),
            30,
            0,
            SearchSpace,
        )

    return create


def has_no_cuts(settings):
    return settings.get("separating/maxroundsroot") == 0 or "separating/mcf/freq" in settings


def test_the_search_leaves_a_prior_favorite_that_never_finishes(create_race):
    race = create_race(lambda settings: 99 if has_no_cuts(settings) else 5)
    assert race.fit_surrogate().find_best()["cuts"] in ("off", "own")
    race.search(600)
    assert race.fit_surrogate().find_best().get("cuts") not in ("off", "own")


def test_the_incumbent_is_a_configuration_that_was_measured(create_race):
    race = create_race(lambda settings: 1 if "lp/pricing" in settings else 2)
    race.run_trials("portfolio", [[{}, {"pricing": "steepest edge"}]] * 2, 600)
    assert race.find_incumbent(race.fit_surrogate()) == {"pricing": "steepest edge"}


def test_root_bounds_count_against_switching_cuts_off(create_race):
    race = create_race(lambda _: 1, lambda settings: (10, 5 if has_no_cuts(settings) else 9.9))
    race.run_trials("profile", [[{}]], 600)
    shifts = compare_cut_choices(race, 600)
    assert shifts["off"] > 0.5 > shifts["few"] == 0


@pytest.mark.parametrize("fault", ["wrong answer", "crashed"])
def test_a_fast_configuration_that_fails_is_disqualified_also_after_resuming(create_race, fault):
    def is_faulty(settings):
        return settings.get("separating/maxroundsroot") == 0

    def get_bounds(settings):
        if fault == "crashed" and is_faulty(settings):
            raise SystemExit
        return (11, 11) if is_faulty(settings) else (10, 10)

    race = create_race(lambda settings: 0.1 if is_faulty(settings) else 0.15, get_bounds)
    race.run_trials("portfolio", [[{}, {"cuts": "off"}]], 600)
    race.search(600)
    assert race.fit_surrogate().find_best().get("cuts") != "off"
    assert race.eliminate("final", [{"cuts": "off"}, {}], 600) == [{}]
    assert fault in race.referee.get_messages()[0]
    assert create_race(None).referee.is_disqualified({"cuts": "off"})


def test_a_finalist_is_dropped_if_clearly_behind_or_missing_the_user_limit():
    fast, close, default = {"cuts": "off"}, {"cuts": "few"}, {}

    def create_trials(status):
        runs = [replace(RUN, status=status), RUN, RUN]
        return [
            TrialRecord("final", [fast, close, default], [0, 0.05 + noise, 1], runs)
            for noise in (-0.1, 0.1, -0.1, 0.1)
        ]

    finalists = [default, close, fast]
    assert select_remaining(finalists, [], 60) == finalists
    assert select_remaining(finalists, create_trials("optimal"), 60) == [fast, close]
    assert select_remaining(finalists, create_trials("timelimit"), 60) == [close]
    assert select_remaining(finalists, create_trials("timelimit"), 600) == [fast, close]


def test_partners_are_fast_and_differ_from_the_winner_and_each_other():
    first = dict.fromkeys(["symmetry", "conflicts", "restarts", "diving", "cover cuts"], "off")
    second = first | {"presolving": "off"}
    slow = {
        "nodes": "depth first",
        "basis": "rows",
        "pricing": "steepest edge",
        "first child": "up",
        "rule": "inference",
    }
    costs = [({}, 0.0), ({"symmetry": "off"}, 0.0), (first, 0.1), (second, 0.4), (slow, 3.0)]
    surrogate = SurrogateModel(SearchSpace(), [costs] * 10)
    for disqualified, expected in ({}, first), (first, second):
        referee = SimpleNamespace(is_disqualified=disqualified.__eq__)
        assert select_partners(surrogate, {}, referee) == [expected]
