//! Runs an expression against a message, in SQL's three-valued logic. It cannot fail, and allocates
//! nothing.

use super::expression::Expression;
use super::scalar::{Comparison, Scalar};
use super::subject::Subject;

/// True, false or, as `None`, unknown.
type Truth = Option<bool>;

impl Expression {
    /// Anything but a boolean is unknown.
    pub(super) fn truth(&self, subject: &Subject<'_>) -> Truth {
        if let Scalar::Bool(truth) = self.value(subject) { Some(truth) } else { None }
    }

    fn value<'a>(&'a self, subject: &'a Subject<'_>) -> Scalar<'a> {
        let truth = match self {
            Self::Null => None,
            Self::Bool(value) => Some(*value),
            Self::Number(number) => return Scalar::Number(*number),
            Self::Text(text) => return Scalar::Text(text),
            Self::Field(field) => return subject.read(field),
            Self::Arithmetic(first, steps) => {
                return steps.iter().fold(first.value(subject), |result, (operator, operand)| {
                    operator.apply(result, operand.value(subject))
                });
            }
            Self::Compare(left, comparison, right) => {
                comparison.test(left.value(subject), right.value(subject))
            }
            Self::Between(operands) => {
                let [value, low, high] = operands.each_ref().map(|operand| operand.value(subject));
                all([Comparison::GreaterOrEqual.test(value, low), Comparison::LessOrEqual.test(value, high)])
            }
            Self::Outside(operands) => {
                let [value, low, high] = operands.each_ref().map(|operand| operand.value(subject));
                any([Comparison::Less.test(value, low), Comparison::Greater.test(value, high)])
            }
            Self::In(operand, strings) => test_text(operand.value(subject), |text| {
                strings.binary_search_by(|string| (**string).cmp(text)).is_ok()
            }),
            Self::Like(operand, pattern) => test_text(operand.value(subject), |text| pattern.matches(text)),
            Self::IsNull(operand) => Some(matches!(operand.value(subject), Scalar::Null)),
            Self::Not(operand) => operand.truth(subject).map(|truth| !truth),
            Self::And(operands) => all(operands.iter().map(|operand| operand.truth(subject))),
            Self::Or(operands) => any(operands.iter().map(|operand| operand.truth(subject))),
        };
        truth.map_or(Scalar::Null, Scalar::Bool)
    }
}

fn test_text(value: Scalar<'_>, test: impl FnOnce(&str) -> bool) -> Truth {
    match value {
        Scalar::Null => None,
        Scalar::Text(text) => Some(test(text)),
        Scalar::Bool(_) | Scalar::Number(_) | Scalar::Other => Some(false),
    }
}

fn all(truths: impl IntoIterator<Item = Truth>) -> Truth {
    decided_by(false, truths)
}

fn any(truths: impl IntoIterator<Item = Truth>) -> Truth {
    decided_by(true, truths)
}

/// Stops at the first `decisive` operand, which outweighs any unknown one.
fn decided_by(decisive: bool, truths: impl IntoIterator<Item = Truth>) -> Truth {
    let mut otherwise = Some(!decisive);
    for truth in truths {
        if truth == Some(decisive) {
            return truth;
        }
        otherwise = otherwise.and(truth);
    }
    otherwise
}
