//! Values, and maps with symbols for keys.

use fe2o3_amqp_types::{definitions, primitives as theirs};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use super::convert::{Convert, conversions, convert_all, convert_map, public_conversions};
use super::{ConversionError, Result};
use crate::{Array, ElementType, Fields, Value, ValueRef};

/// fe2o3 copies an array's descriptor into every element, which multiplies what a peer sent.
const MAX_ARRAY_DESCRIPTOR_LENGTH: usize = 255;

public_conversions! {
    Value => theirs::Value, |value| match value {
        Value::Null => theirs::Value::Null,
        Value::Bool(value) => theirs::Value::Bool(value),
        Value::Ubyte(value) => theirs::Value::Ubyte(value),
        Value::Ushort(value) => theirs::Value::Ushort(value),
        Value::Uint(value) => theirs::Value::Uint(value),
        Value::Ulong(value) => theirs::Value::Ulong(value),
        Value::Byte(value) => theirs::Value::Byte(value),
        Value::Short(value) => theirs::Value::Short(value),
        Value::Int(value) => theirs::Value::Int(value),
        Value::Long(value) => theirs::Value::Long(value),
        Value::Char(value) => theirs::Value::Char(value),
        Value::String(value) => theirs::Value::String(value),
        Value::Float(value) => theirs::Value::Float(value.into()),
        Value::Double(value) => theirs::Value::Double(value.into()),
        Value::Decimal32(value) => theirs::Value::Decimal32(value.into()),
        Value::Decimal64(value) => theirs::Value::Decimal64(value.into()),
        Value::Decimal128(value) => theirs::Value::Decimal128(value.into()),
        Value::Timestamp(value) => theirs::Value::Timestamp(value.into()),
        Value::Uuid(value) => theirs::Value::Uuid(value.into()),
        Value::Symbol(value) => theirs::Value::Symbol(value.into()),
        Value::Binary(value) => theirs::Value::Binary(value.into()),
        Value::List(items) => theirs::Value::List(convert_all(items)?),
        Value::Map(entries) => theirs::Value::Map(convert_map(entries)?),
        Value::Array(array) => theirs::Value::Array(spread_descriptor(array)?.into()),
        Value::Described(described) => describe(described.descriptor.convert()?, described.value.convert()?),
    };
    theirs::Value => Value, |value| match value {
        theirs::Value::Null => Value::Null,
        theirs::Value::Bool(value) => Value::Bool(value),
        theirs::Value::Ubyte(value) => Value::Ubyte(value),
        theirs::Value::Ushort(value) => Value::Ushort(value),
        theirs::Value::Uint(value) => Value::Uint(value),
        theirs::Value::Ulong(value) => Value::Ulong(value),
        theirs::Value::Byte(value) => Value::Byte(value),
        theirs::Value::Short(value) => Value::Short(value),
        theirs::Value::Int(value) => Value::Int(value),
        theirs::Value::Long(value) => Value::Long(value),
        theirs::Value::Char(value) => Value::Char(value),
        theirs::Value::String(value) => Value::String(value),
        theirs::Value::Float(value) => Value::Float(value.into_inner()),
        theirs::Value::Double(value) => Value::Double(value.into_inner()),
        theirs::Value::Decimal32(value) => Value::Decimal32(value.into_inner()),
        theirs::Value::Decimal64(value) => Value::Decimal64(value.into_inner()),
        theirs::Value::Decimal128(value) => Value::Decimal128(value.into_inner()),
        theirs::Value::Timestamp(value) => Value::Timestamp(value.into_inner()),
        theirs::Value::Uuid(value) => Value::Uuid(value.into_inner()),
        theirs::Value::Symbol(value) => Value::Symbol(value.into_inner()),
        theirs::Value::Binary(value) => Value::Binary(value.into_vec()),
        theirs::Value::List(items) => Value::List(convert_all(items)?),
        theirs::Value::Map(entries) => Value::Map(convert_all(entries)?),
        theirs::Value::Array(items) => Value::Array(gather_descriptors(convert_all(items)?)?),
        theirs::Value::Described(described) => {
            let (descriptor, value): (Value, Value) = (described.descriptor, described.value).convert()?;
            Value::described(descriptor, value)
        }
    };
    ValueRef<'_> => theirs::Value, |value| value.to_owned().convert()?;
    Fields => definitions::Fields, |fields| convert_map(fields)?;
    definitions::Fields => Fields, |fields| Fields::from_distinct(convert_all(fields)?);
}

conversions! {
    Value => Descriptor, |descriptor| match descriptor {
        Value::Ulong(code) => Descriptor::Code(code),
        Value::Symbol(name) => Descriptor::Name(name.into()),
        _ => return Err(ConversionError("a descriptor that is neither a ulong nor a symbol")),
    };
    Descriptor => Value, |descriptor| match descriptor {
        Descriptor::Code(code) => Value::Ulong(code),
        Descriptor::Name(name) => Value::Symbol(name.0),
    };
    Fields => Option<definitions::Fields>, |fields| (!fields.is_empty()).then_some(fields).convert()?;
    Option<definitions::Fields> => Fields, |fields| fields.unwrap_or_default().convert()?;
}

fn describe(descriptor: Descriptor, value: theirs::Value) -> theirs::Value {
    theirs::Value::Described(Box::new(Described { descriptor, value }))
}

fn spread_descriptor(array: Array) -> Result<Vec<theirs::Value>> {
    let descriptor: Descriptor = match array.descriptors() {
        [] => return convert_all(array.into_items()),
        [Value::Symbol(name)] if name.len() > MAX_ARRAY_DESCRIPTOR_LENGTH => {
            return Err(ConversionError("an array whose descriptor is longer than 255 bytes"));
        }
        [descriptor] => descriptor.clone().convert()?,
        _ => return Err(ConversionError("an array with several descriptors")),
    };
    array.into_items().into_iter().map(|item| Ok(describe(descriptor.clone(), item.convert()?))).collect()
}

fn gather_descriptors(mut items: Vec<Value>) -> Result<Array> {
    const MIXED: ConversionError = ConversionError("an array whose elements differ in type");
    let mut descriptors = Vec::new();
    while let Some(Value::Described(first)) = items.first() {
        let descriptor = first.descriptor.clone();
        let bare = |item| match item {
            Value::Described(described) if described.descriptor == descriptor => Ok(described.value),
            _ => Err(MIXED),
        };
        items = items.into_iter().map(bare).collect::<Result<_>>()?;
        descriptors.push(descriptor);
    }
    let element_type = items.first().and_then(ElementType::of).unwrap_or(ElementType::Null);
    Ok(Array::new(element_type, items).ok_or(MIXED)?.with_descriptors(descriptors))
}
