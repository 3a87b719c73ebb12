//! Owned values.

use crate::encode::forward_encode;
use crate::error::Result;
use crate::{Array, Limits, ListWriter, MapWriter, ValueRef, code};

/// Any AMQP value, owned. [`ValueRef`] reads the same values in place.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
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
    Binary(Vec<u8>),
    /// Unicode text.
    String(String),
    /// A name from a constrained domain. The standard asks for ASCII; any UTF-8 is read.
    Symbol(String),
    /// Values of any types.
    List(Vec<Value>),
    /// Keys and values, in their order on the wire.
    Map(Vec<(Value, Value)>),
    /// Values of one type.
    Array(Array),
    /// A value with a descriptor that says what it means.
    Described(Box<Described>),
}

/// A value and the descriptor that says what it means (§1.1.2).
#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    /// A ulong or a symbol, as a rule.
    pub descriptor: Value,
    /// The value described.
    pub value: Value,
}

impl Value {
    /// Decodes input that is exactly one value, under the default limits.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Self::decode_with(bytes, &Limits::DEFAULT)
    }

    /// Decodes input that is exactly one value.
    pub fn decode_with(bytes: &[u8], limits: &Limits) -> Result<Self> {
        ValueRef::decode_with(bytes, limits).map(ValueRef::to_owned)
    }

    /// Appends the value in its shortest form.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::List(items) => Self::encode_list(items, out),
            Self::Map(entries) => {
                let mut map = MapWriter::new(out);
                for (key, value) in entries {
                    map.entry(key, value);
                }
            }
            Self::Array(array) => array.encode(out),
            Self::Described(described) => described.encode(out),
            scalar => scalar.as_scalar().unwrap_or_default().encode(out),
        }
    }

    /// A symbol. `From<&str>` makes a string.
    pub fn symbol(symbol: impl Into<String>) -> Self {
        Self::Symbol(symbol.into())
    }

    /// A described value.
    pub fn described(descriptor: impl Into<Self>, value: impl Into<Self>) -> Self {
        Described { descriptor: descriptor.into(), value: value.into() }.into()
    }

    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The text of a string or a symbol.
    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    /// The bytes of a binary.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.as_scalar()?.as_bytes()
    }

    /// The value of a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        self.as_scalar()?.as_bool()
    }

    /// An integer of any type, if it fits. A timestamp is not an integer.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_scalar()?.as_i64()
    }

    /// An integer of any type, if it is not negative.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_scalar()?.as_u64()
    }

    /// The value of a float or a double.
    pub fn as_f64(&self) -> Option<f64> {
        self.as_scalar()?.as_f64()
    }

    /// The milliseconds of a timestamp.
    pub fn as_timestamp(&self) -> Option<i64> {
        self.as_scalar()?.as_timestamp()
    }

    /// The elements of a list or an array.
    pub fn as_slice(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) => Some(items),
            Self::Array(array) => Some(array.items()),
            _ => None,
        }
    }

    /// The entries of a map.
    pub fn as_map(&self) -> Option<&[(Self, Self)]> {
        if let Self::Map(entries) = self { Some(entries) } else { None }
    }

    /// The descriptor and value of a described value.
    pub fn as_described(&self) -> Option<&Described> {
        if let Self::Described(described) = self { Some(described) } else { None }
    }

    /// In a map, the value of the first entry whose key is this string or symbol.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// This value borrowed, unless it is a list, map, array or described value: a view of those
    /// needs their encoded bytes.
    pub fn as_scalar(&self) -> Option<ValueRef<'_>> {
        Some(match self {
            Self::Null => ValueRef::Null,
            Self::Bool(value) => ValueRef::Bool(*value),
            Self::Ubyte(value) => ValueRef::Ubyte(*value),
            Self::Ushort(value) => ValueRef::Ushort(*value),
            Self::Uint(value) => ValueRef::Uint(*value),
            Self::Ulong(value) => ValueRef::Ulong(*value),
            Self::Byte(value) => ValueRef::Byte(*value),
            Self::Short(value) => ValueRef::Short(*value),
            Self::Int(value) => ValueRef::Int(*value),
            Self::Long(value) => ValueRef::Long(*value),
            Self::Float(value) => ValueRef::Float(*value),
            Self::Double(value) => ValueRef::Double(*value),
            Self::Decimal32(value) => ValueRef::Decimal32(*value),
            Self::Decimal64(value) => ValueRef::Decimal64(*value),
            Self::Decimal128(value) => ValueRef::Decimal128(*value),
            Self::Char(value) => ValueRef::Char(*value),
            Self::Timestamp(value) => ValueRef::Timestamp(*value),
            Self::Uuid(value) => ValueRef::Uuid(*value),
            Self::Binary(bytes) => ValueRef::Binary(bytes),
            Self::String(text) => ValueRef::String(text),
            Self::Symbol(text) => ValueRef::Symbol(text),
            Self::List(_) | Self::Map(_) | Self::Array(_) | Self::Described(_) => return None,
        })
    }

    pub(crate) fn encode_list(items: &[Self], out: &mut Vec<u8>) {
        let mut list = ListWriter::new(out);
        for item in items {
            list.item(item);
        }
    }
}

impl Described {
    /// The descriptor as a number, if it is one or is one of the standard's symbols.
    pub fn code(&self) -> Option<u64> {
        self.descriptor.as_scalar()?.as_descriptor()
    }

    /// Appends the descriptor and the value.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.push(code::DESCRIBED);
        self.descriptor.encode(out);
        self.value.encode(out);
    }
}

forward_encode!(Value, Described);

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from! {
    bool => Bool, u8 => Ubyte, u16 => Ushort, u32 => Uint, u64 => Ulong,
    i8 => Byte, i16 => Short, i32 => Int, i64 => Long, f32 => Float, f64 => Double, char => Char,
    Vec<u8> => Binary, &[u8] => Binary, String => String, &str => String,
    Vec<Value> => List, Vec<(Value, Value)> => Map, Array => Array, Described => Described,
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<ValueRef<'_>> for Value {
    fn from(value: ValueRef<'_>) -> Self {
        value.to_owned()
    }
}
