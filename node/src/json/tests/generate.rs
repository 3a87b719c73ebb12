//! Seeded messages, with the values that JSON finds hardest.

use amqp10_codec::{Annotations, Array, Body, ElementType, Header, Message, Properties, Value};
use fastrand::Rng;

use crate::json::render::TYPE_NAMES;

pub(super) struct Generator(pub(super) Rng);

impl Generator {
    /// It has nothing that JSON is known to lose: keys are in order, and the body is one section.
    pub(super) fn message(&mut self) -> Message {
        let body = match self.0.u8(..6) {
            0 => Body::Empty,
            1 => Body::data(self.bytes()),
            2 => Body::data(self.text()),
            3 => Body::Sequence(vec![self.several(|this| this.value(2))]),
            _ => Body::Value(self.value(4)),
        };
        Message {
            header: Header {
                durable: self.0.bool(),
                priority: self.0.u8(..6),
                ttl: self.maybe(|this| this.number() as u32),
                ..Header::default()
            },
            delivery_annotations: Annotations::new(),
            message_annotations: self.annotations(),
            properties: self.properties(),
            application_properties: self.entries(["", "$int", "a", "é"], 1).into_iter().collect(),
            body,
            footer: self.annotations(),
        }
    }

    fn properties(&mut self) -> Properties {
        let id = |this: &mut Self| Some(this.value(0)).filter(|id| !id.is_null());
        Properties {
            message_id: id(self),
            user_id: self.maybe(Self::bytes),
            to: self.maybe(Self::text),
            subject: self.maybe(Self::text),
            reply_to: self.maybe(Self::text),
            correlation_id: id(self),
            content_type: self.maybe(Self::text),
            content_encoding: self.maybe(Self::text),
            absolute_expiry_time: self.maybe(Self::number),
            creation_time: self.maybe(Self::number),
            group_id: self.maybe(Self::text),
            group_sequence: self.maybe(|this| this.number() as u32),
            reply_to_group_id: self.maybe(Self::text),
        }
    }

    fn annotations(&mut self) -> Annotations {
        let keys = [Value::symbol("$5"), Value::Ulong(5), Value::symbol("5"), Value::symbol("x-opt-a")];
        Annotations(self.entries(keys, 2))
    }

    fn entries<K>(&mut self, keys: impl IntoIterator<Item = K>, depth: u8) -> Vec<(K, Value)> {
        keys.into_iter().filter_map(|key| self.maybe(|this| (key, this.value(depth)))).collect()
    }

    fn value(&mut self, depth: u8) -> Value {
        if depth > 0 && self.0.u8(..8) == 0 {
            return Value::described(self.value(0), self.value(depth - 1));
        }
        let kind = self.kind(depth);
        self.of_kind(kind, depth.saturating_sub(1))
    }

    fn kind(&mut self, depth: u8) -> ElementType {
        let (scalars, compounds) = TYPE_NAMES.split_at(TYPE_NAMES.len() - 3);
        let kinds = if depth > 0 && self.0.bool() { compounds } else { scalars };
        self.0.choice(kinds).unwrap().0
    }

    fn of_kind(&mut self, kind: ElementType, depth: u8) -> Value {
        let (number, bits) = (self.number(), self.0.u128(..));
        let doubles = [f64::from_bits(bits as u64), self.0.f64(), 1.0, -0.0, f64::NAN, f64::NEG_INFINITY];
        let double = self.0.choice(doubles).unwrap();
        match kind {
            ElementType::Null => Value::Null,
            ElementType::Bool => Value::Bool(self.0.bool()),
            ElementType::Ubyte => Value::Ubyte(number as u8),
            ElementType::Ushort => Value::Ushort(number as u16),
            ElementType::Uint => Value::Uint(number as u32),
            ElementType::Ulong => Value::Ulong(number as u64),
            ElementType::Byte => Value::Byte(number as i8),
            ElementType::Short => Value::Short(number as i16),
            ElementType::Int => Value::Int(number as i32),
            ElementType::Long => Value::Long(number),
            ElementType::Float if self.0.bool() => Value::Float(f32::from_bits(bits as u32)),
            ElementType::Float => Value::Float(double as f32),
            ElementType::Double => Value::Double(double),
            ElementType::Decimal32 => Value::Decimal32((number as u32).to_be_bytes()),
            ElementType::Decimal64 => Value::Decimal64(number.to_be_bytes()),
            ElementType::Decimal128 => Value::Decimal128(bits.to_be_bytes()),
            ElementType::Char => Value::Char(self.0.char(..)),
            ElementType::Timestamp => Value::Timestamp(number),
            ElementType::Uuid => Value::Uuid(bits.to_be_bytes()),
            ElementType::Binary => Value::Binary(self.bytes()),
            ElementType::String => Value::String(self.text()),
            ElementType::Symbol => Value::Symbol(self.text()),
            ElementType::List => Value::List(self.several(|this| this.value(depth))),
            ElementType::Map => Value::Map(match self.0.u8(..3) {
                0 => self.entries(["$int", "$map", "a"].map(Value::from), depth),
                1 => self.entries(["twice", "twice"].map(Value::from), depth),
                _ => self.several(|this| (Value::List(vec![this.value(depth)]), this.value(depth))),
            }),
            ElementType::Array => {
                let kind = self.kind(depth);
                let items = self.several(|this| this.of_kind(kind, depth.saturating_sub(1)));
                Value::Array(
                    Array::new(kind, items).unwrap().with_descriptors(self.maybe(|this| this.value(0))),
                )
            }
        }
    }

    fn number(&mut self) -> i64 {
        let (any, time) = (self.0.i64(..), self.0.i64(-1 << 48..1 << 48));
        self.0.choice([0, 1, -1, (1 << 53) - 1, (1 << 53) + 1, i64::MIN, i64::MAX, any, time, time]).unwrap()
    }

    fn text(&mut self) -> String {
        let long = "long ".repeat(60);
        self.several(|this| this.0.choice(["a", "$", "\"\n\0", "é", "注文", "🦀", "NaN", &long]).unwrap())
            .concat()
    }

    fn bytes(&mut self) -> Vec<u8> {
        self.several(|this| this.0.u8(..))
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.0.bool().then(|| make(self))
    }

    fn several<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(..4)).map(|_| make(self)).collect()
    }
}
