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
pub(crate) use subject::{Facts, Subject};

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
    /// A Service Bus SQL filter.
    AzureSql {
        /// The expression.
        text: String,
        /// The values of its `@name`s, with the `@`.
        parameters: Vec<(String, Literal)>,
    },
    /// A Service Bus correlation filter.
    Correlation(Box<Correlation>),
    /// Matches everything, or nothing.
    Constant(bool),
    /// Matches what each of these matches.
    All(Vec<FilterSpec>),
}

impl FilterSpec {
    fn compile(&self, depth: usize) -> Result<Expression, FilterError> {
        match self {
            Self::Selector(text) => selector::parse(text),
            Self::AzureSql { .. } | Self::Correlation(_) | Self::Constant(_) => selector::parse(""),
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

/// SEAM: an AMQP value in a stored filter.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(from = "()", into = "()")]
pub struct Literal(pub amqp10_codec::Value);

/// Matches when every field that is set is equal.
#[allow(missing_docs)]
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Correlation {
    pub correlation_id: Option<String>,
    pub message_id: Option<String>,
    pub to: Option<String>,
    pub reply_to: Option<String>,
    pub subject: Option<String>,
    pub group_id: Option<String>,
    pub reply_to_group_id: Option<String>,
    pub content_type: Option<String>,
    pub properties: Vec<(String, Literal)>,
}

/// A Service Bus SQL action, as its user wrote it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct ActionSpec {
    /// The statements.
    pub text: String,
    /// The values of its `@name`s, with the `@`.
    pub parameters: Vec<(String, Literal)>,
    /// What each copy gets as its `RuleName` property.
    pub rule_name: String,
}

/// SEAM: to be built.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Action(ActionSpec);

impl Action {
    /// Compiles an action.
    pub fn new(spec: ActionSpec) -> Result<Self, FilterError> {
        Ok(Self(spec))
    }

    /// What it was compiled from.
    pub fn spec(&self) -> &ActionSpec {
        &self.0
    }

    pub(crate) fn apply(&self, _: &Subject<'_>) -> Result<crate::Edits, String> {
        Ok(crate::Edits::default())
    }
}

impl Filter {
    /// SEAM: to be built.
    pub(crate) fn evaluate(&self, subject: &Subject<'_>) -> Result<bool, String> {
        Ok(self.matches(subject))
    }
}
impl From<()> for Literal {
    fn from((): ()) -> Self {
        Self(Default::default())
    }
}
impl From<Literal> for () {
    fn from(_: Literal) {}
}
