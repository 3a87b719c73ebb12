//! The filters that are given as values and not as text.

use amqp10_codec::{Value, ValueRef};

use super::names::{Place, scalar};
use super::operators::compare;
use crate::filter::azure::check_size;
use crate::filter::error::{FilterError, excerpt};
use crate::filter::expression::{Expression, Field};
use crate::filter::grammar::Parsed;
use crate::filter::scalar::{Comparison, Scalar};
use crate::filter::{Literal, MOST_ENTRIES};

const MATCH_MODE: &str = "x-match";
const STREAM_VALUE: &str = "x-stream-filter-value";

/// What is asked of a value that is there.
pub(in crate::filter) enum Test {
    Present,
    Equal(Scalar<'static>),
    /// Equal in type too. It is for the types that have no [`Scalar`].
    Identical(Box<Value>),
    Prefix(Box<str>),
    Suffix(Box<str>),
}

impl Test {
    fn equal(wanted: &Value) -> Self {
        match wanted.as_scalar().map_or(Scalar::Other, scalar) {
            Scalar::Null => Self::Present,
            Scalar::Other => Self::Identical(Box::new(wanted.clone())),
            wanted => Self::Equal(wanted.owned()),
        }
    }

    /// The entry of a properties or application-properties filter.
    fn of_entry(name: &str, wanted: &Value) -> Parsed<Self> {
        if wanted.as_scalar().is_none() {
            return Err(invalid(format!("the value of {} is not of a simple type", excerpt(name))));
        }
        let text = wanted.as_str().unwrap_or_default();
        Ok(if let Some(prefix) = text.strip_prefix("&p:") {
            Self::Prefix(prefix.into())
        } else if let Some(suffix) = text.strip_prefix("&s:") {
            Self::Suffix(suffix.into())
        } else if text.starts_with("&&") {
            Self::Equal(Scalar::text(&text[1..]).owned())
        } else {
            Self::equal(wanted)
        })
    }

    pub(in crate::filter) fn passes(&self, value: ValueRef<'_>) -> bool {
        let found = scalar(value);
        match self {
            Self::Present => true,
            Self::Equal(wanted) => compare(&found, Comparison::Equal, wanted) == Some(true),
            Self::Identical(wanted) => matches!(found, Scalar::Other) && value.to_owned() == **wanted,
            Self::Prefix(prefix) => found.bytes().is_some_and(|it| it.starts_with(prefix.as_bytes())),
            Self::Suffix(suffix) => found.bytes().is_some_and(|it| it.ends_with(suffix.as_bytes())),
        }
    }
}

fn invalid(problem: String) -> FilterError {
    FilterError::at("", 0, problem)
}

/// Whatever passes is bounded, and can be read back from the store.
fn check(entries: &[(String, Literal)]) -> Parsed<()> {
    if entries.len() > MOST_ENTRIES {
        return Err(invalid(format!("{} entries are over the limit of {MOST_ENTRIES}", entries.len())));
    }
    let mut size = 0;
    for (name, literal) in entries {
        let bytes = literal.encoded();
        size += name.len() + bytes.len();
        check_size(size)?;
        Value::decode(&bytes)
            .map_err(|cause| invalid(format!("the value of {} cannot be stored: {cause}", excerpt(name))))?;
    }
    Ok(())
}

pub(in crate::filter) fn properties(fields: &[(String, Literal)]) -> Parsed {
    check(fields)?;
    let mut conditions = Vec::new();
    for (name, Literal(wanted)) in fields {
        let place = Place::field(name, "-").map_err(invalid)?;
        // A field that is not set is null, so null asks for nothing.
        if !wanted.is_null() {
            conditions.push(Expression::Holds(place, Test::of_entry(name, wanted)?));
        }
    }
    Ok(Expression::And(conditions))
}

pub(in crate::filter) fn application_properties(entries: &[(String, Literal)]) -> Parsed {
    check(entries)?;
    let conditions = entries.iter().map(|(name, Literal(wanted))| {
        Ok(Expression::Holds(Place::Property(name.as_str().into()), Test::of_entry(name, wanted)?))
    });
    conditions.collect::<Parsed<_>>().map(Expression::And)
}

pub(in crate::filter) fn headers(arguments: &[(String, Literal)]) -> Parsed {
    check(arguments)?;
    let mode = arguments.iter().find(|(name, _)| name == MATCH_MODE);
    let (needs_all, counts_x) = match mode.map_or(Some("all"), |(_, Literal(mode))| mode.as_str()) {
        Some("all") => (true, false),
        Some("any") => (false, false),
        Some("all-with-x") => (true, true),
        Some("any-with-x") => (false, true),
        other => {
            let found = other.map_or_else(|| "a value that is not a string".into(), excerpt);
            return Err(invalid(format!(
                "{MATCH_MODE} must be all, any, all-with-x or any-with-x, found {found}"
            )));
        }
    };
    let conditions = arguments.iter().filter_map(|(name, Literal(wanted))| {
        let place = match name.as_str() {
            name if !name.starts_with("x-") => Place::Property(name.into()),
            name if counts_x && name != MATCH_MODE => Place::PropertyOrAnnotation(name.into()),
            _ => return None,
        };
        Some(Expression::Holds(place, Test::equal(wanted)))
    });
    Ok(if needs_all { Expression::And(conditions.collect()) } else { Expression::Or(conditions.collect()) })
}

pub(in crate::filter) fn stream_values(values: &[String], match_unfiltered: bool) -> Parsed {
    // Each counts for a byte more than its length, so that empty ones are bounded too.
    check_size(values.iter().map(|value| value.len() + 1).sum())?;
    let annotation = || Expression::Field(Field::RabbitMq(Place::Annotation(STREAM_VALUE)));
    let mut conditions = vec![annotation().one_of(values.iter().map(|it| it.as_str().into()).collect())];
    conditions.extend(match_unfiltered.then(|| Expression::IsNull(Box::new(annotation()))));
    Ok(Expression::Or(conditions))
}
