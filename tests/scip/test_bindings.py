"""Every binding against PySCIPOpt's getter, or against an invariant where it has none."""

import numba
import numpy as np
import pyscipopt
import pytest
from support import build_knapsack, collect_at_nodes

from branchwise.features import node
from branchwise.scip import bindings as c
from branchwise.scip import library

STATUS = {"lower": c.AT_LOWER, "basic": c.BASIC, "upper": c.AT_UPPER, "zero": c.FREE}


@numba.njit
def read_lp(scip):
    incumbent = c.get_best_solution(scip)
    columns = [
        [
            float(c.get_column_index(column)), c.get_column_objective(column), c.get_column_lower(column),
            c.get_column_upper(column), c.get_column_value(column), float(c.get_column_status(column)),
            float(c.get_column_age(column)), c.get_reduced_cost(scip, column), float(c.get_variable_type(v)),
            float(c.is_implied_integer(v)), c.get_variable_average(v),
            c.get_solution_value(scip, incumbent, v), c.get_pseudocost(scip, v, -1.0), c.get_pseudocost(scip, v, 1.0),
            1.0 * (c.get_variable_column(v) == column), c.get_column_entries(column)[1].sum(),
        ]
        for column, v in [(column, c.get_column_variable(column)) for column in c.get_lp_columns(scip)]
    ]  # fmt: skip
    rows = [
        [
            float(c.get_row_index(row)), c.get_row_lhs(row), c.get_row_rhs(row), c.get_row_constant(row),
            c.get_row_norm(row), c.get_row_dual(row), float(c.get_row_status(row)), float(c.get_row_age(row)),
            float(c.get_row_length(row)), c.get_row_entries(row)[1].sum(),
        ]
        for row in c.get_lp_rows(scip)
    ]  # fmt: skip
    basis, inverse = np.empty(len(rows), np.int32), np.empty(len(rows))
    c.check_return_code(c.get_basis_indices(scip, basis.ctypes.data))
    c.check_return_code(c.get_basis_inverse_row(scip, 0, inverse.ctypes.data, 0, 0))
    scalars = (
        c.get_infinity(scip), c.get_feasibility_tolerance(scip), c.get_depth(scip), c.get_lp_count(scip),
        c.get_lp_objective(scip), c.has_lp_basis(scip), c.get_cutoff_bound(scip),
        c.is_equal(scip, 1, 1 + 1e-12), c.is_equal(scip, 1, 1 + 1e-6),
    )  # fmt: skip
    return columns, rows, basis, inverse, scalars


@numba.njit
def read_history(scip):
    return [
        (
            c.get_variable_root_value(v), c.get_column_value(c.get_variable_column(v)),
            c.get_run_pseudocost_count(scip, v, c.DOWN) + c.get_run_pseudocost_count(scip, v, c.UP),
            c.get_mean_inferences(scip, v, c.UP), c.get_mean_cutoffs(scip, v, c.UP),
        )
        for v in [c.get_column_variable(column) for column in c.get_lp_columns(scip)]
    ]  # fmt: skip


def test_lp_getters():
    model = build_knapsack(items=30)

    def compare_values(scip):
        columns, rows, basis, inverse, scalars = read_lp(scip)
        sums = dict.fromkeys(range(len(columns)), 0)
        for row, actual in zip(model.getLPRowsData(), rows, strict=True):
            for column, value in zip(row.getCols(), row.getVals(), strict=True):
                sums[column.getLPPos()] += value
            assert actual == pytest.approx(
                [
                    row.getLPPos(), row.getLhs(), row.getRhs(), row.getConstant(), row.getNorm(),
                    row.getDualsol(), STATUS[row.getBasisStatus()], row.getAge(), row.getNLPNonz(),
                    sum(row.getVals()),
                ]
            )  # fmt: skip
        for column, actual in zip(model.getLPColsData(), columns, strict=True):
            v = column.getVar()
            assert actual == pytest.approx(
                [
                    column.getLPPos(), column.getObjCoeff(), column.getLb(), column.getUb(),
                    column.getPrimsol(), STATUS[column.getBasisStatus()], column.getAge(),
                    model.getColRedCost(column), {"BINARY": c.BINARY}[v.vtype()], int(v.isImpliedIntegral()),
                    v.getAvgSol(), model.getSolVal(model.getBestSol(), v),
                    model.getVarPseudocost(v, pyscipopt.SCIP_BRANCHDIR.DOWNWARDS),
                    model.getVarPseudocost(v, pyscipopt.SCIP_BRANCHDIR.UPWARDS), 1, sums[column.getLPPos()],
                ]
            )  # fmt: skip
        assert basis.tolist() == model.getLPBasisInd()
        assert inverse == pytest.approx(model.getLPBInvRow(0))
        assert scalars == (
            model.infinity(), model.feastol(), model.getDepth(), model.getNLPs(), model.getLPObjVal(),
            model.isLPSolBasic(), model.getCutoffbound(), 1, 0,
        )  # fmt: skip
        assert library.get_depth(scip) == model.getDepth()
        assert node.get_candidates(scip).tolist() == [v.ptr() for v in model.getLPBranchCands()[0]]

    collect_at_nodes(model, compare_values)


def test_history_getters():
    model = build_knapsack(items=30)
    model.setSeparating(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setParam("presolving/maxrestarts", 0)
    histories = [np.array(history) for history in collect_at_nodes(model, read_history, nodes=60)]
    assert histories[-1][:, 0] == pytest.approx(histories[0][:, 1])
    assert histories[-1][:, 2].sum() > histories[0][:, 2].sum() + 30
    assert histories[-1][:, 3].max() > 0
    assert 0 < histories[-1][:, 4].max() <= 1


def test_strong_branching_gains():
    model = build_knapsack()

    def compare_values(scip):
        actual = node.compute_strong_branching_gains(scip, node.get_candidates(scip), 1000)
        model.startStrongbranch()
        bounds = [model.getVarStrongbranch(v, 1000, True)[:2] for v in model.getLPBranchCands()[0]]
        model.endStrongbranch()
        capped = np.minimum(bounds, model.getCutoffbound()) - model.getLPObjVal()
        assert actual == pytest.approx(np.maximum(capped, 1e-6))

    collect_at_nodes(model, compare_values)


def test_only_the_highest_priority_candidates_count():
    model = build_knapsack(rows=6)
    for variable in model.getVars()[::2]:
        model.chgVarBranchPriority(variable, 5)

    def has_lower_priority_candidates(scip):
        *_, candidate_count, priority_count, _ = model.getLPBranchCands()
        assert len(node.get_candidates(scip)) == priority_count
        return priority_count < candidate_count

    assert any(collect_at_nodes(model, has_lower_priority_candidates))
