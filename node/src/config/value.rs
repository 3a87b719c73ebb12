//! The kinds of value that keys have. A complaint says what was expected and what was found.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;
use toml::de::DeValue;

pub(super) fn string<'a>(value: &'a DeValue<'_>) -> Result<&'a str, String> {
    value.as_str().ok_or_else(|| expected("a string in quotes", value))
}

pub(super) fn switch(value: &DeValue<'_>) -> Result<bool, String> {
    value.as_bool().ok_or_else(|| expected("true or false, without quotes", value))
}

pub(super) fn choice<T: Copy>(value: &DeValue<'_>, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(word, _)| value.as_str() == Some(word));
    chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|(word, _)| format!("{word:?}")).collect();
        expected(&words.join(" or "), value)
    })
}

pub(super) fn number<T>(value: &DeValue<'_>, range: RangeInclusive<T>) -> Result<T, String>
where
    T: Display + PartialOrd + TryFrom<u64>,
{
    let number = whole_number(value).and_then(|number| T::try_from(number).ok());
    match number {
        Some(number) if range.contains(&number) => Ok(number),
        _ if value.is_integer() => Err(expected(&format!("{} to {}", range.start(), range.end()), value)),
        _ if value.is_str() => Err(expected("a whole number, without quotes", value)),
        _ => Err(expected("a whole number", value)),
    }
}

/// A number of bytes, or a string with a unit.
pub(super) fn size<T: TryFrom<u64>>(value: &DeValue<'_>, least: u64) -> Result<T, String> {
    let parsed = value.as_str().and_then(|text| text.trim().parse::<ByteSize>().ok());
    let bytes = parsed.map(|size| size.0).or_else(|| whole_number(value));
    match bytes.ok_or_else(|| expected("a size such as \"64MiB\"", value))? {
        bytes if bytes < least => Err(expected(&format!("at least {:.0}", ByteSize(least)), value)),
        // The parser saturates, where it should fail.
        bytes => (T::try_from(bytes).ok().filter(|_| bytes < u64::MAX))
            .ok_or_else(|| expected("a smaller size", value)),
    }
}

/// At least a millisecond, which is as finely as AMQP counts.
pub(super) fn duration(value: &DeValue<'_>) -> Result<Duration, String> {
    let unreadable = || expected("a duration with its unit, such as \"30s\", \"10m\" or \"7d\"", value);
    let text = value.as_str().ok_or_else(unreadable)?;
    match crate::duration::parse(text.trim()).ok_or_else(unreadable)? {
        // The parser reads "10M" as ten months.
        _ if text.contains('M') => Err(expected("\"m\" for minutes or \"months\" in place of \"M\"", value)),
        duration if duration < Duration::from_millis(1) => Err(expected("at least 1ms", value)),
        duration => Ok(duration),
    }
}

/// What `read` gives, or `None` for `"unlimited"`.
pub(super) fn limit<'a, T>(
    value: &'a DeValue<'a>,
    read: impl FnOnce(&'a DeValue<'a>) -> Result<T, String>,
) -> Result<Option<T>, String> {
    if value.as_str() == Some("unlimited") {
        return Ok(None);
    }
    read(value).map(Some).map_err(|complaint| format!("{complaint} (\"unlimited\" sets no limit)"))
}

fn whole_number(value: &DeValue<'_>) -> Option<u64> {
    value.as_integer().and_then(|integer| u64::from_str_radix(integer.as_str(), integer.radix()).ok())
}

fn expected(wanted: &str, value: &DeValue<'_>) -> String {
    let found = match value {
        DeValue::String(text) => format!("{text:?}"),
        DeValue::Integer(integer) => integer.to_string(),
        DeValue::Float(float) => float.to_string(),
        DeValue::Boolean(switch) => switch.to_string(),
        DeValue::Datetime(time) => time.to_string(),
        DeValue::Array(_) => "a list".to_owned(),
        DeValue::Table(_) => "a table".to_owned(),
    };
    format!("expected {wanted}, found {found}")
}
