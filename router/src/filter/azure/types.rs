//! AMQP values as Service Bus types them, and back.

use amqp10_codec::{Value, ValueRef};
use uuid::Uuid;

use crate::filter::error::{FilterError, excerpt};
use crate::filter::scalar::{Number, Scalar, TICKS_PER_MILLISECOND};
use crate::filter::{Literal, MOST_CHARACTERS};

// The descriptors of the .NET types that AMQP lacks.
const TIME: &str = "com.microsoft:datetime-offset";
const SPAN: &str = "com.microsoft:timespan";
const URI: &str = "com.microsoft:uri";
/// .NET counts from the year 1.
const TICKS_BEFORE_1970: i128 = 621_355_968_000_000_000;

pub(super) fn scalar(value: ValueRef<'_>) -> Scalar<'_> {
    match value {
        ValueRef::Null => Scalar::Unset,
        ValueRef::Timestamp(millis) => Scalar::time(millis),
        ValueRef::Uuid(bytes) => Scalar::Uuid(bytes),
        ValueRef::Binary(bytes) => Scalar::Binary(bytes.into()),
        ValueRef::Char(character) => Scalar::Text(character.to_string().into()),
        ValueRef::Decimal32(bytes) => decimal(u32::from_be_bytes(bytes).into(), 32, 8, 101),
        ValueRef::Decimal64(bytes) => decimal(u64::from_be_bytes(bytes).into(), 64, 10, 398),
        ValueRef::Decimal128(bytes) => decimal(u128::from_be_bytes(bytes), 128, 14, 6176),
        ValueRef::Described(described) => match (described.descriptor().as_str(), described.value()) {
            (Some(TIME), ValueRef::Long(ticks)) => Scalar::Time(i128::from(ticks) - TICKS_BEFORE_1970),
            (Some(SPAN), ValueRef::Long(ticks)) => Scalar::Span(ticks.into()),
            (Some(URI), ValueRef::String(text)) => Scalar::text(text),
            _ => Scalar::Other,
        },
        _ => value.into(),
    }
}

/// The double nearest to an IEEE 754 decimal, in the binary integer encoding (types 1.6.13).
fn decimal(bits: u128, width: u32, exponent_width: u32, bias: i32) -> Scalar<'static> {
    let field = |lowest: u32, count: u32| (bits >> lowest) & ((1 << count) - 1);
    let rest = width - 1 - exponent_width;
    let nearest = |coefficient: u128, exponent: u128| {
        format!("{coefficient}e{}", exponent as i32 - bias).parse().unwrap_or(f64::NAN)
    };
    let magnitude = match field(width - 6, 5) {
        0b11111 => f64::NAN,
        0b11110 => f64::INFINITY,
        0b11000.. => nearest(1 << rest | field(0, rest - 2), field(rest - 2, exponent_width)),
        _ => nearest(field(0, rest), field(rest, exponent_width)),
    };
    Scalar::Number(Number::Double(if field(width - 1, 1) == 1 { -magnitude } else { magnitude }))
}

/// The values of a rule's parameters or properties. Whatever passes can be read back from the store.
pub(super) fn constants(literals: &[(String, Literal)]) -> Result<Vec<(&str, Scalar<'static>)>, FilterError> {
    let (mut constants, mut size) = (Vec::new(), 0);
    for (name, literal) in literals {
        let bytes = literal.encoded();
        size += name.len() + bytes.len();
        check_size(size)?;
        let value = ValueRef::decode(&bytes).map_or(Scalar::Other, scalar).owned();
        if matches!(value, Scalar::Other) {
            return Err(FilterError::at(
                "",
                0,
                format!("the value of {} is not of a simple type", excerpt(name)),
            ));
        }
        constants.push((name.as_str(), value));
    }
    Ok(constants)
}

pub(in crate::filter) fn check_size(bytes: usize) -> Result<(), FilterError> {
    if bytes > MOST_CHARACTERS {
        return Err(FilterError::at(
            "",
            0,
            format!("the values are over the limit of {MOST_CHARACTERS} bytes"),
        ));
    }
    Ok(())
}

/// How it reads as a string, if it has one spelling.
pub(super) fn spelled(value: &Scalar<'_>) -> Option<String> {
    Some(match value {
        Scalar::Text(text) => text.to_string(),
        Scalar::Bool(value) => value.to_string(),
        Scalar::Number(Number::Exact(number)) => number.to_string(),
        Scalar::Number(Number::Float(number)) => number.to_string(),
        Scalar::Number(Number::Double(number)) => number.to_string(),
        Scalar::Uuid(bytes) => Uuid::from_bytes(*bytes).to_string(),
        _ => return None,
    })
}

/// The value for a new property.
pub(super) fn natural(value: &Scalar<'_>) -> Option<Value> {
    Some(match value {
        Scalar::Null | Scalar::Unset => Value::Null,
        Scalar::Bool(value) => Value::Bool(*value),
        Scalar::Number(Number::Exact(number)) => {
            i64::try_from(*number).map(Value::Long).or(u64::try_from(*number).map(Value::Ulong)).ok()?
        }
        Scalar::Number(Number::Float(number)) => Value::Float(*number),
        Scalar::Number(Number::Double(number)) => Value::Double(*number),
        Scalar::Text(text) => Value::String(text.to_string()),
        Scalar::Binary(bytes) => Value::Binary(bytes.to_vec()),
        Scalar::Uuid(bytes) => Value::Uuid(*bytes),
        Scalar::Time(ticks) => Value::Timestamp(ticks.div_euclid(TICKS_PER_MILLISECOND).try_into().ok()?),
        Scalar::Span(ticks) => Value::described(Value::symbol(SPAN), i64::try_from(*ticks).ok()?),
        Scalar::Other => return None,
    })
}

/// The value in the type of the `old` one. It gives `None` rather than drop a fraction or wrap.
pub(super) fn converted(value: &Scalar<'_>, old: ValueRef<'_>) -> Option<Value> {
    let described = |descriptor, value: Value| Value::described(Value::symbol(descriptor), value);
    Some(match (old, value) {
        (ValueRef::Null, _) | (_, Scalar::Unset) => natural(value)?,
        (ValueRef::Ubyte(_), _) => Value::Ubyte(whole(value)?),
        (ValueRef::Ushort(_), _) => Value::Ushort(whole(value)?),
        (ValueRef::Uint(_), _) => Value::Uint(whole(value)?),
        (ValueRef::Ulong(_), _) => Value::Ulong(whole(value)?),
        (ValueRef::Byte(_), _) => Value::Byte(whole(value)?),
        (ValueRef::Short(_), _) => Value::Short(whole(value)?),
        (ValueRef::Int(_), _) => Value::Int(whole(value)?),
        (ValueRef::Long(_), _) => Value::Long(whole(value)?),
        (ValueRef::Float(_), _) => Value::Float(Some(real(value)? as f32).filter(|it| it.is_finite())?),
        (ValueRef::Double(_), _) => Value::Double(real(value)?),
        (ValueRef::String(_) | ValueRef::Symbol(_), _) => Value::String(spelled(value)?),
        (ValueRef::Char(_), Scalar::Text(text)) => Value::Char(text.parse().ok()?),
        (ValueRef::Bool(_), Scalar::Text(text)) => Value::Bool(text.to_ascii_lowercase().parse().ok()?),
        (ValueRef::Uuid(_), Scalar::Text(text)) => Value::Uuid(Uuid::try_parse(text).ok()?.into_bytes()),
        _ if std::mem::discriminant(&scalar(old)) != std::mem::discriminant(value) => return None,
        (ValueRef::Described(_), Scalar::Text(text)) => described(URI, text.to_string().into()),
        (ValueRef::Described(_), Scalar::Time(ticks)) => {
            described(TIME, Value::Long((ticks + TICKS_BEFORE_1970).try_into().ok()?))
        }
        _ => natural(value)?,
    })
}

fn whole<T: TryFrom<i128>>(value: &Scalar<'_>) -> Option<T> {
    let number = match value {
        Scalar::Number(Number::Exact(number)) => *number,
        Scalar::Text(text) => text.parse().ok()?,
        _ => real(value).filter(|number| number.fract() == 0.0)? as i128,
    };
    number.try_into().ok()
}

fn real(value: &Scalar<'_>) -> Option<f64> {
    match value {
        Scalar::Number(number) => Some(number.double()),
        Scalar::Text(text) => text.parse().ok(),
        _ => None,
    }
}
