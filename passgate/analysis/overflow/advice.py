"""What to do about an overflow in a kind of operator, for an analysis that has found one without a dump."""

from __future__ import annotations

from passgate.analysis.overflow._knowledge import advice, families_of


def advice_on(operator: str) -> list[str]:
    """`operator` is a name such as Exp or MatMul."""
    return advice(set(families_of(operator.lower())))
