//! The cursor under every decoder: bounds, limits, and the three ways to pass over a value.
//!
//! `skip` hops by sizes, `shallow` reads one level, and `validate` walks everything. Only `validate`
//! recurses, and the depth limit bounds it. Offsets always count from the start of the input.

use crate::code::{self, Width};
use crate::error::{DecodeError, DecodeErrorKind, Result};
use crate::{ArrayRef, DescribedRef, ElementType, Limits, ListRef, MapRef, ValueRef, descriptor};

#[derive(Clone)]
pub(crate) struct Decoder<'a> {
    /// The input, cut off at the end of the compound being read.
    bytes: &'a [u8],
    position: usize,
    /// What running off the end of `bytes` means.
    overrun: DecodeErrorKind,
    depth_left: u32,
    elements_left: u32,
}

/// What [`Decoder::leave`] restores.
pub(crate) struct Outer<'a> {
    bytes: &'a [u8],
    overrun: DecodeErrorKind,
}

impl<'a> Decoder<'a> {
    /// Sees no more of `bytes` than the size limit.
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], limits: &Limits) -> Self {
        let (bytes, overrun) = match bytes.split_at_checked(limits.size as usize) {
            Some((allowed, [_, ..])) => (allowed, DecodeErrorKind::LimitExceeded),
            _ => (bytes, DecodeErrorKind::Truncated),
        };
        let depth_left = limits.depth.min(Limits::MAX_DEPTH);
        Self { bytes, position: 0, overrun, depth_left, elements_left: limits.elements }
    }

    #[inline]
    pub(crate) fn unlimited(bytes: &'a [u8]) -> Self {
        Self::new(bytes, &Limits::WIDEST)
    }

    /// Leaves the size limit to the caller.
    #[inline]
    pub(crate) fn unlimited_size(bytes: &'a [u8], limits: &Limits) -> Self {
        Self::new(bytes, &Limits { size: u32::MAX, ..*limits })
    }

    /// Lifts the size limit. `bytes` must be the input that this decoder was made with.
    #[inline]
    pub(crate) fn see_all(&mut self, bytes: &'a [u8]) {
        self.bytes = bytes;
        self.overrun = DecodeErrorKind::Truncated;
    }

    #[inline]
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position..).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn since(&self, start: usize) -> &'a [u8] {
        self.bytes.get(start..self.position).unwrap_or_default()
    }

    /// Fails unless the whole input has been read.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.rest().is_empty() && self.overrun != DecodeErrorKind::LimitExceeded {
            Ok(())
        } else {
            Err(DecodeError::malformed(self.position, "the end of the input"))
        }
    }

    /// An error about the format code that was just read.
    #[cold]
    pub(crate) fn wrong_code(&self, expected: &'static str) -> DecodeError {
        DecodeError::malformed(self.position.saturating_sub(1), expected)
    }

    #[cold]
    fn overrun(&self) -> DecodeError {
        let expected = match self.overrun {
            DecodeErrorKind::Truncated => "more input",
            DecodeErrorKind::Malformed => "an element that fits in its list, map or array",
            DecodeErrorKind::LimitExceeded => "a value within the size limit",
        };
        DecodeError::new(self.overrun, self.position, expected)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8> {
        let Some(&byte) = self.bytes.get(self.position) else { return Err(self.overrun()) };
        self.position += 1;
        Ok(byte)
    }

    #[inline]
    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some(&bytes) = self.rest().first_chunk() else { return Err(self.overrun()) };
        self.position += N;
        Ok(bytes)
    }

    #[inline]
    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let Some(bytes) = self.rest().get(..length) else { return Err(self.overrun()) };
        self.position += length;
        Ok(bytes)
    }

    /// A size or a count, as wide as `code` says.
    #[inline]
    fn number(&mut self, code: u8) -> Result<u32> {
        if code & code::WIDE == 0 { self.byte().map(u32::from) } else { self.fixed().map(u32::from_be_bytes) }
    }

    #[inline]
    pub(crate) fn sized(&mut self, code: u8) -> Result<&'a [u8]> {
        let size = self.number(code)?;
        self.take(size as usize)
    }

    #[inline]
    pub(crate) fn text(&mut self, code: u8) -> Result<&'a str> {
        let bytes = self.sized(code)?;
        str::from_utf8(bytes).map_err(|error| {
            DecodeError::malformed(self.position - bytes.len() + error.valid_up_to(), "valid UTF-8")
        })
    }

    /// Cheaper than `text` on short ASCII, which most text is.
    #[inline]
    pub(crate) fn check_text(&mut self, code: u8) -> Result<()> {
        let start = self.position;
        if !self.sized(code)?.is_ascii() {
            self.position = start;
            self.text(code)?;
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn boolean(&mut self) -> Result<bool> {
        match self.byte()? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(self.wrong_code("0 or 1 for a boolean")),
        }
    }

    fn character(&mut self) -> Result<char> {
        let start = self.position;
        char::from_u32(u32::from_be_bytes(self.fixed()?))
            .ok_or_else(|| DecodeError::malformed(start, "a Unicode scalar value"))
    }

    /// Reads the descriptor that follows [`code::DESCRIBED`]. `None` if it is neither a number nor
    /// one of the standard's symbols.
    #[inline]
    pub(crate) fn descriptor(&mut self) -> Result<Option<u64>> {
        match self.byte()? {
            code::SMALL_ULONG => Ok(Some(self.byte()?.into())),
            code => self.unusual_descriptor(code),
        }
    }

    fn unusual_descriptor(&mut self, code: u8) -> Result<Option<u64>> {
        Ok(match self.value(code)? {
            ValueRef::Ulong(number) => Some(number),
            ValueRef::Symbol(symbol) => descriptor::from_symbol(symbol),
            _ => None,
        })
    }

    #[inline]
    fn descend(&mut self) -> Result<()> {
        let Some(left) = self.depth_left.checked_sub(1) else {
            return Err(DecodeError::over_limit(self.position, "nesting within the depth limit"));
        };
        self.depth_left = left;
        Ok(())
    }

    /// Reads the size and count of a list, map or array, and confines the decoder to its contents.
    #[inline]
    pub(crate) fn enter(&mut self, code: u8) -> Result<(u32, Outer<'a>)> {
        self.descend()?;
        let size = if code == code::LIST_0 { 0 } else { self.number(code)? as usize };
        let Some(inner) = self.position.checked_add(size).and_then(|end| self.bytes.get(..end)) else {
            return Err(self.overrun());
        };
        let outer = Outer { bytes: self.bytes, overrun: self.overrun };
        self.bytes = inner;
        self.overrun = DecodeErrorKind::Malformed;
        let start = self.position;
        let count = if code == code::LIST_0 { 0 } else { self.number(code)? };
        if count % 2 == 1 && matches!(code, code::MAP_8 | code::MAP_32) {
            return Err(DecodeError::malformed(start, "an even count for a map"));
        }
        let Some(left) = self.elements_left.checked_sub(count) else {
            return Err(DecodeError::over_limit(start, "a count within the element limit"));
        };
        self.elements_left = left;
        Ok((count, outer))
    }

    #[inline]
    pub(crate) fn leave(&mut self, outer: Outer<'a>) -> Result<()> {
        if self.position != self.bytes.len() {
            return Err(DecodeError::malformed(self.position, "no bytes after the last element"));
        }
        self.bytes = outer.bytes;
        self.overrun = outer.overrun;
        self.depth_left += 1;
        Ok(())
    }

    /// Hops over the value that `code` began, without looking inside it.
    #[inline]
    pub(crate) fn skip(&mut self, code: u8) -> Result<()> {
        if code == code::DESCRIBED { self.skip_described() } else { self.skip_primitive(code) }
    }

    #[inline]
    pub(crate) fn skip_next(&mut self) -> Result<()> {
        let code = self.byte()?;
        self.skip(code)
    }

    #[inline]
    fn skip_primitive(&mut self, code: u8) -> Result<()> {
        match code::width(code) {
            Some(Width::Fixed(width)) => self.take(width.into()).map(drop),
            Some(Width::Sized(_)) => self.sized(code).map(drop),
            None => Err(self.wrong_code("a format code")),
        }
    }

    fn skip_described(&mut self) -> Result<()> {
        // Each further descriptor mark stands for one value and brings two.
        let mut values_left = 2_usize;
        while values_left > 0 {
            match self.byte()? {
                code::DESCRIBED => values_left += 1,
                code => {
                    self.skip_primitive(code)?;
                    values_left -= 1;
                }
            }
        }
        Ok(())
    }

    /// Checks the value that `code` began, and everything in it.
    #[inline]
    pub(crate) fn validate(&mut self, code: u8) -> Result<()> {
        match code {
            code::STRING_8 | code::SYMBOL_8 | code::STRING_32 | code::SYMBOL_32 => self.check_text(code),
            code::BOOL => self.boolean().map(drop),
            code::CHAR => self.character().map(drop),
            code::DESCRIBED => self.validate_described(),
            code::LIST_8 | code::LIST_32 | code::MAP_8 | code::MAP_32 => self.validate_compound(code),
            code::ARRAY_8 | code::ARRAY_32 => self.validate_array(code),
            _ => self.skip_primitive(code),
        }
    }

    #[inline]
    pub(crate) fn validate_next(&mut self) -> Result<()> {
        let code = self.byte()?;
        self.validate(code)
    }

    fn validate_described(&mut self) -> Result<()> {
        self.descend()?;
        self.validate_next()?;
        self.validate_next()?;
        self.depth_left += 1;
        Ok(())
    }

    fn validate_compound(&mut self, code: u8) -> Result<()> {
        let (count, outer) = self.enter(code)?;
        for _ in 0..count {
            self.validate_next()?;
        }
        self.leave(outer)
    }

    fn validate_array(&mut self, code: u8) -> Result<()> {
        let (count, outer) = self.enter(code)?;
        let (_, element_code, _) = self.array_constructor(count, |decoder| {
            // Each descriptor becomes an owned value, so each must be paid for.
            decoder.elements_left = decoder.elements_left.checked_sub(1).ok_or_else(|| {
                DecodeError::over_limit(decoder.position, "descriptors within the element limit")
            })?;
            decoder.validate_next()
        })?;
        for _ in 0..count {
            self.validate(element_code)?;
        }
        self.leave(outer)
    }

    /// The encoded descriptors, the format code and the type that an array's elements share.
    fn array_constructor(
        &mut self,
        count: u32,
        pass_descriptor: fn(&mut Self) -> Result<()>,
    ) -> Result<(&'a [u8], u8, ElementType)> {
        // Some encoders leave the constructor out of an empty array.
        if count == 0 && self.rest().is_empty() {
            return Ok((&[], code::NULL, ElementType::Null));
        }
        let start = self.position;
        while self.rest().first() == Some(&code::DESCRIBED) {
            self.position += 1;
            pass_descriptor(self)?;
        }
        let descriptors = self.since(start);
        let code = self.byte()?;
        let element_type = ElementType::from_code(code).ok_or_else(|| self.wrong_code("a format code"))?;
        if count > Limits::MAX_ZERO_WIDTH_ELEMENTS && matches!(code::width(code), Some(Width::Fixed(0))) {
            return Err(DecodeError::over_limit(start, "fewer zero-width elements"));
        }
        Ok((descriptors, code, element_type))
    }

    /// Reads and fully checks the value that `code` began.
    #[inline]
    pub(crate) fn value(&mut self, code: u8) -> Result<ValueRef<'a>> {
        if code == code::DESCRIBED || code >= code::LIST_8 {
            let start = self.position;
            self.validate(code)?;
            self.position = start;
        }
        self.shallow(code)
    }

    /// Reads the value that `code` began. What a compound holds is left unchecked.
    pub(crate) fn shallow(&mut self, code: u8) -> Result<ValueRef<'a>> {
        Ok(match code {
            code::NULL => ValueRef::Null,
            code::TRUE => ValueRef::Bool(true),
            code::FALSE => ValueRef::Bool(false),
            code::BOOL => ValueRef::Bool(self.boolean()?),
            code::UBYTE => ValueRef::Ubyte(self.byte()?),
            code::USHORT => ValueRef::Ushort(u16::from_be_bytes(self.fixed()?)),
            code::UINT_0 => ValueRef::Uint(0),
            code::SMALL_UINT => ValueRef::Uint(self.byte()?.into()),
            code::UINT => ValueRef::Uint(u32::from_be_bytes(self.fixed()?)),
            code::ULONG_0 => ValueRef::Ulong(0),
            code::SMALL_ULONG => ValueRef::Ulong(self.byte()?.into()),
            code::ULONG => ValueRef::Ulong(u64::from_be_bytes(self.fixed()?)),
            code::BYTE => ValueRef::Byte(self.byte()?.cast_signed()),
            code::SHORT => ValueRef::Short(i16::from_be_bytes(self.fixed()?)),
            code::SMALL_INT => ValueRef::Int(self.byte()?.cast_signed().into()),
            code::INT => ValueRef::Int(i32::from_be_bytes(self.fixed()?)),
            code::SMALL_LONG => ValueRef::Long(self.byte()?.cast_signed().into()),
            code::LONG => ValueRef::Long(i64::from_be_bytes(self.fixed()?)),
            code::FLOAT => ValueRef::Float(f32::from_be_bytes(self.fixed()?)),
            code::DOUBLE => ValueRef::Double(f64::from_be_bytes(self.fixed()?)),
            code::DECIMAL_32 => ValueRef::Decimal32(self.fixed()?),
            code::DECIMAL_64 => ValueRef::Decimal64(self.fixed()?),
            code::DECIMAL_128 => ValueRef::Decimal128(self.fixed()?),
            code::CHAR => ValueRef::Char(self.character()?),
            code::TIMESTAMP => ValueRef::Timestamp(i64::from_be_bytes(self.fixed()?)),
            code::UUID => ValueRef::Uuid(self.fixed()?),
            code::BINARY_8 | code::BINARY_32 => ValueRef::Binary(self.sized(code)?),
            code::STRING_8 | code::STRING_32 => ValueRef::String(self.text(code)?),
            code::SYMBOL_8 | code::SYMBOL_32 => ValueRef::Symbol(self.text(code)?),
            code::LIST_0 => ValueRef::List(ListRef::default()),
            code::LIST_8 | code::LIST_32 => {
                let (count, contents) = self.contents(code)?;
                ValueRef::List(ListRef::new(count, contents))
            }
            code::MAP_8 | code::MAP_32 => ValueRef::Map(self.shallow_map(code)?),
            code::ARRAY_8 | code::ARRAY_32 => {
                let (count, contents) = self.contents(code)?;
                ValueRef::Array(ArrayRef::new(count, contents))
            }
            code::DESCRIBED => {
                let start = self.position;
                self.skip_described()?;
                ValueRef::Described(DescribedRef::new(self.since(start)))
            }
            _ => return Err(self.wrong_code("a format code")),
        })
    }

    #[inline]
    pub(crate) fn shallow_map(&mut self, code: u8) -> Result<MapRef<'a>> {
        let (count, contents) = self.contents(code)?;
        Ok(MapRef::new(count, contents))
    }

    /// The count of a compound, and the bytes after it.
    #[inline]
    fn contents(&mut self, code: u8) -> Result<(u32, &'a [u8])> {
        let start = self.position;
        let mut inner = Self::unlimited(self.sized(code)?);
        let count = inner.number(code).map_err(|_| DecodeError::malformed(start, "room for a count"))?;
        Ok((count, inner.rest()))
    }

    /// Like `array_constructor`, for a decoder over the contents of an array that was checked earlier.
    pub(crate) fn shallow_array_constructor(&mut self, count: u32) -> Option<(&'a [u8], u8, ElementType)> {
        self.array_constructor(count, Self::skip_next).ok()
    }

    /// Reads and fully checks a map whose keys must have a code that `is_key` allows.
    #[inline]
    pub(crate) fn keyed_map(
        &mut self,
        code: u8,
        is_key: impl Fn(u8) -> bool,
        expected_key: &'static str,
    ) -> Result<MapRef<'a>> {
        if !matches!(code, code::MAP_8 | code::MAP_32) {
            return Err(self.wrong_code("a map"));
        }
        let (count, outer) = self.enter(code)?;
        let contents = self.rest();
        for _ in 0..count / 2 {
            let key = self.byte()?;
            if !is_key(key) {
                return Err(self.wrong_code(expected_key));
            }
            self.validate(key)?;
            self.validate_next()?;
        }
        self.leave(outer)?;
        Ok(MapRef::new(count, contents))
    }

    /// Reads and fully checks the described value whose mark is at `start`.
    pub(crate) fn described_at(&mut self, start: usize) -> Result<DescribedRef<'a>> {
        self.position = start + 1;
        self.validate_described()?;
        Ok(DescribedRef::new(self.since(start + 1)))
    }
}
