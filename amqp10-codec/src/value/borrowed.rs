//! Values read in place.

use crate::decoder::Decoder;
use crate::encode::{Encode, forward_encode, put_fixed, put_sized};
use crate::error::Result;
use crate::{Array, ArrayRef, DescribedRef, Limits, ListRef, MapRef, Value, code, descriptor};

/// Any AMQP value, borrowed from its encoding.
///
/// Decoding checks the whole value once and allocates nothing. Compounds are then read lazily, by
/// iterators that cannot fail.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ValueRef<'a> {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// An unsigned 8-bit integer.
    Ubyte(u8),
    /// An unsigned 16-bit integer.
    Ushort(u16),
    /// An unsigned 32-bit integer.
    Uint(u32),
    /// An unsigned 64-bit integer.
    Ulong(u64),
    /// A signed 8-bit integer.
    Byte(i8),
    /// A signed 16-bit integer.
    Short(i16),
    /// A signed 32-bit integer.
    Int(i32),
    /// A signed 64-bit integer.
    Long(i64),
    /// An IEEE 754 binary32.
    Float(f32),
    /// An IEEE 754 binary64.
    Double(f64),
    /// An IEEE 754 decimal32, as its bytes in network order.
    Decimal32([u8; 4]),
    /// An IEEE 754 decimal64, as its bytes in network order.
    Decimal64([u8; 8]),
    /// An IEEE 754 decimal128, as its bytes in network order.
    Decimal128([u8; 16]),
    /// One Unicode character.
    Char(char),
    /// Milliseconds since the Unix epoch.
    Timestamp(i64),
    /// A UUID, in network order.
    Uuid([u8; 16]),
    /// Bytes.
    Binary(&'a [u8]),
    /// Unicode text.
    String(&'a str),
    /// A name from a constrained domain. The standard asks for ASCII; any UTF-8 is read.
    Symbol(&'a str),
    /// Values of any types.
    List(ListRef<'a>),
    /// Keys and values, in their order on the wire.
    Map(MapRef<'a>),
    /// Values of one type.
    Array(ArrayRef<'a>),
    /// A value with a descriptor that says what it means.
    Described(DescribedRef<'a>),
}

impl<'a> ValueRef<'a> {
    /// Decodes input that is exactly one value, under the default limits.
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        Self::decode_with(bytes, &Limits::DEFAULT)
    }

    /// Decodes input that is exactly one value.
    pub fn decode_with(bytes: &'a [u8], limits: &Limits) -> Result<Self> {
        let mut decoder = Decoder::new(bytes, limits);
        let code = decoder.byte()?;
        let value = decoder.value(code)?;
        decoder.finish()?;
        Ok(value)
    }

    /// Decodes the first value of the input, and returns it with the bytes after it.
    pub fn decode_prefix(bytes: &'a [u8], limits: &Limits) -> Result<(Self, &'a [u8])> {
        let mut decoder = Decoder::new(bytes, limits);
        let code = decoder.byte()?;
        let value = decoder.value(code)?;
        decoder.see_all(bytes);
        Ok((value, decoder.rest()))
    }

    /// Appends the value. Scalars take their shortest form; what a compound holds is copied as it is.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => out.push(code::NULL),
            Self::Bool(value) => value.encode(out),
            Self::Ubyte(value) => value.encode(out),
            Self::Ushort(value) => value.encode(out),
            Self::Uint(value) => value.encode(out),
            Self::Ulong(value) => value.encode(out),
            Self::Byte(value) => value.encode(out),
            Self::Short(value) => value.encode(out),
            Self::Int(value) => value.encode(out),
            Self::Long(value) => value.encode(out),
            Self::Float(value) => value.encode(out),
            Self::Double(value) => value.encode(out),
            Self::Decimal32(bytes) => put_fixed(out, code::DECIMAL_32, bytes),
            Self::Decimal64(bytes) => put_fixed(out, code::DECIMAL_64, bytes),
            Self::Decimal128(bytes) => put_fixed(out, code::DECIMAL_128, bytes),
            Self::Char(character) => put_fixed(out, code::CHAR, u32::from(character).to_be_bytes()),
            Self::Timestamp(millis) => put_fixed(out, code::TIMESTAMP, millis.to_be_bytes()),
            Self::Uuid(bytes) => put_fixed(out, code::UUID, bytes),
            Self::Binary(bytes) => bytes.encode(out),
            Self::String(text) => text.encode(out),
            Self::Symbol(text) => put_sized(out, code::SYMBOL_8, text.as_bytes()),
            Self::List(list) => list.encode(out),
            Self::Map(map) => map.encode(out),
            Self::Array(array) => array.encode(out),
            Self::Described(described) => described.encode(out),
        }
    }

    /// Copies the value and all that it holds.
    pub fn to_owned(self) -> Value {
        self.to_owned_within(Limits::MAX_DEPTH + 1)
    }

    /// The depth runs out only on bytes that were never validated, which
    /// [`MessageView::locate`](crate::MessageView::locate) can be given.
    fn to_owned_within(self, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return Value::Null };
        let own = |value: Self| value.to_owned_within(depth);
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Ubyte(value) => Value::Ubyte(value),
            Self::Ushort(value) => Value::Ushort(value),
            Self::Uint(value) => Value::Uint(value),
            Self::Ulong(value) => Value::Ulong(value),
            Self::Byte(value) => Value::Byte(value),
            Self::Short(value) => Value::Short(value),
            Self::Int(value) => Value::Int(value),
            Self::Long(value) => Value::Long(value),
            Self::Float(value) => Value::Float(value),
            Self::Double(value) => Value::Double(value),
            Self::Decimal32(value) => Value::Decimal32(value),
            Self::Decimal64(value) => Value::Decimal64(value),
            Self::Decimal128(value) => Value::Decimal128(value),
            Self::Char(value) => Value::Char(value),
            Self::Timestamp(value) => Value::Timestamp(value),
            Self::Uuid(value) => Value::Uuid(value),
            Self::Binary(bytes) => Value::Binary(bytes.to_vec()),
            Self::String(text) => Value::String(text.to_owned()),
            Self::Symbol(text) => Value::Symbol(text.to_owned()),
            Self::List(list) => Value::List(list.iter().map(own).collect()),
            Self::Map(map) => Value::Map(map.iter().map(|(key, value)| (own(key), own(value))).collect()),
            Self::Array(array) => Array::new(array.element_type(), array.iter().map(own).collect())
                .map_or(Value::Null, |owned| owned.with_descriptors(array.descriptors().map(own)).into()),
            Self::Described(described) => {
                Value::described(own(described.descriptor()), own(described.value()))
            }
        }
    }

    /// Whether this is null.
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// The text of a string or a symbol.
    pub fn as_str(self) -> Option<&'a str> {
        if let Self::String(text) | Self::Symbol(text) = self { Some(text) } else { None }
    }

    /// The bytes of a binary.
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let Self::Binary(bytes) = self { Some(bytes) } else { None }
    }

    /// The value of a boolean.
    pub fn as_bool(self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(value) } else { None }
    }

    /// An integer of any type, if it fits. A timestamp is not an integer.
    pub fn as_i64(self) -> Option<i64> {
        match self {
            Self::Ubyte(value) => Some(value.into()),
            Self::Ushort(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            Self::Byte(value) => Some(value.into()),
            Self::Short(value) => Some(value.into()),
            Self::Int(value) => Some(value.into()),
            Self::Long(value) => Some(value),
            Self::Ulong(value) => value.try_into().ok(),
            _ => None,
        }
    }

    /// An integer of any type, if it is not negative.
    pub fn as_u64(self) -> Option<u64> {
        if let Self::Ulong(value) = self { Some(value) } else { self.as_i64()?.try_into().ok() }
    }

    /// The value of a float or a double.
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(value.into()),
            Self::Double(value) => Some(value),
            _ => None,
        }
    }

    /// The milliseconds of a timestamp.
    pub fn as_timestamp(self) -> Option<i64> {
        if let Self::Timestamp(millis) = self { Some(millis) } else { None }
    }

    /// The view of a list.
    pub fn as_list(self) -> Option<ListRef<'a>> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// The view of a map.
    pub fn as_map(self) -> Option<MapRef<'a>> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// The view of a described value.
    pub fn as_described(self) -> Option<DescribedRef<'a>> {
        if let Self::Described(described) = self { Some(described) } else { None }
    }

    /// In a map, the value of the first entry whose key is this string or symbol.
    pub fn get(self, key: &str) -> Option<Self> {
        self.as_map()?.get(key)
    }

    pub(crate) fn as_descriptor(self) -> Option<u64> {
        match self {
            Self::Ulong(number) => Some(number),
            Self::Symbol(symbol) => descriptor::from_symbol(symbol),
            _ => None,
        }
    }
}

forward_encode!(ValueRef<'_>);
