//! Converts one field by its two types, so that a struct's conversions are a list of its field names.

use std::hash::Hash;

use fe2o3_amqp_types::definitions::Handle;
use fe2o3_amqp_types::primitives::{Array, Binary, OrderedMap, Symbol, Timestamp};

use super::{ConversionError, Result};

/// Like `TryInto`, but also between two types that belong to other crates.
pub(super) trait Convert<T> {
    fn convert(self) -> Result<T>;
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Result<Option<B>> {
        self.map(A::convert).transpose()
    }
}

impl<A: Convert<X>, B: Convert<Y>, X, Y> Convert<(X, Y)> for (A, B) {
    fn convert(self) -> Result<(X, Y)> {
        Ok((self.0.convert()?, self.1.convert()?))
    }
}

pub(super) fn convert_all<A: Convert<B>, B>(items: impl IntoIterator<Item = A>) -> Result<Vec<B>> {
    items.into_iter().map(A::convert).collect()
}

/// Refuses a repeated key, since the map would drop one of its values.
pub(super) fn convert_map<E: Convert<(K, V)>, K: Eq + Hash, V>(
    entries: impl IntoIterator<Item = E>,
) -> Result<OrderedMap<K, V>> {
    let mut map = OrderedMap::new();
    for entry in entries {
        let (key, value) = entry.convert()?;
        if map.insert(key, value).is_some() {
            return Err(ConversionError("a map with a repeated key"));
        }
    }
    Ok(map)
}

/// Each row is a source type, a target type and the expression that converts.
macro_rules! conversions {
    ($($source:ty => $target:ty, |$value:ident| $body:expr;)*) => {$(
        impl $crate::fe2o3::convert::Convert<$target> for $source {
            fn convert(self) -> $crate::fe2o3::Result<$target> {
                let $value = self;
                Ok($body)
            }
        }
    )*};
}

/// Like `conversions`, and also implements the public `TryFrom`.
macro_rules! public_conversions {
    ($($source:ty => $target:ty, |$value:ident| $body:expr;)*) => {$(
        $crate::fe2o3::convert::conversions!($source => $target, |$value| $body;);

        impl TryFrom<$source> for $target {
            type Error = $crate::fe2o3::ConversionError;

            fn try_from(source: $source) -> $crate::fe2o3::Result<Self> {
                $crate::fe2o3::convert::Convert::convert(source)
            }
        }
    )*};
}

/// Structs whose fields have the same names: `<=>` converts both ways, and `=>` one.
macro_rules! same_fields {
    ($source:ty => $target:ty: $($field:ident),*) => {
        $crate::fe2o3::convert::public_conversions! {
            $source => $target, |source| {
                type Converted = $target;
                Converted { $($field: $crate::fe2o3::convert::Convert::convert(source.$field)?),* }
            };
        }
    };
    ($ours:ident <=> $theirs:ty: $($field:ident),*) => {
        same_fields!($ours => $theirs: $($field),*);
        same_fields!($theirs => $ours: $($field),*);
    };
}

/// Enums without data whose variants have the same names.
macro_rules! same_variants {
    ($source:ty => $target:ty: $($variant:ident),*) => {
        $crate::fe2o3::convert::conversions!($source => $target, |source| source.into(););

        impl From<$source> for $target {
            fn from(source: $source) -> Self {
                match source {
                    $(<$source>::$variant => Self::$variant),*
                }
            }
        }
    };
    ($ours:ident <=> $theirs:ty: $($variant:ident),*) => {
        same_variants!($ours => $theirs: $($variant),*);
        same_variants!($theirs => $ours: $($variant),*);
    };
}

pub(super) use {conversions, public_conversions, same_fields, same_variants};

conversions! {
    bool => bool, |flag| flag;
    u16 => u16, |number| number;
    u32 => u32, |number| number;
    u64 => u64, |number| number;
    String => String, |text| text;
    bool => Option<bool>, |flag| Some(flag);
    Option<bool> => bool, |flag| flag.unwrap_or_default();
    u32 => Handle, |handle| Handle(handle);
    Handle => u32, |handle| handle.0;
    i64 => Timestamp, |millis| millis.into();
    Timestamp => i64, |timestamp| timestamp.milliseconds();
    String => Symbol, |text| Symbol(text);
    Symbol => String, |symbol| symbol.0;
    &[u8] => Binary, |bytes| bytes.to_vec().into();
    Vec<u8> => Binary, |bytes| bytes.into();
    Binary => Vec<u8>, |bytes| bytes.into_vec();
}

/// A field marked `multiple`, in which null and an empty array are the same (§1.4).
impl<T> Convert<Option<Array<T>>> for Vec<String>
where
    String: Convert<T>,
{
    fn convert(self) -> Result<Option<Array<T>>> {
        (!self.is_empty()).then(|| convert_all(self).map(Array)).transpose()
    }
}

impl<T: Convert<String>> Convert<Vec<String>> for Option<Array<T>> {
    fn convert(self) -> Result<Vec<String>> {
        convert_all(self.into_iter().flatten())
    }
}
