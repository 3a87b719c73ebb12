//! Reads the fields of a composite type (§1.4), checking each one's type as it goes.

use crate::code;
use crate::decoder::{Decoder, Outer};
use crate::error::{DecodeError, Result};
use crate::{ElementType, Value, ValueRef};

/// A type that a field can hold.
pub(crate) trait Decode<'a>: Sized {
    /// Reads what follows `code`, which is not null.
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self>;
}

/// The fields of one list, read in order. Fields that the list lacks read as null.
pub(crate) struct FieldReader<'a, 'd> {
    decoder: &'d mut Decoder<'a>,
    fields_left: u32,
}

impl<'a> Decoder<'a> {
    /// Reads the descriptor of the value that `code` began, which must be a described one.
    #[inline]
    pub(crate) fn described(&mut self, code: u8, expected: &'static str) -> Result<Option<u64>> {
        if code != code::DESCRIBED {
            return Err(self.wrong_code(expected));
        }
        self.descriptor()
    }

    pub(crate) fn expect_descriptor(&mut self, code: u8, wanted: u64, expected: &'static str) -> Result<()> {
        let start = self.position().saturating_sub(1);
        if self.described(code, expected)? == Some(wanted) {
            Ok(())
        } else {
            Err(DecodeError::malformed(start, expected))
        }
    }

    /// Reads the list that follows a descriptor. Fields that `read` leaves are checked and dropped,
    /// since a later version of the standard may add some.
    #[inline(always)]
    pub(crate) fn fields<T>(
        &mut self,
        read: impl FnOnce(&mut FieldReader<'a, '_>) -> Result<T>,
    ) -> Result<T> {
        let (count, outer) = self.enter_list()?;
        let mut fields = FieldReader { decoder: self, fields_left: count };
        let composite = read(&mut fields)?;
        for _ in 0..fields.fields_left {
            self.validate_next()?;
        }
        self.leave(outer)?;
        Ok(composite)
    }

    #[inline(always)]
    fn enter_list(&mut self) -> Result<(u32, Outer<'a>)> {
        match self.byte()? {
            code @ (code::LIST_0 | code::LIST_8 | code::LIST_32) => self.enter(code),
            _ => Err(self.wrong_code("a list of fields")),
        }
    }
}

impl<'a> FieldReader<'a, '_> {
    #[inline(always)]
    pub(crate) fn optional<T: Decode<'a>>(&mut self, name: &'static str) -> Result<Option<T>> {
        if self.fields_left == 0 {
            return Ok(None);
        }
        self.fields_left -= 1;
        match self.decoder.byte()? {
            code::NULL => Ok(None),
            code => T::read(self.decoder, code).map(Some).map_err(|error| error.in_field(name)),
        }
    }

    #[inline(always)]
    pub(crate) fn required<T: Decode<'a>>(&mut self, name: &'static str) -> Result<T> {
        let start = self.decoder.position();
        self.optional(name)?.ok_or_else(|| DecodeError::malformed(start, "a mandatory value").in_field(name))
    }

    #[inline(always)]
    pub(crate) fn or_default<T: Decode<'a> + Default>(&mut self, name: &'static str) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }
}

impl Decode<'_> for bool {
    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match code {
            code::TRUE => Ok(true),
            code::FALSE => Ok(false),
            code::BOOL => decoder.boolean(),
            _ => Err(decoder.wrong_code("a boolean")),
        }
    }
}

impl Decode<'_> for u8 {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        if code == code::UBYTE { decoder.byte() } else { Err(decoder.wrong_code("a ubyte")) }
    }
}

impl Decode<'_> for u16 {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match code {
            code::USHORT => decoder.fixed().map(Self::from_be_bytes),
            _ => Err(decoder.wrong_code("a ushort")),
        }
    }
}

impl Decode<'_> for u32 {
    #[inline(always)]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match code {
            code::UINT_0 => Ok(0),
            code::SMALL_UINT => decoder.byte().map(Self::from),
            code::UINT => decoder.fixed().map(Self::from_be_bytes),
            _ => Err(decoder.wrong_code("a uint")),
        }
    }
}

impl Decode<'_> for u64 {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match code {
            code::ULONG_0 => Ok(0),
            code::SMALL_ULONG => decoder.byte().map(Self::from),
            code::ULONG => decoder.fixed().map(Self::from_be_bytes),
            _ => Err(decoder.wrong_code("a ulong")),
        }
    }
}

/// Milliseconds since the Unix epoch.
pub(crate) struct Timestamp(pub(crate) i64);

impl Decode<'_> for Timestamp {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match code {
            code::TIMESTAMP => Ok(Self(i64::from_be_bytes(decoder.fixed()?))),
            _ => Err(decoder.wrong_code("a timestamp")),
        }
    }
}

impl<'a> Decode<'a> for &'a [u8] {
    #[inline(always)]
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self> {
        match code {
            code::BINARY_8 | code::BINARY_32 => decoder.sized(code),
            _ => Err(decoder.wrong_code("a binary")),
        }
    }
}

impl Decode<'_> for Vec<u8> {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        <&[u8]>::read(decoder, code).map(<[u8]>::to_vec)
    }
}

const TEXT: &str = "a string or symbol";

impl<'a> Decode<'a> for &'a str {
    #[inline]
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self> {
        if code::is_text(code) { decoder.text(code) } else { Err(decoder.wrong_code(TEXT)) }
    }
}

/// Text that is checked but not kept, which is cheaper than making a `&str` of it.
pub(crate) struct CheckedText;

impl Decode<'_> for CheckedText {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        if code::is_text(code) {
            decoder.check_text(code).map(|()| Self)
        } else {
            Err(decoder.wrong_code(TEXT))
        }
    }
}

/// Any value, checked but not kept.
pub(crate) struct CheckedValue;

impl Decode<'_> for CheckedValue {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        decoder.validate(code).map(|()| Self)
    }
}

impl Decode<'_> for String {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        <&str>::read(decoder, code).map(str::to_owned)
    }
}

/// A symbol field marked `multiple`: one symbol, or an array of them (§1.4).
impl Decode<'_> for Vec<String> {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        let start = decoder.position().saturating_sub(1);
        match decoder.value(code)? {
            ValueRef::Symbol(text) | ValueRef::String(text) => Ok(vec![text.to_owned()]),
            ValueRef::Array(array)
                if array.is_empty()
                    || matches!(array.element_type(), ElementType::Symbol | ElementType::String) =>
            {
                Ok(array.iter().filter_map(|symbol| symbol.as_str().map(str::to_owned)).collect())
            }
            _ => Err(DecodeError::malformed(start, "a symbol or an array of symbols")),
        }
    }
}

impl<'a> Decode<'a> for ValueRef<'a> {
    #[inline]
    fn read(decoder: &mut Decoder<'a>, code: u8) -> Result<Self> {
        decoder.value(code)
    }
}

impl Decode<'_> for Value {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        decoder.value(code).map(ValueRef::to_owned)
    }
}
