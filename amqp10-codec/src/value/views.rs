//! Lazy views of encoded lists, maps, arrays and described values.
//!
//! A view normally covers bytes that were validated. If it does not, its iterator ends at the first
//! fault; nothing here panics.

use std::fmt;

use crate::decoder::Decoder;
use crate::encode::{forward_encode, put_compound};
use crate::{Described, ElementType, ValueRef, code};

/// An encoded list.
#[derive(Clone, Copy, Default)]
pub struct ListRef<'a> {
    count: u32,
    contents: &'a [u8],
}

impl<'a> ListRef<'a> {
    pub(crate) fn new(count: u32, contents: &'a [u8]) -> Self {
        Self { count, contents }
    }

    /// How many items there are.
    pub fn len(&self) -> usize {
        self.count as usize
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The items, in order.
    pub fn iter(&self) -> Elements<'a> {
        Elements::new(self.count, self.contents, None)
    }

    /// Appends the list, copying its items as they are.
    pub fn encode(&self, out: &mut Vec<u8>) {
        put_compound(out, code::LIST_8, self.len(), |out| out.extend_from_slice(self.contents));
    }
}

/// An encoded map.
#[derive(Clone, Copy, Default)]
pub struct MapRef<'a> {
    /// Keys and values together.
    count: u32,
    contents: &'a [u8],
}

impl<'a> MapRef<'a> {
    pub(crate) fn new(count: u32, contents: &'a [u8]) -> Self {
        Self { count, contents }
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.count as usize / 2
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.count < 2
    }

    /// The keys and values, in order.
    pub fn iter(&self) -> Entries<'a> {
        Entries(Elements::new(self.count, self.contents, None))
    }

    /// The value of the first entry whose key is this string or symbol. Other entries are hopped
    /// over, not decoded.
    pub fn get(&self, key: &str) -> Option<ValueRef<'a>> {
        let mut decoder = Decoder::unlimited(self.contents);
        for _ in 0..self.len() {
            let key_code = decoder.byte().ok()?;
            if !code::is_text(key_code) {
                decoder.skip(key_code).ok()?;
            } else if decoder.sized(key_code).ok()? == key.as_bytes() {
                let value_code = decoder.byte().ok()?;
                return decoder.shallow(value_code).ok();
            }
            decoder.skip_next().ok()?;
        }
        None
    }

    /// Appends the map, copying its entries as they are.
    pub fn encode(&self, out: &mut Vec<u8>) {
        put_compound(out, code::MAP_8, self.count as usize, |out| out.extend_from_slice(self.contents));
    }
}

/// An encoded array.
#[derive(Clone, Copy)]
pub struct ArrayRef<'a> {
    count: u32,
    /// The constructor, then the elements.
    contents: &'a [u8],
}

impl<'a> ArrayRef<'a> {
    pub(crate) fn new(count: u32, contents: &'a [u8]) -> Self {
        // An empty array that came without a constructor must not be passed on without one.
        Self { count, contents: if contents.is_empty() { &[code::NULL] } else { contents } }
    }

    /// How many items there are.
    pub fn len(&self) -> usize {
        self.count as usize
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The type of every item.
    pub fn element_type(&self) -> ElementType {
        let constructor = Decoder::unlimited(self.contents).shallow_array_constructor(self.count);
        constructor.map_or(ElementType::Null, |(_, _, element_type)| element_type)
    }

    /// The descriptors that every element has, outermost first. Most arrays have none.
    pub fn descriptors(&self) -> impl Iterator<Item = ValueRef<'a>> + use<'a> {
        let constructor = Decoder::unlimited(self.contents).shallow_array_constructor(self.count);
        let mut decoder = Decoder::unlimited(constructor.map_or(&[], |(descriptors, _, _)| descriptors));
        std::iter::from_fn(move || {
            if decoder.rest().is_empty() {
                return None;
            }
            let [_mark, code] = decoder.fixed().ok()?;
            decoder.shallow(code).ok()
        })
    }

    /// The items, without their descriptors.
    pub fn iter(&self) -> Elements<'a> {
        let mut decoder = Decoder::unlimited(self.contents);
        match decoder.shallow_array_constructor(self.count) {
            Some((_, code, _)) => Elements::new(self.count, decoder.rest(), Some(code)),
            None => Elements::new(0, &[], None),
        }
    }

    /// Appends the array, copying its items as they are.
    pub fn encode(&self, out: &mut Vec<u8>) {
        put_compound(out, code::ARRAY_8, self.len(), |out| out.extend_from_slice(self.contents));
    }
}

/// An encoded value with its descriptor.
#[derive(Clone, Copy)]
pub struct DescribedRef<'a> {
    /// The descriptor, then the value.
    contents: &'a [u8],
}

impl<'a> DescribedRef<'a> {
    pub(crate) fn new(contents: &'a [u8]) -> Self {
        Self { contents }
    }

    /// A ulong or a symbol, as a rule.
    pub fn descriptor(&self) -> ValueRef<'a> {
        Elements::new(2, self.contents, None).next().unwrap_or_default()
    }

    /// The descriptor as a number, if it is one or is one of the standard's symbols.
    pub fn code(&self) -> Option<u64> {
        self.descriptor().as_descriptor()
    }

    /// The value described.
    pub fn value(&self) -> ValueRef<'a> {
        Elements::new(2, self.contents, None).nth(1).unwrap_or_default()
    }

    /// Copies the descriptor and the value.
    pub fn to_owned(self) -> Described {
        Described { descriptor: self.descriptor().to_owned(), value: self.value().to_owned() }
    }

    /// Appends the descriptor and the value as they are.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.push(code::DESCRIBED);
        out.extend_from_slice(self.contents);
    }
}

/// The items of a [`ListRef`] or an [`ArrayRef`].
#[derive(Clone)]
pub struct Elements<'a> {
    decoder: Decoder<'a>,
    left: u32,
    /// An array's elements have no code of their own.
    shared_code: Option<u8>,
}

impl<'a> Elements<'a> {
    fn new(count: u32, contents: &'a [u8], shared_code: Option<u8>) -> Self {
        Self { decoder: Decoder::unlimited(contents), left: count, shared_code }
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = ValueRef<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let code = self.shared_code.map_or_else(|| self.decoder.byte(), Ok);
        let element = code.and_then(|code| self.decoder.shallow(code)).ok();
        if element.is_none() {
            self.left = 0;
        }
        element
    }
}

/// The keys and values of a [`MapRef`].
#[derive(Clone)]
pub struct Entries<'a>(Elements<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (ValueRef<'a>, ValueRef<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }
}

macro_rules! into_iterator {
    ($($view:ident => $iterator:ident),*) => {$(
        impl<'a> IntoIterator for $view<'a> {
            type Item = <$iterator<'a> as Iterator>::Item;
            type IntoIter = $iterator<'a>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }
    )*};
}
into_iterator!(ListRef => Elements, ArrayRef => Elements, MapRef => Entries);

/// Views are shown and compared as the values that they hold, not as bytes. Going through an owned
/// copy keeps the recursion bounded.
macro_rules! as_owned_value {
    ($($view:ident => $variant:ident),*) => {$(
        impl fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                ValueRef::$variant(*self).to_owned().fmt(f)
            }
        }

        impl PartialEq for $view<'_> {
            fn eq(&self, other: &Self) -> bool {
                ValueRef::$variant(*self).to_owned() == ValueRef::$variant(*other).to_owned()
            }
        }

        forward_encode!($view<'_>);
    )*};
}
as_owned_value!(ListRef => List, MapRef => Map, ArrayRef => Array, DescribedRef => Described);
