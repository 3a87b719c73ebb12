//! Bounds on the stack, time and memory that one input can claim.

/// What one call to a decoder accepts. The standard sets no bounds, so a peer could otherwise
/// overflow the stack with nesting, or claim four billion nulls in ten bytes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Limits {
    /// How deeply lists, maps, arrays and described values may nest. The default is 32. More than
    /// [`Limits::MAX_DEPTH`] counts as that.
    pub depth: u32,
    /// The most bytes in one value or performative, or in the sections before a message's body.
    /// Transfer payloads and data sections do not count. The default is 128 MiB.
    pub size: u32,
    /// The most elements in all lists, maps and arrays together, those that take no bytes included.
    /// The default is 100,000.
    pub elements: u32,
}

impl Limits {
    /// The deepest nesting that is ever read, since code that walks a value recurses.
    pub const MAX_DEPTH: u32 = 128;

    /// The longest array of zero-width elements that is ever read, whatever `elements` says.
    pub const MAX_ZERO_WIDTH_ELEMENTS: u32 = 1 << 20;

    /// The default limits, for use in constants.
    pub const DEFAULT: Self = Self { depth: 32, size: 128 << 20, elements: 100_000 };

    /// For reading again what has already passed the caller's limits.
    pub(crate) const WIDEST: Self = Self { depth: Self::MAX_DEPTH, size: u32::MAX, elements: u32::MAX };
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}
