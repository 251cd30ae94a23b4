"""PySCIPOpt's side of `conversion`. Its adapter is `Policy.attach`."""

import pyscipopt

from branchwise.integrations.adapter import Adapter
from branchwise.scip.branchrule import optimize_model
from branchwise.scip.parameters import filter_scip_parameters

MODEL_TYPE = pyscipopt.Model


def build_scip_model(model: pyscipopt.Model) -> pyscipopt.Model:
    return model


def solve_model(model: pyscipopt.Model, adapter: Adapter, log: bool) -> None:
    """Solve `model` itself. The policy and the request's parameters last for this solve only."""
    model.freeTransform()
    model.hideOutput(not log)
    names = filter_scip_parameters(adapter.request.options.parameters)
    previous_values = {name: model.getParam(name) for name in names}
    try:
        adapter.prepare(model)
        optimize_model(model)
        adapter.finish()
    finally:
        if adapter.attachment and adapter.attachment.model:
            adapter.attachment.detach(None)
        model.setParams(previous_values)
