"""What every adapter does just before and just after its tool solves."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import pyscipopt

from branchwise.errors import require
from branchwise.instances.editing import ObjectiveTransform
from branchwise.instances.retention import save_with_retention
from branchwise.instances.solution_io import add_start
from branchwise.instances.start_repair import WarmStart
from branchwise.instances.writer import format_instance
from branchwise.policy.attachment import Attachment
from branchwise.policy.session import Session
from branchwise.policy.solve_report import SolveReport, create_report
from branchwise.policy.solve_request import SolveRequest
from branchwise.scip.big_m import enforce_big_m_rows
from branchwise.scip.parameters import PART_SWITCHES, filter_scip_parameters

# Unlike a warning, a log record can't be turned into an exception that ends a production solve.
_logger = logging.getLogger("branchwise")


class Adapter:
    """Applies a request to the SCIP model that a tool built, and keeps the `result`."""

    def __init__(self, request: SolveRequest) -> None:
        self.request = request
        self.attachment: Attachment | None = None
        self.result: SolveReport | None = None

    def __reduce__(self) -> tuple:
        # The other state belongs to the last solve, whose SCIP model can't be copied.
        return Adapter, (self.request,)

    def prepare(
        self,
        model: pyscipopt.Model,
        user_parameters: Iterable[str] = (),
        start: Mapping[int, float] | None = None,
        transform: ObjectiveTransform | None = None,
    ) -> None:
        """`start` has the tool's current values by `SCIP_VAR*`. The request's start replaces it."""
        request, self.attachment, self.result = self.request, None, None
        self._transform = transform or ObjectiveTransform()
        model.setParams(filter_scip_parameters(request.options.parameters))
        if request.start is not None:
            self._start: WarmStart | None = add_start(model, request.start, transform)
        else:
            self._start = WarmStart(model, start, transform) if start else None
        self._save_notice = request.save_to and self._save(model, Path(request.save_to))
        enforce_big_m_rows(model)
        if policy := request.loaded_policy:
            keep, threads = [*user_parameters, *request.options.parameters], request.options.threads
            self.attachment = policy.attach(model, request.force, keep, threads=threads)
        self._session = Session(model, None, self.attachment or Attachment())

    def finish(self) -> SolveReport:
        session = self._session
        del self._session  # the adapter must not keep the model alive
        session.wall_seconds = session.model.getSolvingTime()
        report = create_report(session, self.request, self._start, self._transform)
        self.result = report.add_notices([self._save_notice or None])
        # The attachment's own notice has been issued as a PolicyWarning.
        notice = (self.result.notice or "").removeprefix(session.attachment.notice or "")
        if notice:
            _logger.warning("%s", notice.removeprefix("; "))
        return self.result

    def _save(self, model: pyscipopt.Model, directory: Path) -> str | None:
        """Return a notice on any failure, since saving must not end the solve."""
        self._transform.apply(model)
        try:
            text = format_instance(model, self._start.values if self._start else {})
            save_with_retention(text, directory, self.request.save_limit)
        except Exception as error:
            return f"save_to={str(directory)!r} failed: {str(error) or repr(error)}"
        finally:
            self._transform.revert(model)
        return None


class AdapterMixin:
    """The attributes that Branchwise adds to a tool's solver."""

    adapter: Adapter

    @property
    def result(self) -> SolveReport | None:
        """The result of the last solve, as `branchwise.solve` returns it."""
        return self.adapter.result


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options that are fields of `SolveRequest`, and the rest, which are the tool's."""
    names = {field.name for field in fields(SolveRequest)}
    return (
        {name: value for name, value in options.items() if name in names},
        {name: value for name, value in options.items() if name not in names},
    )


def is_part_switch(name: str, value: object) -> bool:
    """Return whether `name` is a `branchwise/...` parameter, which SCIP would refuse."""
    is_off = str(value).strip().lower() in ("0", "false")
    require(name not in PART_SWITCHES or is_off, f"{name}={value!r}: can only be switched off")
    return name in PART_SWITCHES
