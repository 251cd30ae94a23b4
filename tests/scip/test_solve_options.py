import math

import pytest

from branchwise import InputError
from branchwise.scip.solve_options import SolveOptions


@pytest.mark.parametrize(
    "gap", [0.007, "0.007", ".007", "7e-3", "0,007", "0.7%", " 0,7 % ", ".7 Percent", "0.7pct"]
)
def test_spellings_of_a_gap_are_equal(gap):
    assert SolveOptions.create(gap).parameters == {"limits/gap": 0.007}


@pytest.mark.parametrize("gap", ["", "%", "-1%", "1", "1%%", "nan", "1e999%", -1, math.nan, True])
def test_an_invalid_or_ambiguous_gap_is_an_error(gap):
    with pytest.raises(InputError, match=r"^gap="):
        SolveOptions.create(gap)


@pytest.mark.parametrize("gap", [2, "200%"])
def test_a_gap_can_exceed_one(gap):
    assert SolveOptions.create(gap).gap == 2
