//! The format codes of §1.6, and how many bytes follow each.

pub(crate) const DESCRIBED: u8 = 0x00;
pub(crate) const NULL: u8 = 0x40;
pub(crate) const TRUE: u8 = 0x41;
pub(crate) const FALSE: u8 = 0x42;
pub(crate) const UINT_0: u8 = 0x43;
pub(crate) const ULONG_0: u8 = 0x44;
pub(crate) const LIST_0: u8 = 0x45;
pub(crate) const UBYTE: u8 = 0x50;
pub(crate) const BYTE: u8 = 0x51;
pub(crate) const SMALL_UINT: u8 = 0x52;
pub(crate) const SMALL_ULONG: u8 = 0x53;
pub(crate) const SMALL_INT: u8 = 0x54;
pub(crate) const SMALL_LONG: u8 = 0x55;
pub(crate) const BOOL: u8 = 0x56;
pub(crate) const USHORT: u8 = 0x60;
pub(crate) const SHORT: u8 = 0x61;
pub(crate) const UINT: u8 = 0x70;
pub(crate) const INT: u8 = 0x71;
pub(crate) const FLOAT: u8 = 0x72;
pub(crate) const CHAR: u8 = 0x73;
pub(crate) const DECIMAL_32: u8 = 0x74;
pub(crate) const ULONG: u8 = 0x80;
pub(crate) const LONG: u8 = 0x81;
pub(crate) const DOUBLE: u8 = 0x82;
pub(crate) const TIMESTAMP: u8 = 0x83;
pub(crate) const DECIMAL_64: u8 = 0x84;
pub(crate) const DECIMAL_128: u8 = 0x94;
pub(crate) const UUID: u8 = 0x98;
pub(crate) const BINARY_8: u8 = 0xa0;
pub(crate) const STRING_8: u8 = 0xa1;
pub(crate) const SYMBOL_8: u8 = 0xa3;
pub(crate) const BINARY_32: u8 = 0xb0;
pub(crate) const STRING_32: u8 = 0xb1;
pub(crate) const SYMBOL_32: u8 = 0xb3;
pub(crate) const LIST_8: u8 = 0xc0;
pub(crate) const MAP_8: u8 = 0xc1;
pub(crate) const LIST_32: u8 = 0xd0;
pub(crate) const MAP_32: u8 = 0xd1;
pub(crate) const ARRAY_8: u8 = 0xe0;
pub(crate) const ARRAY_32: u8 = 0xf0;

/// Set in the code of a variable-width or compound value whose size takes four bytes, not one.
pub(crate) const WIDE: u8 = 0x10;

/// How the bytes after a format code are delimited (§1.2).
#[derive(Clone, Copy)]
pub(crate) enum Width {
    Fixed(u8),
    /// A size field of this many bytes, and then as many bytes as it says.
    Sized(u8),
}

/// `None` for a code that the standard does not define, and for [`DESCRIBED`].
#[inline]
pub(crate) fn width(code: u8) -> Option<Width> {
    Some(match code {
        NULL..=LIST_0 => Width::Fixed(0),
        UBYTE..=BOOL => Width::Fixed(1),
        USHORT | SHORT => Width::Fixed(2),
        UINT..=DECIMAL_32 => Width::Fixed(4),
        ULONG..=DECIMAL_64 => Width::Fixed(8),
        DECIMAL_128 | UUID => Width::Fixed(16),
        BINARY_8 | STRING_8 | SYMBOL_8 | LIST_8 | MAP_8 | ARRAY_8 => Width::Sized(1),
        BINARY_32 | STRING_32 | SYMBOL_32 | LIST_32 | MAP_32 | ARRAY_32 => Width::Sized(4),
        _ => return None,
    })
}

/// Whether the code is that of a string or a symbol. Clients mix the two up, so each is taken for
/// the other wherever the standard asks for one.
#[inline]
pub(crate) fn is_text(code: u8) -> bool {
    matches!(code, STRING_8 | SYMBOL_8 | STRING_32 | SYMBOL_32)
}
