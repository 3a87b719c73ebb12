//! Owned arrays, whose elements share one type and so one constructor (§1.2.4).

use crate::Value;
use crate::code::{self, Width};
use crate::encode::{put_compound, wide_length};

/// Values of one type. The type is kept even when there are none.
///
/// In an array of described values the descriptors are shared, so they are held once and the items
/// are the bare values.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    element_type: ElementType,
    descriptors: Box<[Value]>,
    items: Box<[Value]>,
}

impl Array {
    /// `None` if an item is not of `element_type`.
    pub fn new(element_type: ElementType, items: Vec<Value>) -> Option<Self> {
        let uniform = items.iter().all(|item| ElementType::of(item) == Some(element_type));
        uniform.then(|| Self { element_type, descriptors: Box::default(), items: items.into() })
    }

    /// An array of symbols.
    pub fn symbols(symbols: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let items = symbols.into_iter().map(Value::symbol).collect();
        Self { element_type: ElementType::Symbol, descriptors: Box::default(), items }
    }

    /// Sets the descriptors that every element has, outermost first.
    pub fn with_descriptors(self, descriptors: impl IntoIterator<Item = Value>) -> Self {
        Self { descriptors: descriptors.into_iter().collect(), ..self }
    }

    /// The type of every item.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// The descriptors that every element has, outermost first. Most arrays have none.
    pub fn descriptors(&self) -> &[Value] {
        &self.descriptors
    }

    /// The items, without their descriptors.
    pub fn items(&self) -> &[Value] {
        &self.items
    }

    /// Takes the items.
    pub fn into_items(self) -> Vec<Value> {
        self.items.into()
    }

    /// Uses the narrowest constructor that suits every item, but never a zero-width one where there
    /// is a choice: many decoders refuse a count that is larger than the size.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let (mut shared_code, wide_code) = self.element_type.codes();
        let mut encoded = Vec::new();
        let mut bounds = vec![0];
        for item in &self.items {
            let start = encoded.len();
            item.encode(&mut encoded);
            if encoded[start] == wide_code {
                shared_code = wide_code;
            }
            bounds.push(encoded.len());
        }
        put_compound(out, code::ARRAY_8, self.items.len(), |out| {
            for descriptor in &self.descriptors {
                out.push(code::DESCRIBED);
                descriptor.encode(out);
            }
            out.push(shared_code);
            for item in bounds.windows(2) {
                put_element(out, shared_code, encoded[item[0]], &encoded[item[0] + 1..item[1]]);
            }
        });
    }
}

/// Writes `data`, which was encoded for `own_code`, as the equally wide or wider `shared_code` needs it.
fn put_element(out: &mut Vec<u8>, shared_code: u8, own_code: u8, data: &[u8]) {
    match (own_code, data) {
        _ if own_code == shared_code => out.extend_from_slice(data),
        (code::TRUE, _) => out.push(1),
        (code::LIST_0, _) if shared_code == code::LIST_8 => out.extend_from_slice(&[1, 0]),
        (code::LIST_0, _) => put_element(out, shared_code, code::LIST_8, &[1, 0]),
        (code::LIST_8 | code::MAP_8 | code::ARRAY_8, [_, count, contents @ ..]) => {
            out.extend_from_slice(&wide_length(contents.len() + 4));
            out.extend_from_slice(&u32::from(*count).to_be_bytes());
            out.extend_from_slice(contents);
        }
        _ => {
            // What is left is a number, or a size and its bytes: both are extended on the left.
            let negative = matches!((own_code, data), (code::SMALL_INT | code::SMALL_LONG, [0x80..=0xff]));
            let (Width::Fixed(width) | Width::Sized(width)) =
                code::width(shared_code).unwrap_or(Width::Fixed(1));
            let padding = usize::from(width) - data.len().min(1);
            out.extend(std::iter::repeat_n(if negative { 0xff } else { 0 }, padding));
            out.extend_from_slice(data);
        }
    }
}

/// Each row is a type, its narrow and wide codes for writing, and any further codes that are read.
macro_rules! element_types {
    ($($name:ident: $narrow:ident, $wide:ident $(| $other:ident)*;)*) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
        pub enum ElementType {
            $(#[doc = concat!("[`Value::", stringify!($name), "`]")] $name,)*
        }

        impl ElementType {
            /// The type of `value`. A described value has none of its own.
            pub fn of(value: &Value) -> Option<Self> {
                match value {
                    $(Value::$name { .. } => Some(Self::$name),)*
                    Value::Described(_) => None,
                }
            }

            pub(crate) fn from_code(code: u8) -> Option<Self> {
                match code {
                    $(_ if [code::$narrow, code::$wide $(, code::$other)*].contains(&code) => Some(Self::$name),)*
                    _ => None,
                }
            }

            fn codes(self) -> (u8, u8) {
                match self {
                    $(Self::$name => (code::$narrow, code::$wide),)*
                }
            }
        }
    };
}

element_types! {
    Null: NULL, NULL;
    Bool: BOOL, BOOL | TRUE | FALSE;
    Ubyte: UBYTE, UBYTE;
    Ushort: USHORT, USHORT;
    Uint: SMALL_UINT, UINT | UINT_0;
    Ulong: SMALL_ULONG, ULONG | ULONG_0;
    Byte: BYTE, BYTE;
    Short: SHORT, SHORT;
    Int: SMALL_INT, INT;
    Long: SMALL_LONG, LONG;
    Float: FLOAT, FLOAT;
    Double: DOUBLE, DOUBLE;
    Decimal32: DECIMAL_32, DECIMAL_32;
    Decimal64: DECIMAL_64, DECIMAL_64;
    Decimal128: DECIMAL_128, DECIMAL_128;
    Char: CHAR, CHAR;
    Timestamp: TIMESTAMP, TIMESTAMP;
    Uuid: UUID, UUID;
    Binary: BINARY_8, BINARY_32;
    String: STRING_8, STRING_32;
    Symbol: SYMBOL_8, SYMBOL_32;
    List: LIST_8, LIST_32 | LIST_0;
    Map: MAP_8, MAP_32;
    Array: ARRAY_8, ARRAY_32;
}
