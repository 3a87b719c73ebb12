//! Decides which messages a subscription or a consumer wants.
//!
//! A language ([`selector`], [`azure`], [`rabbitmq`]) adds its names and values to the one [`grammar`], which turns
//! [`lexer`] tokens into an [`expression`] tree. [`evaluate`] runs that against a [`Subject`].
//!
//! Invariant: a tree's depth is bounded by [`MOST_NESTING`], whatever the length of its text, so it is
//! safe to walk and to drop by recursion.

mod azure;
mod error;
mod evaluate;
mod expression;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod grammar;
mod jms;
mod lexer;
mod like;
mod literal;
mod rabbitmq;
mod scalar;
mod selector;
mod strict;
mod subject;
mod terms;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use azure::{Action, ActionSpec, Correlation};
pub use error::FilterError;
use evaluate::Scope;
use expression::Expression;
pub use literal::Literal;
use scalar::Scalar;
pub(crate) use subject::{Facts, Subject};

// Stored filters are compiled again at start-up, so these bounds may be raised but never lowered.

/// The longest text of one expression, in characters.
const MOST_CHARACTERS: usize = 64 * 1024;
/// How deep parentheses, `NOT` and signs may nest. Chains of operators and `IN` lists do not nest.
const MOST_NESTING: usize = 100;
/// How deep [`FilterSpec::All`] may nest.
const MOST_SPEC_NESTING: usize = 8;
/// The most entries of a filter that is a map. Each is a search of the message.
const MOST_ENTRIES: usize = 256;

/// A filter as its user wrote it. This is the form that is stored.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FilterSpec {
    /// A JMS message selector. A blank one matches everything.
    Selector(String),
    /// A Service Bus SQL filter.
    AzureSql {
        /// The expression.
        text: String,
        /// The values of its `@name`s, with the `@`.
        parameters: Vec<(String, Literal)>,
    },
    /// A Service Bus correlation filter.
    Correlation(Box<Correlation>),
    /// RabbitMQ's SQL filter.
    #[serde(rename = "rabbitmq-sql")]
    RabbitMqSql(String),
    /// Fields of the properties section, such as `group-id`, and the value that each must have. A string
    /// `&p:x` asks for the prefix `x`, `&s:x` for that suffix, and `&&x` for `&x`. Null asks for nothing.
    Properties(Vec<(String, Literal)>),
    /// The same for application properties, where null asks only that the property is there.
    ApplicationProperties(Vec<(String, Literal)>),
    /// Matches by the message annotation `x-stream-filter-value`.
    StreamValues {
        /// Those that are wanted.
        values: Vec<String>,
        /// A message with no such annotation matches too.
        match_unfiltered: bool,
    },
    /// A binding to a headers exchange.
    Headers {
        /// All of the binding's arguments, with any `x-match`.
        arguments: Vec<(String, Literal)>,
    },
    /// Matches everything, or nothing.
    Constant(bool),
    /// Matches what each of these matches.
    All(Vec<FilterSpec>),
}

impl FilterSpec {
    fn compile(&self, depth: usize) -> Result<Expression, FilterError> {
        match self {
            Self::Selector(text) => selector::parse(text),
            Self::AzureSql { text, parameters } => azure::parse(text, parameters),
            Self::Correlation(correlation) => correlation.compile(),
            Self::RabbitMqSql(text) => rabbitmq::parse(text),
            Self::Properties(fields) => rabbitmq::properties(fields),
            Self::ApplicationProperties(entries) => rabbitmq::application_properties(entries),
            Self::StreamValues { values, match_unfiltered } => {
                rabbitmq::stream_values(values, *match_unfiltered)
            }
            Self::Headers { arguments } => rabbitmq::headers(arguments),
            Self::Constant(verdict) => Ok(Scalar::Bool(*verdict).into()),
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

    /// If it can match only messages that have one of some [`terms`], those.
    pub(crate) fn terms(&self, crowd: terms::Crowd<'_>) -> Option<Vec<u64>> {
        terms::of_condition(&self.0.condition, crowd)
    }

    /// Whether the condition is true of the message, or why it cannot be told. Unknown is false.
    pub(crate) fn evaluate(&self, subject: &Subject<'_>) -> Result<bool, String> {
        Ok(self.0.condition.truth(Scope::of(subject))? == Some(true))
    }

    /// The same, where a message that it cannot be evaluated on does not match.
    pub(crate) fn matches(&self, subject: &Subject<'_>) -> bool {
        self.evaluate(subject).unwrap_or(false)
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
