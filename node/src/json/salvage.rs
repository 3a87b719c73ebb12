//! Reads the start of a value that is cut off, malformed or too large to show. The codec's decoders take
//! all of a value or none.

use amqp10_codec::{Array, Value};

use super::MAX_DEPTH;

/// What an element costs besides its text or bytes. It takes far more memory as JSON than it does encoded,
/// where it may take none at all.
pub(super) const ELEMENT_BYTES: usize = 16;

// Format codes (§1.6). Those of one kind differ only in `WIDE`.
pub(super) const DESCRIBED: u8 = 0x00;
const BINARY: u8 = 0xa0;
const STRING: u8 = 0xa1;
const SYMBOL: u8 = 0xa3;
const LIST: u8 = 0xc0;
const MAP: u8 = 0xc1;
const ARRAY: u8 = 0xe0;
const WIDE: u8 = 0x10;

/// Reads values until it has spent its allowance of bytes, and notes whether it left anything out.
pub(super) struct Salvage {
    bytes_left: usize,
    pub(super) is_truncated: bool,
}

impl Salvage {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self { bytes_left: most_bytes, is_truncated: false }
    }

    /// As much as can be had of the value at the start of `input`, which is moved past it.
    pub(super) fn value(&mut self, input: &mut &[u8]) -> Option<Value> {
        let value = self.next(input, MAX_DEPTH);
        self.is_truncated |= value.is_none();
        value
    }

    fn next(&mut self, input: &mut &[u8], depth: u32) -> Option<Value> {
        let code = *input.split_off_first()?;
        self.after_code(code, input, depth)
    }

    fn after_code(&mut self, code: u8, input: &mut &[u8], depth: u32) -> Option<Value> {
        if code == DESCRIBED {
            let depth = depth.checked_sub(1)?;
            self.spend_on_element()?;
            return Some(Value::described(self.next(input, depth)?, self.next(input, depth)?));
        }
        if code < BINARY {
            // §1.2: the upper four bits give the width.
            let width = *[0, 1, 2, 4, 8, 16].get(usize::from(code >> 4).checked_sub(4)?)?;
            return Value::decode(&[&[code], input.split_off(..width)?].concat()).ok();
        }
        let size = number(code, input)?;
        let mut contents = input.split_off(..size.min(input.len()))?;
        let is_cut = contents.len() < size;
        let value = match code & !WIDE {
            BINARY => Value::Binary(self.bytes(contents, size).to_vec()),
            STRING => Value::String(self.text(contents, size)),
            SYMBOL => Value::Symbol(self.text(contents, size)),
            kind @ (LIST | MAP | ARRAY) => {
                let count = number(code, &mut contents)?;
                self.compound(kind, count, contents, depth.checked_sub(1)?)?
            }
            _ => return None,
        };
        self.is_truncated |= is_cut;
        Some(value)
    }

    fn compound(&mut self, kind: u8, count: usize, mut input: &[u8], depth: u32) -> Option<Value> {
        if kind == ARRAY {
            return self.array(count, input, depth).map(Value::Array);
        }
        let items = self.elements(count, |this| this.next(&mut input, depth));
        if kind == LIST {
            return Some(Value::List(items));
        }
        let mut items = items.into_iter();
        Some(Value::Map(std::iter::from_fn(|| items.next().zip(items.next())).collect()))
    }

    fn array(&mut self, count: usize, mut input: &[u8], depth: u32) -> Option<Array> {
        let mut descriptors = Vec::new();
        while let Some(rest) = input.strip_prefix(&[DESCRIBED]) {
            input = rest;
            self.spend_on_element()?;
            descriptors.push(self.next(&mut input, depth)?);
        }
        // The codec knows the type of each code, and that an empty array may lack one.
        let code = input.split_off_first().copied();
        let empty = code.map_or(vec![ARRAY, 1, 0], |code| vec![ARRAY, 2, 0, code]);
        let Ok(Value::Array(empty)) = Value::decode(&empty) else { return None };
        let items = self.elements(count, |this| this.after_code(code?, &mut input, depth));
        Some(Array::new(empty.element_type(), items)?.with_descriptors(descriptors))
    }

    fn elements(&mut self, count: usize, mut read: impl FnMut(&mut Self) -> Option<Value>) -> Vec<Value> {
        let items: Vec<_> =
            (0..count).map_while(|_| self.spend_on_element().and_then(|()| read(self))).collect();
        self.is_truncated |= items.len() < count;
        items
    }

    /// Nothing follows a gap, so what is shown is always the start of what is there.
    fn spend_on_element(&mut self) -> Option<()> {
        self.bytes_left = self.bytes_left.checked_sub(ELEMENT_BYTES).filter(|_| !self.is_truncated)?;
        Some(())
    }

    fn bytes<'a>(&mut self, contents: &'a [u8], size: usize) -> &'a [u8] {
        let kept = &contents[..contents.len().min(self.bytes_left)];
        self.bytes_left -= kept.len();
        self.is_truncated |= kept.len() < size;
        kept
    }

    fn text(&mut self, contents: &[u8], size: usize) -> String {
        let text = self.bytes(contents, size).utf8_chunks().next().map_or("", |chunk| chunk.valid());
        self.is_truncated |= text.len() < size;
        text.to_owned()
    }
}

/// A size or a count, as wide as `code` says.
fn number(code: u8, input: &mut &[u8]) -> Option<usize> {
    let bytes = input.split_off(..if code & WIDE == 0 { 1 } else { 4 })?;
    Some(bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}
