//! The `$management` operations on a subscription's rules.

use amqp10_codec::{AmqpError, Value};
use amqp10_router::{
    Action, ActionSpec, Address, Correlation, Destination, Filter, FilterSpec, Host, Literal, Refusal, Rule,
    RuleInfo,
};

use super::arguments::Arguments;
use super::errors::bad_argument;
use super::management::{Answer, map, refused};
use super::{shown_rule_name, stored_rule_name};

const RULE: u64 = 0x137_0000_0004;
const NO_ACTION: u64 = 0x137_0000_0005;
const SQL_ACTION: u64 = 0x137_0000_0006;
// The filters' codes really are a digit shorter.
const SQL_FILTER: u64 = 0x13_7000_0006;
const TRUE_FILTER: u64 = 0x13_7000_0007;
const FALSE_FILTER: u64 = 0x13_7000_0008;
const CORRELATION_FILTER: u64 = 0x13_7000_0009;
const COMPATIBILITY_LEVEL: Value = Value::Int(20);

const CORRELATION_KEYS: [&str; 8] = [
    "correlation-id",
    "message-id",
    "to",
    "reply-to",
    "label",
    "session-id",
    "reply-to-session-id",
    "content-type",
];

pub(super) fn add(host: &Host, entity: &Destination, arguments: Arguments<'_>) -> Result<Answer, AmqpError> {
    let rule = requested_rule(arguments)?;
    let name = rule.name.clone();
    host.add_rule(Address::parse(entity.name()), rule).map_err(|refusal| refused_rule(refusal, &name))?;
    Ok(Answer::default().after(host.flush()))
}

pub(super) fn remove(
    host: &Host,
    entity: &Destination,
    arguments: Arguments<'_>,
) -> Result<Answer, AmqpError> {
    let name = rule_name(arguments)?;
    host.remove_rule(Address::parse(entity.name()), name).map_err(|refusal| refused_rule(refusal, name))?;
    Ok(Answer::default().after(host.flush()))
}

pub(super) fn enumerate(
    host: &Host,
    entity: &Destination,
    arguments: Arguments<'_>,
) -> Result<Answer, AmqpError> {
    let (skip, top) = (arguments.count("skip")?.unwrap_or(0), arguments.count("top")?.unwrap_or(usize::MAX));
    let rules = host.rules(Address::parse(entity.name())).map_err(refused)?;
    let rules = rules.iter().skip(skip).take(top).map(|rule| map([("rule-description", describe(rule))]));
    // Even an empty list goes with 200: the .NET SDK reads the rules under no other status.
    Ok(Answer::of([("rules", Value::List(rules.collect()))]).after(host.flush()))
}

/// The error names the rule as the client does.
fn refused_rule(refusal: Refusal, name: &str) -> AmqpError {
    refused(match refusal {
        Refusal::Exists(it) if it == name => Refusal::Exists(shown_rule_name(name).to_owned()),
        Refusal::NotFound(it) if it == name => Refusal::NotFound(shown_rule_name(name).to_owned()),
        other => other,
    })
}

fn rule_name(arguments: Arguments<'_>) -> Result<&str, AmqpError> {
    let name = arguments
        .required("rule-name", "a string that is not empty", |it| it.as_str().filter(|it| !it.is_empty()))?;
    Ok(stored_rule_name(name))
}

fn requested_rule(arguments: Arguments<'_>) -> Result<Rule, AmqpError> {
    let name = rule_name(arguments)?;
    let description =
        arguments.required("rule-description", "a map", |it| it.as_map().map(|_| Arguments(it)))?;
    let spec = match (description.map("sql-filter")?, description.map("correlation-filter")?) {
        (Some(sql), None) => {
            let text = sql.required("expression", "a string", Value::as_str)?;
            FilterSpec::AzureSql { text: text.to_owned(), parameters: Vec::new() }
        }
        (None, Some(fields)) => FilterSpec::Correlation(Box::new(correlation(fields)?)),
        _ => return Err(bad_argument("a rule needs either a 'sql-filter' or a 'correlation-filter'")),
    };
    let filter =
        Filter::new(spec).map_err(|error| bad_argument(format!("the filter is not valid {error}")))?;
    let statements =
        description.map("sql-rule-action")?.map(|it| it.text("expression")).transpose()?.flatten();
    let action = statements.filter(|text| !text.trim().is_empty()).map(|text| {
        let rule_name = shown_rule_name(name).to_owned();
        Action::new(ActionSpec { text: text.to_owned(), parameters: Vec::new(), rule_name })
            .map_err(|error| bad_argument(format!("the action is not valid {error}")))
    });
    Ok(Rule { name: name.to_owned(), filter: Some(filter), action: action.transpose()?, ..Rule::default() })
}

fn correlation(fields: Arguments<'_>) -> Result<Correlation, AmqpError> {
    // To pass over a condition would let in messages that the rule is meant to keep out.
    let is_known = |key: &str| key == "properties" || CORRELATION_KEYS.contains(&key);
    let entries = fields.0.as_map().unwrap_or_default();
    if entries.iter().any(|(key, value)| !value.is_null() && !key.as_str().is_some_and(is_known)) {
        let known = CORRELATION_KEYS.join(", ");
        return Err(bad_argument(format!("a 'correlation-filter' may have only {known} and properties")));
    }
    let [correlation_id, message_id, to, reply_to, subject, group_id, reply_to_group_id, content_type] =
        CORRELATION_KEYS.map(|key| fields.text(key).map(|text| text.map(str::to_owned)));
    Ok(Correlation {
        correlation_id: correlation_id?,
        message_id: message_id?,
        to: to?,
        reply_to: reply_to?,
        subject: subject?,
        group_id: group_id?,
        reply_to_group_id: reply_to_group_id?,
        content_type: content_type?,
        properties: fields
            .fields("properties")?
            .into_iter()
            .map(|(name, value)| (name, Literal(value)))
            .collect(),
    })
}

fn described(code: u64, fields: impl IntoIterator<Item = Value>) -> Value {
    Value::described(code, Value::List(fields.into_iter().collect()))
}

fn describe(RuleInfo { rule, created, .. }: &RuleInfo) -> Value {
    let filter = describe_filter(rule.filter.as_ref().map_or(&FilterSpec::Constant(true), Filter::spec));
    let action = match &rule.action {
        Some(action) => described(SQL_ACTION, [action.spec().text.as_str().into(), COMPATIBILITY_LEVEL]),
        None => described(NO_ACTION, []),
    };
    described(RULE, [filter, action, shown_rule_name(&rule.name).into(), Value::Timestamp(created.to_amqp())])
}

fn describe_filter(spec: &FilterSpec) -> Value {
    match spec {
        FilterSpec::Constant(true) => described(TRUE_FILTER, []),
        FilterSpec::Constant(false) => described(FALSE_FILTER, []),
        FilterSpec::Correlation(it) => {
            let fields = [
                &it.correlation_id,
                &it.message_id,
                &it.to,
                &it.reply_to,
                &it.subject,
                &it.group_id,
                &it.reply_to_group_id,
                &it.content_type,
            ];
            let properties =
                it.properties.iter().map(|(name, value)| (name.as_str().into(), value.0.clone()));
            let fields = fields.into_iter().map(|field| field.as_deref().into());
            described(CORRELATION_FILTER, fields.chain([Value::Map(properties.collect())]))
        }
        _ => described(SQL_FILTER, [sql_text(spec).into(), COMPATIBILITY_LEVEL]),
    }
}

/// How a filter reads where only SQL can be shown.
fn sql_text(spec: &FilterSpec) -> String {
    match spec {
        FilterSpec::Selector(text) | FilterSpec::AzureSql { text, .. } if !text.trim().is_empty() => {
            text.clone()
        }
        FilterSpec::All(parts) if !parts.is_empty() => {
            parts.iter().map(|part| format!("({})", sql_text(part))).collect::<Vec<_>>().join(" AND ")
        }
        FilterSpec::RabbitMqSql(text) => text.clone(),
        FilterSpec::Properties(_)
        | FilterSpec::ApplicationProperties(_)
        | FilterSpec::StreamValues { .. }
        | FilterSpec::Headers { .. } => "/* a RabbitMQ filter */".into(),
        FilterSpec::Constant(false) => "1=0".into(),
        FilterSpec::Correlation(_) => "/* a correlation filter */".into(),
        FilterSpec::Selector(_)
        | FilterSpec::AzureSql { .. }
        | FilterSpec::All(_)
        | FilterSpec::Constant(true) => "1=1".into(),
    }
}

#[cfg(test)]
mod tests {
    use amqp10_router::Timestamp;

    use super::*;
    use crate::dialect::azure::errors::status;

    fn request(name: &str, description: Value) -> Result<Rule, AmqpError> {
        requested_rule(Arguments(&map([("rule-name", name.into()), ("rule-description", description)])))
    }

    fn sql(text: &str) -> Value {
        map([("expression", text.into())])
    }

    fn shown(rule: Rule) -> Value {
        describe(&RuleInfo {
            source: "t".into(),
            destination: "s".into(),
            destination_kind: None,
            rule,
            created: Timestamp(7),
        })
    }

    fn listing(filter: Value, action: Value, name: &str) -> Value {
        described(1_335_734_829_060, [filter, action, name.into(), Value::Timestamp(7)])
    }

    #[test]
    fn rules_are_listed_as_they_were_given() {
        let no_action = || described(1_335_734_829_061, []);
        let sql_filter = || described(83_483_426_822, ["a = 1".into(), Value::Int(20)]);
        assert_eq!(shown(Rule::default()), listing(described(83_483_426_823, []), no_action(), "$Default"));
        let selector = Rule { filter: Filter::selector("a = 1").ok(), ..Rule::default() };
        assert_eq!(shown(selector), listing(sql_filter(), no_action(), "$Default"));

        let rule =
            request("$Default", map([("sql-filter", sql("a = 1")), ("sql-rule-action", sql("REMOVE a"))]))
                .unwrap();
        assert_eq!((&*rule.name, &*rule.action.as_ref().unwrap().spec().rule_name), ("", "$Default"));
        let action = described(1_335_734_829_062, ["REMOVE a".into(), Value::Int(20)]);
        assert_eq!(shown(rule), listing(sql_filter(), action, "$Default"));

        let properties = map([("n", Value::Uint(1))]);
        let mut given = CORRELATION_KEYS.map(|key| (Value::from(key), Value::from(key))).to_vec();
        given[2].1 = Value::Null;
        given.push(("properties".into(), properties));
        let filter = described(83_483_426_825, given.iter().map(|(_, value)| value.clone()));
        let rule =
            request("r", map([("correlation-filter", given.into()), ("sql-rule-action", Value::Null)]));
        assert_eq!(shown(rule.unwrap()), listing(filter, no_action(), "r"));
    }

    #[test]
    fn a_rule_that_cannot_be_applied_is_refused() {
        for (name, description, cause) in [
            ("", map([("sql-filter", sql("1=1"))]), "'rule-name' must be"),
            ("r", map([]), "needs either"),
            ("r", map([("sql-filter", sql(""))]), "filter is not valid at position 1"),
            ("r", map([("sql-filter", sql("1=1")), ("sql-rule-action", sql("DROP a"))]), "SET or REMOVE"),
            ("r", map([("correlation-filter", map([("subject", "a".into())]))]), "may have only"),
            ("r", map([("correlation-filter", map([("to", 1.into())]))]), "'to' must be a string"),
        ] {
            let error = request(name, description).unwrap_err();
            assert_eq!(status(&error), 400);
            assert!(error.description.as_ref().unwrap().contains(cause), "{error:?}");
        }
    }
}
