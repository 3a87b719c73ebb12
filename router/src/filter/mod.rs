//! Decides which messages a subscription or a consumer wants.
//!
//! A language is a parser ([`selector`]) that turns [`lexer`] tokens into an [`expression`] tree, which
//! [`evaluate`] runs against a [`Subject`]. Only a parser knows its language's keywords and names.
//!
//! Invariant: a tree's depth is bounded by [`MOST_NESTING`], whatever the length of its text, so it is
//! safe to walk and to drop by recursion.

mod error;
mod evaluate;
mod expression;
mod jms;
mod lexer;
mod like;
mod scalar;
mod selector;
mod subject;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use error::FilterError;
use expression::Expression;
pub(crate) use subject::Subject;

// Stored filters are compiled again at start-up, so these bounds may be raised but never lowered.

/// The longest text of one expression, in characters.
const MOST_CHARACTERS: usize = 64 * 1024;
/// How deep parentheses, `NOT` and signs may nest. Chains of operators and `IN` lists do not nest.
const MOST_NESTING: usize = 100;
/// How deep [`FilterSpec::All`] may nest.
const MOST_SPEC_NESTING: usize = 8;

/// A filter as its user wrote it. This is the form that is stored.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FilterSpec {
    /// A JMS message selector. A blank one matches everything.
    Selector(String),
    /// Matches what each of these matches.
    All(Vec<FilterSpec>),
}

impl FilterSpec {
    fn compile(&self, depth: usize) -> Result<Expression, FilterError> {
        match self {
            Self::Selector(text) => selector::parse(text),
            Self::All(_) if depth == MOST_SPEC_NESTING => {
                Err(FilterError::at("", 0, format!("filters are combined more than {depth} levels deep")))
            }
            Self::All(specs) => {
                let parts = specs.iter().map(|spec| spec.compile(depth + 1));
                parts.collect::<Result<_, _>>().map(Expression::And)
            }
        }
    }
}

/// A compiled filter, cheap to clone. It is compared and serialized as its [`FilterSpec`].
#[derive(Clone)]
pub struct Filter(Arc<Compiled>);

struct Compiled {
    spec: FilterSpec,
    condition: Expression,
}

impl Filter {
    /// Compiles a filter.
    pub fn new(spec: FilterSpec) -> Result<Self, FilterError> {
        let condition = spec.compile(0)?;
        Ok(Self(Arc::new(Compiled { spec, condition })))
    }

    /// Compiles a JMS message selector.
    pub fn selector(text: &str) -> Result<Self, FilterError> {
        Self::new(FilterSpec::Selector(text.to_owned()))
    }

    /// What it was compiled from.
    pub fn spec(&self) -> &FilterSpec {
        &self.0.spec
    }

    /// Whether the condition is true of the message. Unknown does not match.
    pub(crate) fn matches(&self, subject: &Subject<'_>) -> bool {
        self.0.condition.truth(subject) == Some(true)
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Filter").field(self.spec()).finish()
    }
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.spec() == other.spec()
    }
}

impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spec().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(FilterSpec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
