//! Why bytes could not be decoded, and where.

use std::fmt;

pub(crate) type Result<T, E = DecodeError> = std::result::Result<T, E>;

/// Bytes that are not what the standard, or the caller's [`Limits`](crate::Limits), allow.
// Boxed, so that a successful `Result` on the hot path fits in registers.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct DecodeError(Box<Detail>);

#[derive(Clone, Debug, Eq, PartialEq)]
struct Detail {
    kind: DecodeErrorKind,
    offset: usize,
    expected: &'static str,
    field: Option<&'static str>,
}

/// The broad cause of a [`DecodeError`].
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum DecodeErrorKind {
    /// The input ends inside a value. More bytes might complete it.
    Truncated,
    /// The input breaks the standard's rules, whatever follows it.
    Malformed,
    /// The input may be legal, but is deeper, larger or has more elements than the limits allow.
    LimitExceeded,
}

impl DecodeError {
    /// The broad cause.
    pub fn kind(&self) -> DecodeErrorKind {
        self.0.kind
    }

    /// How many bytes into the input the fault is.
    pub fn offset(&self) -> usize {
        self.0.offset
    }

    /// What should have been at the offset, such as `"a uint"`.
    pub fn expected(&self) -> &'static str {
        self.0.expected
    }

    /// The innermost field that holds the fault, such as `"attach.handle"`.
    pub fn field(&self) -> Option<&'static str> {
        self.0.field
    }

    #[cold]
    pub(crate) fn new(kind: DecodeErrorKind, offset: usize, expected: &'static str) -> Self {
        Self(Box::new(Detail { kind, offset, expected, field: None }))
    }

    #[cold]
    pub(crate) fn malformed(offset: usize, expected: &'static str) -> Self {
        Self::new(DecodeErrorKind::Malformed, offset, expected)
    }

    #[cold]
    pub(crate) fn over_limit(offset: usize, expected: &'static str) -> Self {
        Self::new(DecodeErrorKind::LimitExceeded, offset, expected)
    }

    #[cold]
    pub(crate) fn in_field(mut self, field: &'static str) -> Self {
        self.0.field.get_or_insert(field);
        self
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected {} at offset {}", self.0.expected, self.0.offset)?;
        match self.0.field {
            Some(field) => write!(f, ", in {field}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for DecodeError {}
