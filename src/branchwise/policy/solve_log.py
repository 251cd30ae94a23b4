"""What a policy writes to SCIP's log."""

import pyscipopt

from branchwise.policy.parts.part_set import PartSet
from branchwise.scip.log_capture import write_log_line


def log_active_parts(model: pyscipopt.Model, active: PartSet, notice: str | None) -> None:
    descriptions = active.describe_parts()
    write_log_line(model, f"active parts: {', '.join(descriptions) or 'none'}")
    for name, description in descriptions.items():
        write_log_line(model, f"  {name}: {description}")
    if notice:
        write_log_line(model, notice)
