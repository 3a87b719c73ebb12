//! Where RabbitMQ's operators differ from a selector's.

use crate::filter::scalar::{Comparison, Number, Operator, Scalar};

/// Strings, binary values and uuids are all bytes, and have an order. Unlike types are unequal.
pub(in crate::filter) fn compare(
    left: &Scalar<'_>,
    comparison: Comparison,
    right: &Scalar<'_>,
) -> Option<bool> {
    match (left.bytes(), right.bytes()) {
        (Some(left), Some(right)) => Some(comparison.admits(left.partial_cmp(right))),
        _ => comparison.decide(left, right).unwrap_or(Some(comparison == Comparison::NotEqual)),
    }
}

/// Division keeps the fraction, and is null by zero. Only integers have a remainder.
pub(in crate::filter) fn combine(
    left: &Scalar<'_>,
    operator: Operator,
    right: &Scalar<'_>,
) -> Scalar<'static> {
    use Number::{Double, Exact};

    let (&Scalar::Number(first), &Scalar::Number(second)) = (left, right) else { return Scalar::Null };
    match (first, operator, second) {
        (_, Operator::Divide, _) if second.double() == 0.0 => Scalar::Null,
        (_, Operator::Divide, _) => Scalar::Number(Double(first.double() / second.double())),
        (Exact(_), _, Exact(_)) => operator.apply(left, right),
        (_, Operator::Remainder, _) => Scalar::Null,
        _ => operator.apply(&Scalar::Number(Double(first.double())), right),
    }
}
