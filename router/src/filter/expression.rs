//! The tree that every filter language compiles to. A chain of operators is one node, so length adds
//! no depth.

use super::like::Pattern;
use super::scalar::{Comparison, Number, Operator};
use super::subject::Field;

pub(super) enum Expression {
    Null,
    Bool(bool),
    Number(Number),
    Text(Box<str>),
    Field(Field),
    /// The first operand, then each step applied from left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    Compare(Box<Self>, Comparison, Box<Self>),
    /// The value, and its lower and upper bounds.
    Between(Box<[Self; 3]>),
    /// Not the negation of `Between`: both are false of a value that has no order.
    Outside(Box<[Self; 3]>),
    /// The strings are sorted.
    In(Box<Self>, Vec<Box<str>>),
    Like(Box<Self>, Box<Pattern>),
    IsNull(Box<Self>),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
}

/// What an expression gives when it is not null, as far as can be told without a message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Any,
    Bool,
    Number,
    Text,
}

impl Expression {
    pub(super) fn one_of(self, mut strings: Vec<Box<str>>) -> Self {
        strings.sort_unstable();
        Self::In(Box::new(self), strings)
    }

    pub(super) fn negated_if(self, negated: bool) -> Self {
        if negated { Self::Not(Box::new(self)) } else { self }
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Null | Self::Field(_) => Kind::Any,
            Self::Number(_) | Self::Arithmetic(..) => Kind::Number,
            Self::Text(_) => Kind::Text,
            Self::Bool(_)
            | Self::Compare(..)
            | Self::Between(_)
            | Self::Outside(_)
            | Self::In(..)
            | Self::Like(..)
            | Self::IsNull(_)
            | Self::Not(_)
            | Self::And(_)
            | Self::Or(_) => Kind::Bool,
        }
    }
}
