//! The tree that every filter language compiles to. A chain of operators is one node, so length adds
//! no depth.

use std::sync::Arc;

use super::azure::Name;
use super::jms::JmsHeader;
use super::like::Pattern;
use super::rabbitmq::{Place, Test};
use super::scalar::{Comparison, Operator, Scalar};

/// What a name in a filter stands for.
pub(super) enum Field {
    /// The application property with exactly this name.
    Property(Box<str>),
    Jms(JmsHeader),
    Azure(Name),
    RabbitMq(Place),
}

pub(super) enum Expression {
    /// Shared, so that a parameter is held once however often it is named.
    Constant(Arc<Scalar<'static>>),
    Field(Field),
    /// The Service Bus property whose name is the operand's value.
    Lookup(Box<Self>),
    Exists(Name),
    NewUuid,
    /// Milliseconds since 1970.
    Now,
    /// The place has a value, and it passes. Never unknown.
    Holds(Place, Test),
    /// The operand, in which an operator that does not apply to its values is an error.
    Strict(Box<Self>),
    /// The operand, in which operators work as RabbitMQ's do.
    RabbitMq(Box<Self>),
    /// The first operand, then each step applied from left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    Compare(Box<Self>, Comparison, Box<Self>),
    /// The value, and its lower and upper bounds.
    Between(Box<[Self; 3]>),
    /// Not the negation of `Between`: both are false of a value that has no order.
    Outside(Box<[Self; 3]>),
    /// The strings are sorted.
    In(Box<Self>, Vec<Box<str>>),
    /// `In`, for a list of any expressions.
    Among(Box<Self>, Vec<Self>),
    Like(Box<Self>, Box<Pattern>),
    /// The value, a pattern that is not known beforehand, and its escape character.
    LikeComputed(Box<[Self; 2]>, Option<char>),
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

impl From<Scalar<'static>> for Expression {
    fn from(value: Scalar<'static>) -> Self {
        Self::Constant(Arc::new(value))
    }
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
            Self::Constant(value) => match **value {
                Scalar::Bool(_) => Kind::Bool,
                Scalar::Number(_) => Kind::Number,
                Scalar::Text(_) => Kind::Text,
                _ => Kind::Any,
            },
            Self::Field(_) | Self::Lookup(_) | Self::NewUuid => Kind::Any,
            Self::Strict(operand) | Self::RabbitMq(operand) => operand.kind(),
            Self::Arithmetic(..) | Self::Now => Kind::Number,
            Self::Exists(_)
            | Self::Holds(..)
            | Self::Among(..)
            | Self::LikeComputed(..)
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
