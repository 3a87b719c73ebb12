//! Hashes of application properties, by which bindings that cannot match a message are passed over.
//!
//! Invariant: if a condition has terms and is true of a message, the message has one of them. The
//! reverse need not hold, so a collision costs only an evaluation.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::expression::{Expression, Field};
use super::rabbitmq::{self, Place, Test};
use super::scalar::{Comparison, Number, Scalar};
use crate::Edited;

/// What a term says of the property that it names.
#[derive(Hash)]
enum Trait<'a> {
    Present,
    Bool(bool),
    Exact(i128),
    Approximate(u64),
    Bytes(&'a [u8]),
}

impl<'a> Trait<'a> {
    fn of(value: &'a Scalar<'_>) -> Option<Self> {
        match value {
            Scalar::Bool(value) => Some(Self::Bool(*value)),
            Scalar::Number(Number::Exact(number)) => Some(Self::Exact(*number)),
            Scalar::Number(number) => Some(Self::approximate(number.double())),
            _ => value.bytes().map(Self::Bytes),
        }
    }

    fn approximate(number: f64) -> Self {
        // The sum turns -0.0 into 0.0, which it equals.
        Self::Approximate((number + 0.0).to_bits())
    }

    fn term(&self, name: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        (name, self).hash(&mut hasher);
        hasher.finish()
    }
}

/// How many bindings have a term already. Where a filter has a choice, it takes the rarest.
pub(super) type Crowd<'a> = &'a dyn Fn(u64) -> usize;

struct Needs {
    terms: Vec<u64>,
    /// Some term asks only for a name, which many messages are likely to have.
    is_broad: bool,
}

impl Needs {
    fn present(name: &str) -> Self {
        Self { terms: vec![Trait::Present.term(name)], is_broad: true }
    }

    fn one_of<'a>(name: &str, traits: impl IntoIterator<Item = Trait<'a>>) -> Self {
        Self { terms: traits.into_iter().map(|it| it.term(name)).collect(), is_broad: false }
    }

    fn equal(name: &str, wanted: &Scalar<'_>) -> Self {
        match Trait::of(wanted) {
            // An integer equals the float and the double that it rounds to.
            Some(exact @ Trait::Exact(number)) => {
                let rounded = [f64::from(number as f32), number as f64].map(Trait::approximate);
                Self::one_of(name, rounded.into_iter().chain([exact]))
            }
            // Many integers round to one large double.
            Some(Trait::Approximate(_)) | None => Self::present(name),
            Some(other) => Self::one_of(name, [other]),
        }
    }

    fn of(condition: &Expression, crowd: Crowd<'_>) -> Option<Self> {
        use Expression::{And, Compare, Constant, Holds, In, Or};

        match condition {
            Holds(Place::Property(name), Test::Equal(wanted)) => Some(Self::equal(name, wanted)),
            Holds(Place::Property(name), _) => Some(Self::present(name)),
            Compare(left, Comparison::Equal, right) => match (&**left, &**right) {
                (field, Constant(wanted)) | (Constant(wanted), field) => {
                    Some(Self::equal(property(field)?, wanted))
                }
                _ => None,
            },
            In(field, strings) => {
                Some(Self::one_of(property(field)?, strings.iter().map(|it| Trait::Bytes(it.as_bytes()))))
            }
            And(parts) => {
                let choices = parts.iter().filter_map(|part| Self::of(part, crowd));
                choices.min_by_key(|needs| {
                    (needs.terms.iter().map(|term| crowd(*term)).sum::<usize>(), needs.is_broad)
                })
            }
            Or(parts) => {
                parts.iter().try_fold(Self { terms: Vec::new(), is_broad: false }, |mut all, part| {
                    let needs = Self::of(part, crowd)?;
                    all.terms.extend(needs.terms);
                    all.is_broad |= needs.is_broad;
                    Some(all)
                })
            }
            _ => None,
        }
    }
}

fn property(operand: &Expression) -> Option<&str> {
    if let Expression::Field(Field::Property(name)) = operand { Some(name) } else { None }
}

fn distinct(mut terms: Vec<u64>) -> Vec<u64> {
    terms.sort_unstable();
    terms.dedup();
    terms
}

pub(super) fn of_condition(condition: &Expression, crowd: Crowd<'_>) -> Option<Vec<u64>> {
    Needs::of(condition, crowd).map(|needs| distinct(needs.terms))
}

/// Each once, so that a message cannot multiply its candidates by repeating a property.
pub(super) fn of_message(message: &Edited<'_>) -> Vec<u64> {
    let mut terms = Vec::new();
    for (name, value) in message.every_property() {
        terms.push(Trait::Present.term(name));
        terms.extend(Trait::of(&rabbitmq::scalar(value)).map(|it| it.term(name)));
    }
    distinct(terms)
}
