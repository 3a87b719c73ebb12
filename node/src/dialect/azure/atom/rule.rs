//! A `RuleDescription`, to and from the router's rule.

use amqp10_router::{Action, ActionSpec, Correlation, Filter, FilterSpec, Literal, Rule, RuleInfo};

use super::Failure;
use super::values::{read_pairs, time, write_pairs};
use super::xml::Element;
use crate::dialect::azure::{shown_rule_name, stored_rule_name};

pub(super) const DESCRIPTION: &str = "RuleDescription";

pub(super) fn read(name: &str, description: &Element) -> Result<Rule, Failure> {
    let filter = description.child("Filter").map(read_filter).transpose()?;
    let action = description.child("Action").map(|action| read_action(name, action)).transpose()?.flatten();
    Ok(Rule { name: stored_rule_name(name).to_owned(), filter, action, ..Rule::default() })
}

/// A filter that comes back as it was shown stays as it is: a JMS selector must not turn into SQL.
pub(super) fn read_update(old: Rule, description: &Element) -> Result<Rule, Failure> {
    let name = shown_rule_name(&old.name);
    let sent = description.child("Filter").filter(|filter| filter.type_name() == Some("SqlFilter"));
    let is_same_selector =
        old.filter.as_ref().and_then(|filter| selector_text(filter.spec())).is_some_and(|shown| {
            sent.and_then(|filter| filter.field("SqlExpression")).map(str::trim) == Some(shown.trim())
        });
    let filter = match is_same_selector {
        true => old.filter.clone(),
        false => description.child("Filter").map(read_filter).transpose()?,
    };
    let action = description.child("Action").map(|action| read_action(name, action)).transpose()?.flatten();
    Ok(Rule { filter, action, ..old })
}

fn read_filter(filter: &Element) -> Result<Filter, Failure> {
    let field = |name| filter.field(name).map(str::to_owned);
    let spec = match filter.type_name().unwrap_or_default() {
        "TrueFilter" => FilterSpec::Constant(true),
        "FalseFilter" => FilterSpec::Constant(false),
        "SqlFilter" => {
            FilterSpec::AzureSql { text: expression(filter)?, parameters: read_pairs(filter, "Parameters")? }
        }
        "CorrelationFilter" => FilterSpec::Correlation(Box::new(Correlation {
            correlation_id: field("CorrelationId"),
            message_id: field("MessageId"),
            to: field("To"),
            reply_to: field("ReplyTo"),
            subject: field("Label"),
            group_id: field("SessionId"),
            reply_to_group_id: field("ReplyToSessionId"),
            content_type: field("ContentType"),
            properties: read_pairs(filter, "Properties")?,
        })),
        other => {
            return Err(Failure::bad(format!(
                "the Filter has the type '{other:.80}': use SqlFilter, CorrelationFilter, TrueFilter or FalseFilter"
            )));
        }
    };
    Filter::new(spec).map_err(|cause| Failure::bad(format!("the Filter is not valid: {cause}")))
}

fn read_action(rule_name: &str, action: &Element) -> Result<Option<Action>, Failure> {
    match action.type_name() {
        Some("EmptyRuleAction") => Ok(None),
        None if action.children.is_empty() => Ok(None),
        Some("SqlRuleAction") => {
            let (text, parameters) = (expression(action)?, read_pairs(action, "Parameters")?);
            Action::new(ActionSpec { text, parameters, rule_name: rule_name.to_owned() })
                .map(Some)
                .map_err(|cause| Failure::bad(format!("the Action is not valid: {cause}")))
        }
        other => Err(Failure::bad(format!(
            "the Action has the type '{:.80}': use SqlRuleAction or EmptyRuleAction",
            other.unwrap_or_default()
        ))),
    }
}

fn expression(parent: &Element) -> Result<String, Failure> {
    let text = parent.field("SqlExpression").map(str::to_owned);
    text.ok_or_else(|| Failure::bad(format!("the {} has no SqlExpression", parent.name)))
}

pub(super) fn write(RuleInfo { rule, created, .. }: &RuleInfo) -> Element {
    let action = match rule.action.as_ref().map(Action::spec) {
        Some(action) => sql("Action", "SqlRuleAction", &action.text, &action.parameters),
        None => Element::new("Action").typed("EmptyRuleAction"),
    };
    Element::new(DESCRIPTION).with([
        write_filter(rule.filter.as_ref().map_or(&FilterSpec::Constant(true), Filter::spec)),
        action,
        time("CreatedAt", *created),
        Element::leaf("Name", shown_rule_name(&rule.name)),
    ])
}

fn write_filter(spec: &FilterSpec) -> Element {
    match spec {
        FilterSpec::Constant(true) => sql("Filter", "TrueFilter", "1=1", &[]),
        FilterSpec::Constant(false) => sql("Filter", "FalseFilter", "1=0", &[]),
        FilterSpec::AzureSql { text, parameters } => sql("Filter", "SqlFilter", text, parameters),
        FilterSpec::Correlation(filter) => {
            let fields = [
                ("CorrelationId", &filter.correlation_id),
                ("MessageId", &filter.message_id),
                ("To", &filter.to),
                ("ReplyTo", &filter.reply_to),
                ("Label", &filter.subject),
                ("SessionId", &filter.group_id),
                ("ReplyToSessionId", &filter.reply_to_group_id),
                ("ContentType", &filter.content_type),
            ];
            Element::new("Filter")
                .typed("CorrelationFilter")
                .with(fields.into_iter().filter_map(|(name, text)| Some(Element::leaf(name, text.as_ref()?))))
                .with(write_pairs("Properties", &filter.properties))
        }
        other => sql("Filter", "SqlFilter", &selector_text(other).unwrap_or_default(), &[]),
    }
}

/// The filters of other dialects, which are shown as SQL.
fn selector_text(spec: &FilterSpec) -> Option<String> {
    match spec {
        FilterSpec::Selector(text) if text.trim().is_empty() => Some("1=1".to_owned()),
        FilterSpec::Selector(text) | FilterSpec::RabbitMqSql(text) => Some(text.clone()),
        FilterSpec::All(parts) => {
            let parts = parts.iter().filter_map(selector_text).map(|text| format!("({text})"));
            Some(parts.collect::<Vec<_>>().join(" AND "))
        }
        FilterSpec::Properties(_)
        | FilterSpec::ApplicationProperties(_)
        | FilterSpec::StreamValues { .. }
        | FilterSpec::Headers { .. } => Some("/* a RabbitMQ filter */".to_owned()),
        FilterSpec::AzureSql { .. } | FilterSpec::Correlation(_) | FilterSpec::Constant(_) => None,
    }
}

fn sql(name: &str, type_name: &str, text: &str, parameters: &[(String, Literal)]) -> Element {
    Element::new(name)
        .typed(type_name)
        .with([Element::leaf("SqlExpression", text), Element::leaf("CompatibilityLevel", 20)])
        .with(write_pairs("Parameters", parameters))
}
