"""The SOS, quadratic and INDICATORS sections of an MPS file."""

from branchwise.instances.strict.builder import Expression, ModelBuilder, Variable, check_finite
from branchwise.instances.strict.errors import ParseError, locate_errors, quote
from branchwise.instances.strict.mps_fields import interpret_fields, parse_number
from branchwise.instances.strict.mps_rows import Row, RowTable
from branchwise.instances.syntax import BINARY

type _Matrix = dict[tuple[Variable, Variable], float]


class ExtensionSections:
    def __init__(self, builder: ModelBuilder, rows: RowTable) -> None:
        self.indicators: dict[Row, tuple[tuple[Variable, bool], int]] = {}
        """The condition of each indicator row, and its line."""
        self._builder, self._rows = builder, rows
        self._sets: list[tuple[str, int, Expression, int]] = []
        self._matrices: dict[Row, _Matrix] = {}
        self._matrix: _Matrix = {}
        self._section = ""

    def parse_sos(self, line: str, fields: list[str], line_number: int) -> None:
        is_member = fields[0] in self._builder.variables and line.startswith("   ")
        if fields[0] in ("S1", "S2") and not is_member and len(fields) <= 4:
            # lp_solve writes the word SOS before the name, and a priority after it.
            name = (
                fields[2 if len(fields) == 4 else 1] if fields[1:] else f"SOS{len(self._sets) + 1}"
            )
            self._sets.append((name, int(fields[0][1]), Expression(), line_number))
            return
        if not self._sets:
            raise ParseError(f"expected S1 or S2, but got {quote(fields[0])}")
        members = self._sets[-1][2]

        def interpret(fields: list[str]) -> tuple[Variable, float]:
            match fields:
                case [column] if column in self._builder.variables:
                    return self._get_column(column), len(members.variables) + 1.0
                case [column, weight] | ["SOS", column, weight]:
                    return self._get_column(column), check_finite(parse_number(weight))
            raise ParseError(f"expected a column and a weight in {quote(line.strip())}")

        variable, weight = interpret_fields(line, fields, interpret)
        members.variables.append(variable)
        members.coefficients.append(weight)

    def start_matrix(self, section: str, row_name: str) -> None:
        row = self._rows[row_name]
        if section == "QCMATRIX" and row.type == "N":
            raise ParseError(f"QCMATRIX needs a constraint, but {quote(row_name)} is an N row")
        if row in self._matrices:
            raise ParseError(f"the row {quote(row.name)} has two quadratic sections")
        self._section = section
        self._matrix = self._matrices[row] = {}

    def parse_products(self, line: str, fields: list[str]) -> None:
        def interpret(fields: list[str]) -> list[tuple[Variable, Variable, float]]:
            if len(fields) not in (3, 5):
                raise ParseError(f"expected two columns and a value in {quote(line.strip())}")
            first = self._get_column(fields[0])
            return [
                (first, self._get_column(second), check_finite(parse_number(value)))
                for second, value in zip(fields[1::2], fields[2::2], strict=True)
            ]

        matrix, is_triangle = self._matrix, self._section == "QUADOBJ"
        for first, second, value in interpret_fields(line, fields, interpret):
            if (first, second) in matrix or (is_triangle and (second, first) in matrix):
                pair = f"{quote(first.name)} and {quote(second.name)}"
                raise ParseError(f"{self._section} lists the product of {pair} twice")
            # The objective is x'Qx / 2, and QUADOBJ lists one triangle of Q.
            is_halved = self._section == "QMATRIX" or (is_triangle and first is second)
            matrix[first, second] = value / 2 if is_halved else value

    def parse_indicator(self, line: str, fields: list[str], line_number: int) -> None:
        def interpret(fields: list[str]) -> tuple[Row, Variable, bool]:
            match fields:
                case ["IF", row, column, *value] if value in ([], ["0"], ["1"]):
                    return self._rows[row], self._get_column(column), value != ["0"]
            raise ParseError(f"expected IF, a row, a column and 0 or 1 in {quote(line.strip())}")

        row, variable, value = interpret_fields(line, fields, interpret)
        if row.type == "N" or row in self.indicators:
            raise ParseError(f"the row {quote(row.name)} must be a constraint with one indicator")
        self.indicators[row] = (variable, value), line_number

    def add_constraints(self, linear_constraints: dict[Row, int]) -> None:
        """Add what was parsed. A quadratic row replaces its entry of `linear_constraints`."""
        builder = self._builder
        for name, order, members, line in self._sets:
            with locate_errors(line):
                builder.add_sos(name, order, members)
        for row, matrix in self._matrices.items():
            row.expression.products = [(*pair, value) for pair, value in matrix.items() if value]
            if row.expression.products and row.type == "N":
                builder.add_quadratic_objective("qmatrixvar", "qmatrix", row.expression)
            elif row.expression.products and row in linear_constraints:
                builder.add_row(row.name, row.expression, *row.compute_sides(), row.role)
                builder.delete_row(linear_constraints[row])
        for row, (condition, line) in self.indicators.items():
            # Only a BV bound sets this flag, but a marker makes a column binary as well.
            condition[0].is_declared_binary |= condition[0].type == BINARY
            with locate_errors(line):
                sides = row.compute_sides()
                builder.add_indicator(row.name, condition, row.expression, sides, row.role, line)

    def _get_column(self, name: str) -> Variable:
        if name not in self._builder.variables:
            raise ParseError(f"the column {quote(name)} is not in the COLUMNS section")
        return self._builder.variables[name]
