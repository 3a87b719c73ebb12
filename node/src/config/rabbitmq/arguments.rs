//! JSON values as the AMQP values that RabbitMQ's own import makes of them.

use amqp10_codec::{Fields, Value};

use crate::config::Mistake;
use crate::config::json::{self, Object};

const MOST_ARGUMENTS: usize = 1000;
const MOST_DEPTH: usize = 8;

/// The map under `key`, sorted, so that two which differ only in order are equal.
pub(super) fn read(parent: &mut Object<'_>, key: &'static str) -> Result<Fields, Mistake> {
    let mut pairs = parent.map(key)?.pairs(|value| convert(value, MOST_DEPTH))?;
    if pairs.len() > MOST_ARGUMENTS {
        return Err(parent.mistake(key, &format!("it has more than {MOST_ARGUMENTS} keys")));
    }
    pairs.sort_by(|one, other| one.0.cmp(&other.0));
    let mut fields = Fields::new();
    for (name, value) in pairs {
        if fields.insert(name.as_str(), value).is_some() {
            return Err(parent.mistake(key, &format!("{name:?} is given twice")));
        }
    }
    Ok(fields)
}

fn convert(value: &json::Value<'_>, depth: usize) -> Result<Value, String> {
    let depth = depth.checked_sub(1).ok_or_else(|| format!("it has more than {MOST_DEPTH} levels"))?;
    Ok(match value {
        json::Value::NullKeyword(_) => Value::Null,
        json::Value::BooleanLit(switch) => Value::Bool(switch.value),
        json::Value::StringLit(string) => Value::String(string.value.to_string()),
        json::Value::NumberLit(number) => {
            let fraction = || number.value.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Double);
            let number = number.value.parse().ok().map(Value::Long).or_else(fraction);
            number.ok_or_else(|| json::expected("a decimal number", value))?
        }
        json::Value::Array(list) => {
            Value::List(list.elements.iter().map(|item| convert(item, depth)).collect::<Result<_, _>>()?)
        }
        json::Value::Object(map) => {
            let entries = map.properties.iter().map(|entry| {
                Ok((Value::String(entry.name.as_str().to_owned()), convert(&entry.value, depth)?))
            });
            Value::Map(entries.collect::<Result<_, String>>()?)
        }
    })
}
