//! Terms rule out messages, and never one that matches.

use amqp10_codec::{Message, MessageView, Value};
use fastrand::Rng;

use super::{Facts, Filter, FilterSpec, Subject, entries, matches, with_properties};
use crate::Edited;

fn is_candidate(filter: &Filter, message: &Message) -> Option<bool> {
    let (terms, bytes, mut is_found) = (filter.terms(&|_| 0)?, message.to_vec(), false);
    Subject::new(Edited::new(MessageView::parse(&bytes).unwrap(), Default::default()), Facts::default())
        .for_each_term(|term| is_found |= terms.contains(&term));
    Some(is_found)
}

#[test]
fn terms_rule_out_other_values() {
    let message = with_properties([("a", Value::Ubyte(1)), ("b", "x".into())]);
    let selector = |text: &str| FilterSpec::Selector(text.into());
    let headers = |mode: &str, a, b| FilterSpec::Headers {
        arguments: entries([("x-match", mode.into()), ("a", a), ("b", b), ("x-c", Value::Null)]),
    };
    for (spec, want) in [
        (headers("all", Value::Long(1), Value::Null), Some(true)),
        (headers("all", Value::Null, "y".into()), Some(false)),
        (headers("any", Value::Long(2), "y".into()), Some(false)),
        (headers("any", Value::Long(2), Value::Null), Some(true)),
        (headers("all-with-x", Value::Long(2), Value::Null), Some(false)),
        (headers("any-with-x", Value::Long(2), "y".into()), None),
        (FilterSpec::Headers { arguments: Vec::new() }, None),
        (selector("a > 0 AND 'y' = b"), Some(false)),
        (selector("a = 2 OR b IN ('x', 'y')"), Some(true)),
        (selector("a = 2 OR b <> 'y'"), None),
        (selector("NOT a = 2"), None),
        (selector("JMSType = 'x'"), None),
    ] {
        assert_eq!(is_candidate(&Filter::new(spec.clone()).unwrap(), &message), want, "{spec:?}");
    }
}

fn name(rng: &mut Rng) -> &'static str {
    ["a", "b", "x-c"][rng.usize(..3)]
}

fn value(rng: &mut Rng) -> Value {
    let number = [0, 1, (1 << 24) + 1, (1 << 53) + 1][rng.usize(..4)];
    let values = [
        Value::Long(number),
        Value::Ulong(number as u64),
        Value::Ubyte(number as u8),
        Value::Timestamp(number),
        Value::Float(number as f32),
        Value::Double(number as f64),
        Value::Double(-0.0),
        Value::Null,
        Value::Bool(true),
        Value::Char('x'),
        Value::from("x"),
        Value::symbol("x"),
        Value::Binary(b"x".to_vec()),
        Value::Uuid([0; 16]),
        Value::Binary(vec![0; 16]),
    ];
    rng.choice(values).unwrap()
}

fn selector(rng: &mut Rng, depth: u8) -> String {
    let tests = "= 0|= 1|= 1.0|= 16777217|= 9007199254740993|= 'x'|= TRUE|<> 1|IN ('x', 'y')|IS NULL";
    match rng.u8(..if depth == 0 { 1 } else { 5 }) {
        0 | 1 => format!("\"{}\" {}", name(rng), rng.choice(tests.split('|').collect::<Vec<_>>()).unwrap()),
        2 => format!("NOT ({})", selector(rng, depth - 1)),
        3 => format!("({} AND {})", selector(rng, depth - 1), selector(rng, depth - 1)),
        _ => format!("({} OR {})", selector(rng, depth - 1), selector(rng, depth - 1)),
    }
}

#[test]
fn terms_never_exclude_a_match() {
    let (mut seeded, mut matched, mut excluded) = (Rng::with_seed(6), 0, 0);
    let rng = &mut seeded;
    for _ in 0..30_000 {
        let mut message = with_properties([(name(rng), value(rng)), (name(rng), value(rng))]);
        message.message_annotations.insert("x-c", value(rng));
        let wanted: Vec<_> = (0..rng.u8(..3)).flat_map(|_| entries([(name(rng), value(rng))])).collect();
        let mode = rng.choice(["all", "any", "all-with-x", "any-with-x"]).unwrap();
        let spec = match rng.u8(..3) {
            0 => FilterSpec::Selector(selector(rng, 2)),
            1 => FilterSpec::ApplicationProperties(wanted),
            _ => FilterSpec::Headers { arguments: [wanted, entries([("x-match", mode.into())])].concat() },
        };
        let filter = Filter::new(spec).unwrap();
        let Some(is_candidate) = is_candidate(&filter, &message) else { continue };
        let is_match = matches(&filter, &message);
        assert!(is_candidate || !is_match, "{filter:?} {message:?}");
        matched += usize::from(is_match);
        excluded += usize::from(!is_candidate);
    }
    assert!(matched > 1000 && excluded > 1000, "{matched} matched and {excluded} were excluded");
}
