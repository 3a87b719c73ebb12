//! The values that filters work on, and how they compare and combine.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Rem, Sub};

use amqp10_codec::ValueRef;

/// Times and spans are counted in .NET's ticks, the finest unit that a client sends.
pub(super) const TICKS_PER_MILLISECOND: i128 = 10_000;

pub(super) enum Scalar<'a> {
    /// SQL's null: unknown, and so is any comparison with it.
    Null,
    /// Known to have no value. It equals itself, and differs from all else.
    Unset,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
    Uuid([u8; 16]),
    /// Since 1970.
    Time(i128),
    Span(i128),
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

impl<'a> Scalar<'a> {
    pub(super) fn exact(number: impl Into<i128>) -> Self {
        Self::Number(Number::Exact(number.into()))
    }

    pub(super) fn text(text: &'a str) -> Self {
        Self::Text(text.into())
    }

    pub(super) fn time(millis: impl Into<i128>) -> Self {
        Self::Time(millis.into() * TICKS_PER_MILLISECOND)
    }

    pub(super) fn borrowed(&self) -> Scalar<'_> {
        self.with_contents(Cow::Borrowed, Cow::Borrowed)
    }

    pub(super) fn owned(&self) -> Scalar<'static> {
        self.with_contents(|text| text.to_owned().into(), |bytes| bytes.to_vec().into())
    }

    fn with_contents<'s, 'b>(
        &'s self,
        text: impl FnOnce(&'s str) -> Cow<'b, str>,
        binary: impl FnOnce(&'s [u8]) -> Cow<'b, [u8]>,
    ) -> Scalar<'b> {
        match self {
            Self::Null => Scalar::Null,
            Self::Unset => Scalar::Unset,
            Self::Bool(value) => Scalar::Bool(*value),
            Self::Number(number) => Scalar::Number(*number),
            Self::Text(contents) => Scalar::Text(text(contents)),
            Self::Binary(contents) => Scalar::Binary(binary(contents)),
            Self::Uuid(bytes) => Scalar::Uuid(*bytes),
            Self::Time(ticks) => Scalar::Time(*ticks),
            Self::Span(ticks) => Scalar::Span(*ticks),
            Self::Other => Scalar::Other,
        }
    }

    /// The contents of a string, a binary value or a uuid.
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Binary(bytes) => Some(bytes),
            Self::Uuid(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Its type, for an error.
    pub(super) fn noun(&self) -> &'static str {
        match self {
            Self::Null | Self::Unset => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "a string",
            Self::Binary(_) => "a binary value",
            Self::Uuid(_) => "a uuid",
            Self::Time(_) => "a time",
            Self::Span(_) => "a time span",
            Self::Other => "a compound value",
        }
    }
}

/// As a selector sees it: a timestamp is a number, and types that JMS lacks compare with nothing.
impl<'a> From<ValueRef<'a>> for Scalar<'a> {
    fn from(value: ValueRef<'a>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Bool(value) => Self::Bool(value),
            ValueRef::String(text) | ValueRef::Symbol(text) => Self::text(text),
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

    pub(super) fn double(self) -> f64 {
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
    pub(super) fn test(self, left: &Scalar<'_>, right: &Scalar<'_>) -> Option<bool> {
        self.decide(left, right).unwrap_or(Some(false))
    }

    /// Like `test`, but it gives `None` if it does not apply to these types.
    pub(super) fn decide(self, left: &Scalar<'_>, right: &Scalar<'_>) -> Option<Option<bool>> {
        let equality = |is_equal: bool| !self.needs_order() && is_equal == (self == Self::Equal);
        Some(Some(match (left, right) {
            (Scalar::Null, _) | (_, Scalar::Null) => return Some(None),
            (Scalar::Number(left), Scalar::Number(right)) => self.admits(left.order(*right)),
            (Scalar::Time(left), Scalar::Time(right)) | (Scalar::Span(left), Scalar::Span(right)) => {
                self.admits(left.partial_cmp(right))
            }
            (Scalar::Unset, other) | (other, Scalar::Unset) => equality(matches!(other, Scalar::Unset)),
            _ if self.needs_order() => return None,
            (Scalar::Text(left), Scalar::Text(right)) => equality(left == right),
            (Scalar::Bool(left), Scalar::Bool(right)) => equality(left == right),
            (Scalar::Binary(left), Scalar::Binary(right)) => equality(left == right),
            (Scalar::Uuid(left), Scalar::Uuid(right)) => equality(left == right),
            _ => return None,
        }))
    }

    pub(super) fn admits(self, order: Option<Ordering>) -> bool {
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
    pub(super) fn apply(self, left: &Scalar<'_>, right: &Scalar<'_>) -> Scalar<'static> {
        let (Scalar::Number(left), Scalar::Number(right)) = (left, right) else { return Scalar::Null };
        match left.promote(*right) {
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
