//! The operators of a language in which a misuse is an error, where a selector gives false or unknown.

use super::MOST_CHARACTERS;
use super::evaluate::Evaluated;
use super::scalar::{Comparison, Operator, Scalar};

pub(super) fn compare(
    left: &Scalar<'_>,
    comparison: Comparison,
    right: &Scalar<'_>,
) -> Evaluated<Option<bool>> {
    comparison.decide(left, right).ok_or_else(|| {
        let how = if comparison.needs_order() { "put in order" } else { "compared" };
        format!("{} and {} cannot be {how}", left.noun(), right.noun())
    })
}

pub(super) fn combine<'a>(left: Scalar<'a>, operator: Operator, right: &Scalar<'_>) -> Evaluated<Scalar<'a>> {
    use Operator::{Add, Divide, Remainder, Subtract};
    use Scalar::{Null, Number, Span, Text, Time, Unset};

    // A span fits in 78 bits and a text has few terms, so the sums of ticks cannot overflow.
    Ok(match (left, operator, right) {
        (Null, ..) | (.., Null) => Null,
        (Unset, ..) | (.., Unset) => Unset,
        (Number(_), Divide | Remainder, Number(divisor)) if divisor.double() == 0.0 => {
            return Err("division by zero".into());
        }
        (left @ Number(_), _, Number(_)) => match operator.apply(&left, right) {
            Null => return Err("a result does not fit in a long".into()),
            result => result,
        },
        (Text(left), Add, Text(right)) if left.len() + right.len() > MOST_CHARACTERS => {
            return Err(format!("a joined string is over the limit of {MOST_CHARACTERS} bytes"));
        }
        (Text(left), Add, Text(right)) => Text((left.into_owned() + right).into()),
        (Time(left), Add, Span(right)) | (Span(left), Add, Time(right)) => Time(left + right),
        (Time(left), Subtract, Span(right)) => Time(left - right),
        (Span(left), Add, Span(right)) => Span(left + right),
        (Time(left), Subtract, Time(right)) | (Span(left), Subtract, Span(right)) => Span(left - right),
        (left, ..) => {
            return Err(format!("this arithmetic does not apply to {} and {}", left.noun(), right.noun()));
        }
    })
}
