import subprocess
import sys

import branchwise


def test_import_loads_only_the_pyomo_registration():
    script = "import sys, branchwise; print(*sorted(m for m in sys.modules if 'branchwise' in m or 'pyomo' in m))"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "branchwise branchwise.pyomo_registration\n"


def test_every_export_resolves_to_the_object_of_its_name():
    assert {"learn", "solve", "Policy", "pulp_solver"} <= set(branchwise.__all__)
    for name in set(branchwise.__all__) - {"cvxpy_solver"}:  # CVXPY may not be installed
        assert getattr(branchwise, name).__name__ == name
