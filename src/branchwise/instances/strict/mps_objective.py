"""The objective of an MPS file, whose sense and signs depend on the program that wrote it."""

import urllib.parse
from functools import partial

from branchwise.instances.dialects import MpsDialect, detect_mps_dialect, detect_pulp_version
from branchwise.instances.strict.builder import ModelBuilder, Variable
from branchwise.instances.strict.errors import ParseError, quote
from branchwise.instances.strict.mps_rows import RowTable

_IS_MAXIMIZATION = {
    **dict.fromkeys(("MAX", "MAXIMIZE", "MAXIMISE", "MAXIMUM"), True),
    **dict.fromkeys(("MIN", "MINIMIZE", "MINIMISE", "MINIMUM"), False),
}


class Objective:
    def __init__(self, builder: ModelBuilder) -> None:
        self.name: str | None = None
        self.comments: dict[int, str] = {}
        """The comments before the first row, by line."""
        self.dialect = MpsDialect()
        self._builder = builder
        self._is_maximization: bool | None = None
        self._columns: set[Variable] = set()

    def detect_dialect(self) -> None:
        self.dialect = detect_mps_dialect("".join(self.comments.values()))
        if self.dialect.has_encoded_names:
            self._builder.decode_name = partial(urllib.parse.unquote, errors="surrogateescape")

    def parse_sense(self, line: str, fields: list[str]) -> None:
        is_maximization = _IS_MAXIMIZATION.get(" ".join(fields).upper())
        if is_maximization is None:
            raise ParseError(f"expected MIN or MAX, but got {quote(line.strip())}")
        if self._is_maximization not in (None, is_maximization):
            raise ParseError("OBJSENSE is both MIN and MAX")
        self._is_maximization = is_maximization

    def parse_name(self, line: str, fields: list[str]) -> None:
        if self.name is not None:
            raise ParseError("OBJNAME must give one name, before the ROWS section")
        self.name = " ".join(fields)

    def set_cost(self, column: Variable, cost: float) -> None:
        if column in self._columns:
            raise ParseError(f"the column {quote(column.name)} has two costs")
        self._columns.add(column)
        column.cost = cost

    def finish(self, rows: RowTable, text: str) -> None:
        """Set the sense and the offset, and undo a negation of the costs. `text` is the file."""
        builder, dialect = self._builder, self.dialect
        if self.name is not None:
            row = rows[self.name]
            if row.type != "N":
                raise ParseError(f"OBJNAME names {quote(row.name)}, which is no N row")
            builder.offset = (row.side or 0.0) * (1 if dialect.has_offset_as_rhs else -1)
        builder.is_maximization = bool(self._is_maximization)
        is_declared_in_comment = dialect.is_pulp_maximization or dialect.is_lp_solve_maximization
        if self._is_maximization is None and is_declared_in_comment:
            builder.is_maximization = True
            has_costs = any(column.cost for column in self._columns)
            if has_costs and (dialect.is_lp_solve or self._require_pulp_version(text) == 4):
                for column in self._columns:
                    column.cost = -column.cost

    def _require_pulp_version(self, text: str) -> int:
        if version := detect_pulp_version(text):
            return version
        raise ParseError(
            "the SENSE comment is ambiguous: PuLP 4 negates the costs of a maximization and "
            "PuLP 3 does not; replace it with an OBJSENSE section",
            next(line for line, comment in self.comments.items() if "SENSE" in comment.upper()),
        )
