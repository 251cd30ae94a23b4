"""Expanding a SCIP expression into a polynomial of degree at most 2."""

from collections import defaultdict

from branchwise.instances.getters import get_pointer, get_real, get_reals
from branchwise.scip.library import get_name, get_pointers

type Polynomial = dict[tuple[int, ...], float]
"""The coefficient of each monomial, which is a sorted tuple of `SCIP_VAR*`."""


def expand_expression(expression: int) -> Polynomial | None:
    """Return the polynomial of a `SCIP_EXPR*`, or None if it is not one of degree 2 or less."""
    operator = get_name("SCIPexprhdlrGetName", get_pointer("SCIPexprGetHdlr", expression))
    if operator == "var":
        return {(get_pointer("SCIPgetVarExprVar", expression),): 1.0}
    if operator == "val":
        return {(): get_real("SCIPgetValueExprValue", expression)}
    operands = []
    for child in get_pointers("SCIPexprGetChildren", "SCIPexprGetNChildren", expression):
        if (operand := expand_expression(child)) is None:
            return None
        operands.append(operand)
    if operator == "sum":
        total: Polynomial = defaultdict(float)
        total[()] = get_real("SCIPgetConstantExprSum", expression)
        weights = get_reals("SCIPgetCoefsExprSum", expression)
        for index, operand in enumerate(operands):
            for monomial, value in operand.items():
                total[monomial] += weights[index] * value
        return total
    if operator == "prod":
        return _multiply(get_real("SCIPgetCoefExprProduct", expression), operands)
    if operator == "pow":
        exponent = get_real("SCIPgetExponentExprPow", expression)
        if exponent in (0, 1, 2):
            return _multiply(1.0, operands * int(exponent))
    return None


def _multiply(coefficient: float, factors: list[Polynomial]) -> Polynomial | None:
    product: Polynomial = {(): coefficient}
    for factor in factors:
        previous, product = product, defaultdict(float)
        for left, left_value in previous.items():
            for right, right_value in factor.items():
                if len(left) + len(right) > 2:
                    return None
                product[tuple(sorted(left + right))] += left_value * right_value
    return product
