//! The values that filters work on, and how they compare and combine.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Rem, Sub};

use amqp10_codec::ValueRef;

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(&'a str),
    /// Present, but of a type that compares with nothing.
    Other,
}

/// Two numbers of different kinds are both taken as the later kind, as in Java.
#[derive(Clone, Copy)]
pub(super) enum Number {
    /// Wide enough for both a long and a ulong.
    Exact(i128),
    Float(f32),
    Double(f64),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

enum Promoted {
    Exact(i128, i128),
    Float(f32, f32),
    Double(f64, f64),
}

impl Scalar<'_> {
    pub(super) fn exact(number: impl Into<i128>) -> Self {
        Self::Number(Number::Exact(number.into()))
    }
}

impl<'a> From<ValueRef<'a>> for Scalar<'a> {
    fn from(value: ValueRef<'a>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Bool(value) => Self::Bool(value),
            ValueRef::String(text) | ValueRef::Symbol(text) => Self::Text(text),
            ValueRef::Float(number) => Self::Number(Number::Float(number)),
            ValueRef::Double(number) => Self::Number(Number::Double(number)),
            ValueRef::Ulong(number) => Self::exact(number),
            ValueRef::Timestamp(millis) => Self::exact(millis),
            _ => value.as_i64().map_or(Self::Other, Self::exact),
        }
    }
}

impl Number {
    fn promote(self, other: Self) -> Promoted {
        match (self, other) {
            (Self::Exact(left), Self::Exact(right)) => Promoted::Exact(left, right),
            (Self::Exact(left), Self::Float(right)) => Promoted::Float(left as f32, right),
            (Self::Float(left), Self::Exact(right)) => Promoted::Float(left, right as f32),
            (Self::Float(left), Self::Float(right)) => Promoted::Float(left, right),
            (Self::Double(_), _) | (_, Self::Double(_)) => Promoted::Double(self.double(), other.double()),
        }
    }

    fn double(self) -> f64 {
        match self {
            Self::Exact(number) => number as f64,
            Self::Float(number) => number.into(),
            Self::Double(number) => number,
        }
    }

    fn order(self, other: Self) -> Option<Ordering> {
        match self.promote(other) {
            Promoted::Exact(left, right) => left.partial_cmp(&right),
            Promoted::Float(left, right) => left.partial_cmp(&right),
            Promoted::Double(left, right) => left.partial_cmp(&right),
        }
    }
}

impl Comparison {
    pub(super) fn needs_order(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    /// Unknown if either side is null. False between unlike types, even for `NotEqual`.
    pub(super) fn test(self, left: Scalar<'_>, right: Scalar<'_>) -> Option<bool> {
        let wants_equal = self == Self::Equal;
        Some(match (left, right) {
            (Scalar::Null, _) | (_, Scalar::Null) => return None,
            (Scalar::Number(left), Scalar::Number(right)) => self.admits(left.order(right)),
            _ if self.needs_order() => false,
            (Scalar::Text(left), Scalar::Text(right)) => (left == right) == wants_equal,
            (Scalar::Bool(left), Scalar::Bool(right)) => (left == right) == wants_equal,
            _ => false,
        })
    }

    fn admits(self, order: Option<Ordering>) -> bool {
        // NaN has no order, and differs from everything.
        let Some(order) = order else { return self == Self::NotEqual };
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

impl Operator {
    /// Null unless both sides are numbers, and for an exact result that is undefined or not a long.
    pub(super) fn apply(self, left: Scalar<'_>, right: Scalar<'_>) -> Scalar<'static> {
        let (Scalar::Number(left), Scalar::Number(right)) = (left, right) else { return Scalar::Null };
        match left.promote(right) {
            Promoted::Exact(left, right) => self.exact(left, right).map_or(Scalar::Null, Scalar::exact),
            Promoted::Float(left, right) => Scalar::Number(Number::Float(self.approximate(left, right))),
            Promoted::Double(left, right) => Scalar::Number(Number::Double(self.approximate(left, right))),
        }
    }

    fn exact(self, left: i128, right: i128) -> Option<i64> {
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
        };
        result?.try_into().ok()
    }

    fn approximate<T>(self, left: T, right: T) -> T
    where
        T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T> + Rem<Output = T>,
    {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
        }
    }
}
