//! Runs an expression against a message, in SQL's three-valued logic. A selector cannot fail, and
//! allocates nothing.

use uuid::Uuid;

use super::azure::{Changes, Name};
use super::expression::{Expression, Field};
use super::scalar::{Comparison, Operator, Scalar};
use super::subject::Subject;
use super::{MOST_CHARACTERS, grammar, rabbitmq, strict};
use crate::Timestamp;

/// True, false or, as `None`, unknown.
type Truth = Option<bool>;
/// The error says what could not be done. It repeats nothing from the message.
pub(super) type Evaluated<T> = Result<T, String>;

/// What an expression is run against, and how.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a, 'm> {
    pub(super) subject: &'a Subject<'m>,
    /// What the earlier statements of an action have done.
    pub(super) changes: &'a Changes,
    pub(super) rules: Rules,
}

/// Whose meaning the operators have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    Selector,
    Strict,
    RabbitMq,
}

impl<'a, 'm> Scope<'a, 'm> {
    pub(super) fn of(subject: &'a Subject<'m>) -> Self {
        Self { subject, changes: Changes::NONE, rules: Rules::Selector }
    }

    fn read(self, field: &Field) -> Scalar<'a> {
        match field {
            Field::Property(name) => self.subject.message().property(name).map_or(Scalar::Null, Scalar::from),
            Field::Jms(header) => header.read(self.subject),
            Field::Azure(name) => name.read(self),
            Field::RabbitMq(place) => place.read(self.subject).map_or(Scalar::Null, rabbitmq::scalar),
        }
    }

    fn compare(self, left: &Scalar<'_>, comparison: Comparison, right: &Scalar<'_>) -> Evaluated<Truth> {
        match self.rules {
            Rules::Selector => Ok(comparison.test(left, right)),
            Rules::Strict => strict::compare(left, comparison, right),
            Rules::RabbitMq => Ok(rabbitmq::operators::compare(left, comparison, right)),
        }
    }

    fn combine(self, left: Scalar<'a>, operator: Operator, right: &Scalar<'_>) -> Evaluated<Scalar<'a>> {
        match self.rules {
            Rules::Selector => Ok(operator.apply(&left, right)),
            Rules::Strict => strict::combine(left, operator, right),
            Rules::RabbitMq => Ok(rabbitmq::operators::combine(&left, operator, right)),
        }
    }

    fn test_text(self, value: &Scalar<'_>, test: impl FnOnce(&str) -> bool) -> Evaluated<Truth> {
        match value {
            Scalar::Null => Ok(None),
            Scalar::Text(text) => Ok(Some(test(text))),
            Scalar::Unset => Ok(Some(false)),
            Scalar::Binary(bytes) if self.rules == Rules::RabbitMq => {
                Ok(str::from_utf8(bytes).ok().map(test))
            }
            _ if self.rules == Rules::RabbitMq => Ok(None),
            _ if self.rules == Rules::Strict => Err(format!("expected a string, found {}", value.noun())),
            _ => Ok(Some(false)),
        }
    }
}

impl Expression {
    /// Anything but a boolean is unknown, or an error in a strict scope.
    pub(super) fn truth(&self, scope: Scope<'_, '_>) -> Evaluated<Truth> {
        match self.value(scope)? {
            Scalar::Bool(truth) => Ok(Some(truth)),
            Scalar::Null | Scalar::Unset => Ok(None),
            other if scope.rules == Rules::Strict => {
                Err(format!("expected true or false, found {}", other.noun()))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn value<'a>(&'a self, scope: Scope<'a, '_>) -> Evaluated<Scalar<'a>> {
        let truth = match self {
            Self::Constant(value) => return Ok(value.borrowed()),
            Self::Field(field) => return Ok(scope.read(field)),
            Self::Lookup(name) => {
                let name = name.text(scope, "a property's name")?;
                return name.map_or(Ok(Scalar::Null), |name| Ok(Name::computed(&name)?.read(scope)));
            }
            Self::Now => return Ok(Scalar::exact(Timestamp::now().0)),
            Self::NewUuid => return Ok(Scalar::Uuid(Uuid::new_v4().into_bytes())),
            Self::Arithmetic(first, steps) => {
                return steps.iter().try_fold(first.value(scope)?, |result, (operator, operand)| {
                    scope.combine(result, *operator, &operand.value(scope)?)
                });
            }
            Self::Strict(operand) => operand.truth(Scope { rules: Rules::Strict, ..scope })?,
            Self::RabbitMq(operand) => operand.truth(Scope { rules: Rules::RabbitMq, ..scope })?,
            Self::Holds(place, test) => {
                Some(place.read(scope.subject).is_some_and(|value| test.passes(value)))
            }
            Self::Exists(name) => Some(name.exists(scope)),
            Self::Compare(left, comparison, right) => {
                scope.compare(&left.value(scope)?, *comparison, &right.value(scope)?)?
            }
            Self::Between(operands) => {
                all(against_bounds(operands, [Comparison::GreaterOrEqual, Comparison::LessOrEqual], scope)?)?
            }
            Self::Outside(operands) => {
                any(against_bounds(operands, [Comparison::Less, Comparison::Greater], scope)?)?
            }
            Self::In(operand, strings) => scope.test_text(&operand.value(scope)?, |text| {
                strings.binary_search_by(|string| (**string).cmp(text)).is_ok()
            })?,
            Self::Among(operand, items) => {
                let value = operand.value(scope)?;
                let truth = any(items
                    .iter()
                    .map(|item| scope.compare(&value, Comparison::Equal, &item.value(scope)?)))?;
                // To RabbitMQ a null item is merely unequal.
                truth.or((scope.rules == Rules::RabbitMq && !matches!(value, Scalar::Null)).then_some(false))
            }
            Self::Like(operand, pattern) => {
                scope.test_text(&operand.value(scope)?, |text| pattern.matches(text))?
            }
            Self::LikeComputed(operands, escape) => {
                let [operand, pattern] = &**operands;
                let Some(pattern) = pattern.text(scope, "a pattern")? else { return Ok(Scalar::Null) };
                let pattern = grammar::pattern(&pattern, *escape)?;
                scope.test_text(&operand.value(scope)?, |text| pattern.matches(text))?
            }
            Self::IsNull(operand) => Some(matches!(operand.value(scope)?, Scalar::Null | Scalar::Unset)),
            Self::Not(operand) => operand.truth(scope)?.map(|truth| !truth),
            Self::And(operands) => all(operands.iter().map(|operand| operand.truth(scope)))?,
            Self::Or(operands) => any(operands.iter().map(|operand| operand.truth(scope)))?,
        };
        Ok(truth.map_or(Scalar::Null, Scalar::Bool))
    }

    /// Its value, which is to serve as `what`, unless that is null.
    fn text(&self, scope: Scope<'_, '_>, what: &str) -> Evaluated<Option<String>> {
        match self.value(scope)? {
            Scalar::Null | Scalar::Unset => Ok(None),
            Scalar::Text(text) if text.len() <= MOST_CHARACTERS => Ok(Some(text.into_owned())),
            Scalar::Text(_) => Err(format!("{what} is over the limit of {MOST_CHARACTERS} bytes")),
            other => Err(format!("{what} must be a string, not {}", other.noun())),
        }
    }
}

fn against_bounds(
    [value, low, high]: &[Expression; 3],
    [to_low, to_high]: [Comparison; 2],
    scope: Scope<'_, '_>,
) -> Evaluated<[Evaluated<Truth>; 2]> {
    let value = value.value(scope)?;
    Ok([
        scope.compare(&value, to_low, &low.value(scope)?),
        scope.compare(&value, to_high, &high.value(scope)?),
    ])
}

fn all(truths: impl IntoIterator<Item = Evaluated<Truth>>) -> Evaluated<Truth> {
    decided_by(false, truths)
}

fn any(truths: impl IntoIterator<Item = Evaluated<Truth>>) -> Evaluated<Truth> {
    decided_by(true, truths)
}

/// Stops at the first error, or the first `decisive` operand, which outweighs any unknown one.
fn decided_by(decisive: bool, truths: impl IntoIterator<Item = Evaluated<Truth>>) -> Evaluated<Truth> {
    let mut otherwise = Some(!decisive);
    for truth in truths {
        let truth = truth?;
        if truth == Some(decisive) {
            return Ok(truth);
        }
        otherwise = otherwise.and(truth);
    }
    Ok(otherwise)
}
