//! SQL actions, which say how a rule's copy of a message differs from the original.
//!
//! ```text
//! action = { ( SET name = or | REMOVE name ) [ ; | , ] }
//! ```

use std::fmt;
use std::sync::Arc;

use amqp10_codec::Value;
use serde::{Deserialize, Serialize};

use super::names::{Changes, Name, PARTITION_KEY, System, find};
use super::sql::{Sql, name};
use super::types::{converted, natural, spelled};
use crate::Edits;
use crate::filter::error::excerpt;
use crate::filter::evaluate::{Evaluated, Rules, Scope};
use crate::filter::expression::{Expression, Field};
use crate::filter::grammar::{self, Parsed};
use crate::filter::lexer::{Class, Lexer};
use crate::filter::scalar::Scalar;
use crate::filter::{FilterError, Literal, Subject};

/// Azure allows 32.
const MOST_STATEMENTS: usize = 128;
/// What the values that one action sets on one message may add up to.
const MOST_BYTES_SET: usize = 64 * 1024;
const RULE_NAME: &str = "RuleName";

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

/// A compiled action, cheap to clone. It is compared and serialized as its [`ActionSpec`].
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "ActionSpec", into = "ActionSpec")]
pub struct Action(Arc<Compiled>);

struct Compiled {
    spec: ActionSpec,
    statements: Vec<Statement>,
}

enum Statement {
    Set(Box<str>, Expression),
    Remove(Box<str>),
    /// By its [`System::key`]. To remove one is to set it to null.
    SetSystem(&'static str, Expression),
}

impl Action {
    /// Compiles an action.
    pub fn new(spec: ActionSpec) -> Result<Self, FilterError> {
        let (sql, mut lexer, mut statements) =
            (Sql::new(&spec.parameters)?, Lexer::new(&spec.text)?, Vec::new());
        while lexer.peek().class != Class::End {
            if statements.len() == MOST_STATEMENTS {
                return Err(
                    lexer.error(lexer.peek(), format!("an action may have {MOST_STATEMENTS} statements"))
                );
            }
            statements.push(Statement::parse(&sql, &mut lexer)?);
            lexer.accept_any(&[(";", ()), (",", ())])?;
        }
        Ok(Self(Arc::new(Compiled { spec, statements })))
    }

    /// What it was compiled from.
    pub fn spec(&self) -> &ActionSpec {
        &self.0.spec
    }

    /// The edits that make this rule's copy of the message, or why there can be none.
    pub(crate) fn apply(&self, subject: &Subject<'_>) -> Result<Edits, String> {
        let mut changes = Changes::default();
        for statement in &self.0.statements {
            statement.run(subject, &mut changes)?;
            let properties = changes.properties.iter().filter_map(|it| it.1.as_ref()).map(Vec::len);
            let system = changes.system.iter().filter_map(|it| it.1.as_ref()).map(String::len);
            if properties.chain(system).sum::<usize>() > MOST_BYTES_SET {
                return Err(format!("the values that it sets are over the limit of {MOST_BYTES_SET} bytes"));
            }
        }
        let mut edits = Edits::default();
        for (name, bytes) in changes.properties {
            let value = bytes.map_or_else(|| Ok(Edits::removal()), |bytes| Value::decode(&bytes));
            edits.properties.insert(name, value.map_err(|error| error.to_string())?);
        }
        for (key, text) in changes.system {
            let section = if key == PARTITION_KEY { &mut edits.annotations } else { &mut edits.fields };
            section.insert(key, text.map_or_else(Edits::removal, Value::String));
        }
        edits.properties.insert(RULE_NAME, self.spec().rule_name.as_str());
        Ok(edits)
    }
}

impl Statement {
    fn parse(sql: &Sql, lexer: &mut Lexer<'_>) -> Parsed<Self> {
        let sets = lexer.accept_any(&[("SET", true), ("REMOVE", false)])?;
        let sets = sets.ok_or_else(|| lexer.expected("SET or REMOVE"))?;
        let (start, name) = (lexer.peek(), name(lexer)?);
        let value =
            sets.then(|| lexer.require("=", "`=`").and_then(|()| grammar::or(sql, lexer))).transpose()?;
        Ok(match (name, value) {
            (Name::User(name), Some(value)) => Self::Set(name, value),
            (Name::User(name), None) => Self::Remove(name),
            (Name::System(system), value) => {
                let key = system
                    .key()
                    .ok_or_else(|| lexer.error(start, "an action cannot change this system property"))?;
                Self::SetSystem(key, value.unwrap_or_else(|| Scalar::Unset.into()))
            }
        })
    }

    /// To set a property to an unknown value leaves it as it is.
    fn run(&self, subject: &Subject<'_>, changes: &mut Changes) -> Evaluated<()> {
        let scope = Scope { subject, changes, rules: Rules::Strict };
        match self {
            Self::Set(name, expression) => {
                if let Some((name, value)) = assignment(name, expression, scope)? {
                    put(&mut changes.properties, name, Some(Literal(value).encoded()));
                }
            }
            Self::Remove(name) => {
                if let Some(name) = find(name, scope).map(|(name, _)| name.to_owned()) {
                    put(&mut changes.properties, name, None);
                }
            }
            Self::SetSystem(key, expression) => {
                let text = match expression.value(scope)? {
                    Scalar::Null => return Ok(()),
                    Scalar::Unset => None,
                    value => Some(
                        spelled(&value).ok_or_else(|| format!("{key} cannot be set to {}", value.noun()))?,
                    ),
                };
                // It goes out as a symbol.
                if Some(*key) == System::ContentType.key() && text.as_ref().is_some_and(|it| !it.is_ascii()) {
                    return Err("content-type must be ASCII".into());
                }
                put(&mut changes.system, key, text);
            }
        }
        Ok(())
    }
}

/// A property that exists keeps its spelling and its type.
fn assignment(
    name: &str,
    expression: &Expression,
    scope: Scope<'_, '_>,
) -> Evaluated<Option<(String, Value)>> {
    let (value, old) = (expression.value(scope)?, find(name, scope));
    let new = match (&value, old, expression) {
        (Scalar::Null, ..) => return Ok(None),
        (_, Some((_, old)), _) => converted(&value, old),
        (_, None, Expression::Field(Field::Azure(Name::User(source)))) => {
            find(source, scope).map(|it| it.1.to_owned())
        }
        (_, None, _) => natural(&value),
    };
    let new =
        new.ok_or_else(|| format!("{} is given {} that its type cannot hold", excerpt(name), value.noun()))?;
    Ok(Some((old.map_or(name, |(name, _)| name).to_owned(), new)))
}

fn put<K: PartialEq, V>(entries: &mut Vec<(K, V)>, key: K, value: V) {
    entries.retain(|(other, _)| *other != key);
    entries.push((key, value));
}

impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Action").field(self.spec()).finish()
    }
}

impl PartialEq for Action {
    fn eq(&self, other: &Self) -> bool {
        self.spec() == other.spec()
    }
}

impl TryFrom<ActionSpec> for Action {
    type Error = FilterError;

    fn try_from(spec: ActionSpec) -> Result<Self, FilterError> {
        Self::new(spec)
    }
}

impl From<Action> for ActionSpec {
    fn from(action: Action) -> Self {
        action.spec().clone()
    }
}
