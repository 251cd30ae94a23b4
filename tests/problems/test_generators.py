import numpy as np
import pytest
from support import PUBLIC, needs_public_data

import branchwise
from branchwise import InputError
from branchwise.instances.fingerprint import compute_distance, compute_fingerprint
from branchwise.instances.reader import open_model
from branchwise.scip import introspection


def generate_instance(directory, family, **options):
    return branchwise.generate(family, directory, count=1, progress=False, **options).files[0]


def read_matrix(path):
    with open_model(path) as model:
        return list(
            introspection.iterate_rows(model, introspection.get_constraints(model))
        ), introspection.get_columns(model)


def test_set_cover_has_the_stated_density(tmp_path):
    rows, columns = read_matrix(generate_instance(tmp_path, "setcover"))
    entries = [variable for row in rows for variable in set(row.variables)]
    assert (len(rows), len(columns), len(entries)) == (500, 1000, 25_000)
    assert np.unique(entries, return_counts=True)[1].min() >= 2
    assert {column.cost for column in columns.values()} <= set(range(1, 101))


@pytest.mark.parametrize(("variant", "mean_size"), [("ecole", 1 / 0.35), ("gasse", 1 / 0.3)])
def test_auction_bundles(tmp_path, variant, mean_size):
    rows, columns = read_matrix(
        generate_instance(tmp_path, "auction", size="medium", variant=variant)
    )
    assert len(columns) == 1000
    assert all(column.cost <= 0 for column in columns.values())
    # Larger bundles bring more substitutes, so bids are larger than bidders' main bundles.
    assert mean_size < sum(len(row.variables) for row in rows) / 1000 < 2.5 * mean_size


def test_facility_capacity_is_five_times_demand(tmp_path):
    rows, columns = read_matrix(generate_instance(tmp_path, "facility"))
    assert (len(rows), len(columns)) == (10_201, 10_100)
    assert sum(rows[200].coefficients) == pytest.approx(5 * rows[200].lhs, rel=0.01)


def test_independent_set_rows_cover_each_edge_once(tmp_path):
    rows, _ = read_matrix(generate_instance(tmp_path, "indset"))
    assert sum(len(row.variables) * (len(row.variables) - 1) // 2 for row in rows) == 4 * (500 - 4)


@needs_public_data
@pytest.mark.parametrize("family", ["item-placement", "load-balancing"])
def test_ml4co_families_match_the_official_models(tmp_path, family):
    official = PUBLIC / "families" / "ml4co" / f"{family.replace('-', '_')}_9900.mps.gz"
    with (
        open_model(generate_instance(tmp_path, family)) as actual,
        open_model(official) as expected,
    ):
        assert {v.name for v in actual.getVars()} == {v.name for v in expected.getVars()}
        assert actual.getNConss() == pytest.approx(expected.getNConss(), rel=0.01)
        assert compute_distance(compute_fingerprint(actual), compute_fingerprint(expected)) < 0.1


def test_a_small_load_balancing_model_is_feasible(tmp_path):
    path = generate_instance(
        tmp_path, "load-balancing", workers=60, light_workloads=3, heavy_workloads=0, chance=0.6
    )
    assert branchwise.solve(path, gap=10).objective is not None


def test_models_depend_on_the_seed_and_not_the_count(tmp_path):
    short, long, reseeded = (
        branchwise.generate(
            "indset", tmp_path / str(index), count=count, seed=seed, nodes=30, progress=False
        ).files
        for index, (count, seed) in enumerate([(2, 1), (3, 1), (2, 2)])
    )
    assert short[1].read_text() == long[1].read_text() != reseeded[1].read_text()
    with pytest.raises(InputError, match="exists"):
        branchwise.generate("indset", tmp_path / "0", count=1, seed=1, nodes=31, progress=False)


@pytest.mark.parametrize(
    ("family", "parameters", "message"),
    [
        ("setcover", {"rows": 0}, "rows=0: Expected `int` >= 1"),
        ("setcover", {"rows": 2.5}, "rows=2.5: Expected `int`"),
        ("setcover", {"density": 2}, "density=2.0 must be at most 1"),
        ("setcover", {"density": np.inf}, "density=inf"),
        ("setcover", {"rng": 1}, "unknown option rng; choose from rows, columns"),
        ("auction", {"variant": "x"}, "variant='x': Expected one of .'ecole', 'gasse'"),
    ],
)
def test_invalid_parameters_are_named_with_their_value(tmp_path, family, parameters, message):
    with pytest.raises(InputError, match=f"^{family}: .*{message}"):
        generate_instance(tmp_path, family, **parameters)


@pytest.mark.parametrize("nodes", ["30", np.int64(30)])
def test_strings_and_numpy_scalars_are_converted(tmp_path, nodes):
    assert len(read_matrix(generate_instance(tmp_path, "indset", nodes=nodes))[1]) == 30
