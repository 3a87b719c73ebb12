//! Writes values in their shortest form, and lists and maps element by element.

use crate::code;

/// Something that can be written as one AMQP value.
///
/// Integers are written as the AMQP type of the same width and sign, `str` as a string, `[u8]` as a
/// binary and `None` as null. For a symbol use [`ValueRef::Symbol`](crate::ValueRef::Symbol).
///
/// # Panics
///
/// Every encoder in this crate panics on a single value of 4 GiB or more, which AMQP cannot express.
pub trait Encode {
    /// Appends exactly one value to `out`.
    fn encode(&self, out: &mut Vec<u8>);
}

/// Writes a map entry by entry, for splicing sections without building an owned map. The map is
/// complete when the writer is finished or dropped.
#[derive(Debug)]
pub struct MapWriter<'o>(Compound<'o>);

impl<'o> MapWriter<'o> {
    /// Starts a plain map at the end of `out`.
    #[inline]
    pub fn new(out: &'o mut Vec<u8>) -> Self {
        Self(Compound::new(out, code::MAP_8))
    }

    /// Starts a described map, such as the section
    /// [`MESSAGE_ANNOTATIONS`](crate::descriptor::MESSAGE_ANNOTATIONS).
    #[inline]
    pub fn described(out: &'o mut Vec<u8>, descriptor: u64) -> Self {
        put_descriptor(out, descriptor);
        Self::new(out)
    }

    /// Adds an entry. A `&str` key is written as a string, as application properties need.
    #[inline]
    pub fn entry(&mut self, key: impl Encode, value: impl Encode) -> &mut Self {
        self.0.push(key);
        self.0.push(value);
        self
    }

    /// Adds an entry whose key is a symbol, as annotations need.
    #[inline]
    pub fn symbol_entry(&mut self, key: &str, value: impl Encode) -> &mut Self {
        self.entry(Symbol(key), value)
    }

    /// Completes the map.
    #[inline]
    pub fn finish(self) {}
}

/// Writes a list item by item. The list is complete when the writer is finished or dropped.
#[derive(Debug)]
pub struct ListWriter<'o>(Compound<'o>);

impl<'o> ListWriter<'o> {
    /// Starts a plain list at the end of `out`.
    #[inline]
    pub fn new(out: &'o mut Vec<u8>) -> Self {
        Self(Compound::new(out, code::LIST_8))
    }

    /// Starts a described list, which is how composite types are written.
    #[inline]
    pub fn described(out: &'o mut Vec<u8>, descriptor: u64) -> Self {
        put_descriptor(out, descriptor);
        Self::new(out)
    }

    /// Adds an item.
    #[inline(always)]
    pub fn item(&mut self, item: impl Encode) -> &mut Self {
        self.0.push(item);
        self
    }

    /// Adds several booleans with one write.
    #[inline(always)]
    pub(crate) fn flags<const N: usize>(&mut self, flags: [bool; N]) -> &mut Self {
        self.0.out.extend_from_slice(&flags.map(bool_code));
        self.0.count += N;
        self
    }

    /// Completes the list.
    #[inline]
    pub fn finish(self) {}
}

/// A compound that starts in its one-byte form, and is widened on drop if it has outgrown that.
#[derive(Debug)]
struct Compound<'o> {
    out: &'o mut Vec<u8>,
    start: usize,
    count: usize,
}

impl<'o> Compound<'o> {
    #[inline(always)]
    fn new(out: &'o mut Vec<u8>, narrow_code: u8) -> Self {
        let start = out.len();
        out.extend_from_slice(&[narrow_code, 0, 0]);
        Self { out, start, count: 0 }
    }

    #[inline(always)]
    fn push(&mut self, element: impl Encode) {
        element.encode(self.out);
        self.count += 1;
    }
}

impl Drop for Compound<'_> {
    #[inline]
    fn drop(&mut self) {
        close_compound(self.out, self.start, self.count);
    }
}

/// Fills in the three-byte header at `start`, whose compound runs to the end of `out`.
#[inline]
fn close_compound(out: &mut Vec<u8>, start: usize, count: usize) {
    let Some([code, size_slot, count_slot, contents @ ..]) = out.get_mut(start..) else { return };
    if count == 0 && *code == code::LIST_8 {
        *code = code::LIST_0;
        out.truncate(start + 1);
    } else if let (Ok(size), Ok(count)) = (u8::try_from(contents.len() + 1), u8::try_from(count)) {
        (*size_slot, *count_slot) = (size, count);
    } else {
        *code |= code::WIDE;
        let header = [wide_length(contents.len() + 4), wide_length(count)];
        out.splice(start + 1..start + 3, header.as_flattened().iter().copied());
    }
}

/// Writes a list, map or array of `count` elements, whose bytes `write_contents` appends.
pub(crate) fn put_compound(
    out: &mut Vec<u8>,
    narrow_code: u8,
    count: usize,
    write_contents: impl FnOnce(&mut Vec<u8>),
) {
    let mut compound = Compound::new(out, narrow_code);
    compound.count = count;
    write_contents(compound.out);
}

#[inline]
pub(crate) fn wide_length(length: usize) -> [u8; 4] {
    u32::try_from(length).expect("an AMQP value or frame is shorter than 4 GiB").to_be_bytes()
}

/// Descriptors below 256 always take three bytes: Azure's Python SDK reads them at a fixed offset.
#[inline(always)]
pub(crate) fn put_descriptor(out: &mut Vec<u8>, descriptor: u64) {
    match u8::try_from(descriptor) {
        Ok(small) => out.extend_from_slice(&[code::DESCRIBED, code::SMALL_ULONG, small]),
        Err(_) => {
            out.push(code::DESCRIBED);
            descriptor.encode(out);
        }
    }
}

#[inline]
pub(crate) fn put_fixed<const N: usize>(out: &mut Vec<u8>, code: u8, bytes: [u8; N]) {
    out.push(code);
    out.extend_from_slice(&bytes);
}

#[inline]
pub(crate) fn put_sized(out: &mut Vec<u8>, narrow_code: u8, bytes: &[u8]) {
    match u8::try_from(bytes.len()) {
        Ok(length) => out.extend_from_slice(&[narrow_code, length]),
        Err(_) => put_fixed(out, narrow_code | code::WIDE, wide_length(bytes.len())),
    }
    out.extend_from_slice(bytes);
}

#[inline(always)]
fn bool_code(value: bool) -> u8 {
    if value { code::TRUE } else { code::FALSE }
}

pub(crate) struct Symbol<'a>(pub(crate) &'a str);

impl Encode for Symbol<'_> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        put_sized(out, code::SYMBOL_8, self.0.as_bytes());
    }
}

/// An array of symbols, even of one: some clients read nothing else in a `multiple` field.
pub(crate) struct Symbols<'a>(pub(crate) &'a [String]);

impl<'a> Symbols<'a> {
    pub(crate) fn or_null(symbols: &'a [String]) -> Option<Self> {
        (!symbols.is_empty()).then_some(Self(symbols))
    }
}

impl Encode for Symbols<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let wide = self.0.iter().any(|symbol| symbol.len() > usize::from(u8::MAX));
        put_compound(out, code::ARRAY_8, self.0.len(), |out| {
            out.push(if wide { code::SYMBOL_32 } else { code::SYMBOL_8 });
            for symbol in self.0 {
                let length = wide_length(symbol.len());
                out.extend_from_slice(if wide { &length } else { &length[3..] });
                out.extend_from_slice(symbol.as_bytes());
            }
        });
    }
}

impl Encode for bool {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(bool_code(*self));
    }
}

impl Encode for u32 {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) {
        match self.to_be_bytes() {
            [0, 0, 0, 0] => out.push(code::UINT_0),
            [0, 0, 0, small] => out.extend_from_slice(&[code::SMALL_UINT, small]),
            [a, b, c, d] => out.extend_from_slice(&[code::UINT, a, b, c, d]),
        }
    }
}

impl Encode for u64 {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        match u8::try_from(*self) {
            Ok(0) => out.push(code::ULONG_0),
            Ok(small) => out.extend_from_slice(&[code::SMALL_ULONG, small]),
            Err(_) => put_fixed(out, code::ULONG, self.to_be_bytes()),
        }
    }
}

macro_rules! encode_signed {
    ($($number:ty => $small:ident or $full:ident),*) => {$(
        impl Encode for $number {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                match i8::try_from(*self) {
                    Ok(small) => put_fixed(out, code::$small, small.to_be_bytes()),
                    Err(_) => put_fixed(out, code::$full, self.to_be_bytes()),
                }
            }
        }
    )*};
}
encode_signed!(i32 => SMALL_INT or INT, i64 => SMALL_LONG or LONG);

macro_rules! encode_fixed {
    ($($number:ty => $code:ident),*) => {$(
        impl Encode for $number {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                put_fixed(out, code::$code, self.to_be_bytes());
            }
        }
    )*};
}
encode_fixed!(u8 => UBYTE, u16 => USHORT, i8 => BYTE, i16 => SHORT, f32 => FLOAT, f64 => DOUBLE);

impl Encode for str {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        put_sized(out, code::STRING_8, self.as_bytes());
    }
}

impl Encode for String {
    fn encode(&self, out: &mut Vec<u8>) {
        self.as_str().encode(out);
    }
}

impl Encode for [u8] {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        put_sized(out, code::BINARY_8, self);
    }
}

impl Encode for Vec<u8> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.as_slice().encode(out);
    }
}

impl<T: Encode> Encode for Option<T> {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.encode(out),
            None => out.push(code::NULL),
        }
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) {
        (**self).encode(out);
    }
}

/// Implements [`Encode`] by a type's own `encode`, which exists so that callers need no import.
macro_rules! forward_encode {
    ($($name:ty),*) => {$(
        impl $crate::Encode for $name {
            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                <$name>::encode(self, out);
            }
        }
    )*};
}
pub(crate) use forward_encode;
