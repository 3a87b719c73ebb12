//! A subscription's `Rules`.

use amqp10_router::{Action, ActionSpec, Correlation, Filter, FilterSpec, Literal, Rule};

use super::Names;
use crate::config::Mistake;
use crate::config::json::{Object, Value, expected, text};

/// The router's name for this rule is the empty one.
const DEFAULT_RULE: &str = "$Default";
const MOST_NAME_BYTES: usize = 1024;

pub(super) fn read_all(subscription: &mut Object<'_>) -> Result<Vec<Rule>, Mistake> {
    let mut names = Names::default();
    let objects = subscription.objects("Rules")?;
    if objects.len() > Rule::MOST_PER_SUBSCRIPTION {
        let complaint = format!("expected at most {}, found {}", Rule::MOST_PER_SUBSCRIPTION, objects.len());
        return Err(subscription.mistake("Rules", &complaint));
    }
    let rules = objects.into_iter().map(|mut object| {
        let name = names.read(&mut object, check_name)?;
        object.subject = format!("rule {name:?} of {}", object.subject);
        let mut properties = object.object("Properties")?;
        object.warn_of_other_keys();
        read_rule(name, &mut properties)
    });
    rules.collect()
}

fn check_name(name: &str) -> Result<(), String> {
    if (1..=MOST_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(format!("expected 1 to {MOST_NAME_BYTES} bytes, with no control character"))
}

fn read_rule(name: &str, properties: &mut Object<'_>) -> Result<Rule, Mistake> {
    let kind = properties.get("FilterType", filter_type)?;
    let (sql, correlation) = (properties.object("SqlFilter")?, properties.object("CorrelationFilter")?);
    let mut action = properties.object("Action")?;
    properties.warn_of_other_keys();
    let filter = match kind.ok_or_else(|| properties.lacks("FilterType"))? {
        FilterType::Sql => read_sql(sql)?,
        FilterType::Correlation => {
            let fields = read_correlation(correlation)?;
            // It would match everything, and mostly comes of a mistyped key.
            if fields == Correlation::default() {
                return Err(properties.lacks("CorrelationFilter"));
            }
            Filter::new(FilterSpec::Correlation(Box::new(fields)))
                .map_err(|cause| properties.mistake("CorrelationFilter", &cause.to_string()))?
        }
    };
    let compiled = action.get("SqlExpression", |value| {
        let spec = ActionSpec { text: text(value)?.into(), parameters: Vec::new(), rule_name: name.into() };
        Action::new(spec).map_err(|cause| cause.to_string())
    })?;
    action.warn_of_other_keys();
    let name = if name.eq_ignore_ascii_case(DEFAULT_RULE) { "" } else { name };
    Ok(Rule { name: name.into(), filter: Some(filter), action: compiled, ..Rule::default() })
}

enum FilterType {
    Sql,
    Correlation,
}

fn filter_type(value: &Value<'_>) -> Result<FilterType, String> {
    match text(value).unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "sql" => Ok(FilterType::Sql),
        "correlation" => Ok(FilterType::Correlation),
        _ => Err(expected("\"Sql\" or \"Correlation\"", value)),
    }
}

fn read_sql(mut object: Object<'_>) -> Result<Filter, Mistake> {
    let filter = object.get("SqlExpression", |value| {
        let spec = FilterSpec::AzureSql { text: text(value)?.into(), parameters: Vec::new() };
        Filter::new(spec).map_err(|cause| cause.to_string())
    })?;
    object.warn_of_other_keys();
    filter.ok_or_else(|| object.lacks("SqlExpression"))
}

fn read_correlation(mut object: Object<'_>) -> Result<Correlation, Mistake> {
    let properties = object.object("Properties")?.pairs(literal)?;
    let mut field = |key| object.get(key, |value| text(value).map(str::to_owned));
    let correlation = Correlation {
        correlation_id: field("CorrelationId")?,
        message_id: field("MessageId")?,
        to: field("To")?,
        reply_to: field("ReplyTo")?,
        // The second is what today's SDKs call it.
        subject: field("Label")?.or(field("Subject")?),
        group_id: field("SessionId")?,
        reply_to_group_id: field("ReplyToSessionId")?,
        content_type: field("ContentType")?,
        properties,
    };
    object.warn_of_other_keys();
    Ok(correlation)
}

/// Here quotes count: the string "5" does not equal the number 5.
fn literal(value: &Value<'_>) -> Result<Literal, String> {
    let literal = match value {
        Value::StringLit(string) => Some(string.value.as_ref().into()),
        Value::BooleanLit(switch) => Some(switch.value.into()),
        Value::NumberLit(number) => {
            let fraction = || number.value.parse().ok().filter(|it: &f64| it.is_finite()).map(Into::into);
            number.value.parse::<i64>().ok().map(Into::into).or_else(fraction)
        }
        Value::Object(_) | Value::Array(_) | Value::NullKeyword(_) => None,
    };
    literal.map(Literal).ok_or_else(|| expected("a string, a number, true or false", value))
}
