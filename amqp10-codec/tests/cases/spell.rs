//! A second encoder, which shares no code with the crate's and picks at random among all the legal
//! encodings of a value (§1.2, §1.4, §1.6).

use amqp10_codec::{Array, ElementType, Limits, Value, ValueRef};
use fastrand::Rng;

/// The standard's described types: number, name and, for a composite, how many fields it has.
pub(crate) const STANDARD: [(u64, &str, Option<usize>); 36] = [
    (0x10, "open:list", Some(10)),
    (0x11, "begin:list", Some(8)),
    (0x12, "attach:list", Some(14)),
    (0x13, "flow:list", Some(11)),
    (0x14, "transfer:list", Some(11)),
    (0x15, "disposition:list", Some(6)),
    (0x16, "detach:list", Some(3)),
    (0x17, "end:list", Some(1)),
    (0x18, "close:list", Some(1)),
    (0x1d, "error:list", Some(3)),
    (0x23, "received:list", Some(2)),
    (0x24, "accepted:list", Some(0)),
    (0x25, "rejected:list", Some(1)),
    (0x26, "released:list", Some(0)),
    (0x27, "modified:list", Some(3)),
    (0x28, "source:list", Some(11)),
    (0x29, "target:list", Some(7)),
    (0x30, "coordinator:list", Some(1)),
    (0x31, "declare:list", Some(1)),
    (0x32, "discharge:list", Some(2)),
    (0x33, "declared:list", Some(1)),
    (0x34, "transactional-state:list", Some(2)),
    (0x40, "sasl-mechanisms:list", Some(1)),
    (0x41, "sasl-init:list", Some(3)),
    (0x42, "sasl-challenge:list", Some(1)),
    (0x43, "sasl-response:list", Some(1)),
    (0x44, "sasl-outcome:list", Some(2)),
    (0x70, "header:list", Some(5)),
    (0x71, "delivery-annotations:map", None),
    (0x72, "message-annotations:map", None),
    (0x73, "properties:list", Some(13)),
    (0x74, "application-properties:map", None),
    (0x75, "data:binary", None),
    (0x76, "amqp-sequence:list", None),
    (0x77, "amqp-value:*", None),
    (0x78, "footer:map", None),
];

/// Writes the values in `bytes` again, in other forms that mean the same.
pub(crate) fn respell(mut bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut out = Vec::new();
    while !bytes.is_empty() {
        let (value, rest) = ValueRef::decode_prefix(bytes, &Limits::DEFAULT).unwrap();
        out.extend(spell(&value.to_owned(), rng));
        bytes = rest;
    }
    out
}

pub(crate) fn spell(value: &Value, rng: &mut Rng) -> Vec<u8> {
    let Value::Described(described) = value else {
        let forms = forms(value, rng);
        let (code, data) = rng.choice(forms).unwrap();
        return [vec![code], data].concat();
    };
    let (mut descriptor, mut value) = (described.descriptor.clone(), described.value.clone());
    if let Some((_, name, field_count)) = STANDARD.iter().find(|row| descriptor == Value::Ulong(row.0)) {
        if rng.bool() {
            descriptor = Value::symbol(format!("amqp:{name}"));
        }
        if let (Some(_), Value::List(fields)) = (field_count, &mut value) {
            vary_fields(fields, rng);
        }
    }
    [vec![0x00], spell(&descriptor, rng), spell(&value, rng)].concat()
}

fn vary_fields(fields: &mut Vec<Value>, rng: &mut Rng) {
    for field in fields.iter_mut() {
        if let Value::Array(symbols) = field
            && let [only] = symbols.items()
            && rng.bool()
        {
            *field = only.clone();
        }
    }
    if rng.u8(..4) == 0 {
        fields.push("from a later version".into());
    }
    while fields.last() == Some(&Value::Null) && rng.u8(..4) != 0 {
        fields.pop();
    }
}

/// A format code, and the bytes that follow it.
type Form = (u8, Vec<u8>);

fn forms(value: &Value, rng: &mut Rng) -> Vec<Form> {
    let only = |code, data: &[u8]| vec![(code, data.to_vec())];
    let when = |legal: bool, code, data: &[u8]| if legal { only(code, data) } else { Vec::new() };
    match *value {
        Value::Null => only(0x40, &[]),
        Value::Bool(flag) => [only(0x56, &[flag.into()]), only(if flag { 0x41 } else { 0x42 }, &[])].concat(),
        Value::Ubyte(n) => only(0x50, &[n]),
        Value::Ushort(n) => only(0x60, &n.to_be_bytes()),
        Value::Uint(n) => {
            [only(0x70, &n.to_be_bytes()), when(n < 256, 0x52, &[n as u8]), when(n == 0, 0x43, &[])].concat()
        }
        Value::Ulong(n) => {
            [only(0x80, &n.to_be_bytes()), when(n < 256, 0x53, &[n as u8]), when(n == 0, 0x44, &[])].concat()
        }
        Value::Byte(n) => only(0x51, &n.to_be_bytes()),
        Value::Short(n) => only(0x61, &n.to_be_bytes()),
        Value::Int(n) => {
            [only(0x71, &n.to_be_bytes()), when((-128..128).contains(&n), 0x54, &[n as u8])].concat()
        }
        Value::Long(n) => {
            [only(0x81, &n.to_be_bytes()), when((-128..128).contains(&n), 0x55, &[n as u8])].concat()
        }
        Value::Float(n) => only(0x72, &n.to_be_bytes()),
        Value::Double(n) => only(0x82, &n.to_be_bytes()),
        Value::Decimal32(bytes) => only(0x74, &bytes),
        Value::Decimal64(bytes) => only(0x84, &bytes),
        Value::Decimal128(bytes) => only(0x94, &bytes),
        Value::Char(character) => only(0x73, &u32::from(character).to_be_bytes()),
        Value::Timestamp(n) => only(0x83, &n.to_be_bytes()),
        Value::Uuid(bytes) => only(0x98, &bytes),
        Value::Binary(ref bytes) => sized([0xa0, 0xb0], None, bytes),
        Value::String(ref text) => sized([0xa1, 0xb1], None, text.as_bytes()),
        Value::Symbol(ref text) => sized([0xa3, 0xb3], None, text.as_bytes()),
        Value::List(ref items) => {
            let contents: Vec<_> = items.iter().flat_map(|item| spell(item, rng)).collect();
            [sized([0xc0, 0xd0], Some(items.len()), &contents), when(items.is_empty(), 0x45, &[])].concat()
        }
        Value::Map(ref entries) => {
            let items = entries.iter().flat_map(|(key, value)| [key, value]);
            let contents: Vec<_> = items.flat_map(|item| spell(item, rng)).collect();
            sized([0xc1, 0xd1], Some(entries.len() * 2), &contents)
        }
        Value::Array(ref array) => {
            sized([0xe0, 0xf0], Some(array.items().len()), &array_contents(array, rng))
        }
        Value::Described(_) => unreachable!("a described value has no format code"),
    }
}

fn sized([narrow, wide]: [u8; 2], count: Option<usize>, contents: &[u8]) -> Vec<Form> {
    let with_width = |code, width: usize| {
        let number = |n: usize| {
            ((n as u64) < 1 << (8 * width)).then(|| (n as u32).to_be_bytes()[4 - width..].to_vec())
        };
        let counted = [&count.map_or(Some(Vec::new()), number)?[..], contents].concat();
        Some((code, [number(counted.len())?, counted].concat()))
    };
    [with_width(narrow, 1), with_width(wide, 4)].into_iter().flatten().collect()
}

fn array_contents(array: &Array, rng: &mut Rng) -> Vec<u8> {
    let items: Vec<_> = array.items().iter().map(|item| forms(item, rng)).collect();
    let form = |forms: &[Form], code| forms.iter().find(|form| form.0 == code).cloned();
    let mut codes = codes_of(array.element_type()).to_vec();
    codes.retain(|&code| items.iter().all(|forms| form(forms, code).is_some()));
    let code = rng.choice(codes).unwrap();
    let mut contents: Vec<_> = array
        .descriptors()
        .iter()
        .flat_map(|descriptor| [vec![0x00], spell(descriptor, rng)].concat())
        .collect();
    contents.push(code);
    contents.extend(items.iter().flat_map(|forms| form(forms, code).unwrap().1));
    contents
}

fn codes_of(element_type: ElementType) -> &'static [u8] {
    match element_type {
        ElementType::Null => &[0x40],
        ElementType::Bool => &[0x41, 0x42, 0x56],
        ElementType::Ubyte => &[0x50],
        ElementType::Ushort => &[0x60],
        ElementType::Uint => &[0x43, 0x52, 0x70],
        ElementType::Ulong => &[0x44, 0x53, 0x80],
        ElementType::Byte => &[0x51],
        ElementType::Short => &[0x61],
        ElementType::Int => &[0x54, 0x71],
        ElementType::Long => &[0x55, 0x81],
        ElementType::Float => &[0x72],
        ElementType::Double => &[0x82],
        ElementType::Decimal32 => &[0x74],
        ElementType::Decimal64 => &[0x84],
        ElementType::Decimal128 => &[0x94],
        ElementType::Char => &[0x73],
        ElementType::Timestamp => &[0x83],
        ElementType::Uuid => &[0x98],
        ElementType::Binary => &[0xa0, 0xb0],
        ElementType::String => &[0xa1, 0xb1],
        ElementType::Symbol => &[0xa3, 0xb3],
        ElementType::List => &[0x45, 0xc0, 0xd0],
        ElementType::Map => &[0xc1, 0xd1],
        ElementType::Array => &[0xe0, 0xf0],
    }
}
