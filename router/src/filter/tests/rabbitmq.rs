//! RabbitMQ's SQL, its map filters and its headers bindings.

use amqp10_codec::{Message, Properties, Value};

use super::{Filter, FilterSpec, entries, matches, with_properties};
use crate::filter::{MOST_CHARACTERS, MOST_ENTRIES};

fn order() -> Message {
    let mut message = with_properties([
        ("region", "eu".into()),
        ("amount", Value::Ubyte(7)),
        ("big", Value::Ulong(u64::MAX)),
        ("paid", true.into()),
        ("in", "&co".into()),
        ("a b.c", "it's".into()),
        ("raw", Value::Binary(vec![0x0a, 0xff])),
        ("letter", Value::Char('é')),
        ("void", Value::Null),
        ("x-both", "property".into()),
    ]);
    message.properties = Properties {
        subject: Some("order.paid".into()),
        user_id: Some(b"ann".to_vec()),
        creation_time: Some(1000),
        ..Properties::default()
    };
    for (key, value) in [("x-both", "annotation"), ("x-zone", "z"), ("x-stream-filter-value", "eu")] {
        message.message_annotations.insert(key, Value::from(value));
    }
    message
}

fn passes(spec: FilterSpec, message: &Message) -> bool {
    let filter = Filter::new(spec.clone()).unwrap_or_else(|error| panic!("{spec:?}: {error}"));
    let stored: Filter = serde_json::from_str(&serde_json::to_string(&filter).unwrap()).unwrap();
    assert_eq!(stored, filter);
    matches(&stored, message)
}

fn sql(text: impl Into<String>) -> FilterSpec {
    FilterSpec::RabbitMqSql(text.into())
}

#[test]
fn sql_is_true_false_or_unknown() {
    let (yes, no, unknown) = ([true, false], [false, true], [false, false]);
    for (text, want) in [
        ("region = \"eu\" AND a.amount = 7 AND application_properties.paid", yes),
        ("[a b.c] = 'it''s' AND in = '&co' and paid = true", yes),
        ("p.subject LIKE \"%.paid\" AND properties.user_id = 'ann'", yes),
        ("h.priority = 4 AND header.priority < 4.5E0", yes),
        ("p.creation_time = 1000 AND p.creation_time < UTC() - 60000", yes),
        ("raw = 0x0AfF AND region = 0x6575", yes),
        ("big = 18446744073709551615", yes),
        ("amount / 2 = 3.5 AND amount % 2 = 1 AND amount--1 = 8", yes),
        ("region > 'de' AND region <= 'eu'", yes),
        ("region != 1 AND amount IN ('x', 3 + 4)", yes),
        ("void IS NULL AND p.to IS NULL AND raw IS NOT NULL", yes),
        ("region LIKE '!e_' ESCAPE '!'", yes),
        ("region LIKE 'e!_' ESCAPE '!'", no),
        ("region NOT IN ('us', 'eu')", no),
        ("region IN (missing, 'us')", no),
        ("region > 1", no),
        ("missing = 1 AND FALSE", no),
        ("missing <> 1", unknown),
        ("missing IN (1)", unknown),
        ("amount LIKE '7'", unknown),
        ("amount / 0 > 1", unknown),
        ("amount % 2.0 = 1", unknown),
        ("region + 1 = 1", unknown),
    ] {
        let got = [sql(text), sql(format!("NOT ({text})"))].map(|spec| passes(spec, &order()));
        assert_eq!(got, want, "{text}");
    }
}

#[test]
fn map_filters_need_every_entry() {
    let field = |name, value: Value| FilterSpec::Properties(entries([(name, value)]));
    let property = |name, value: Value| FilterSpec::ApplicationProperties(entries([(name, value)]));
    let both = |amount| entries([("region", "eu".into()), ("amount", Value::Long(amount))]);
    for (spec, want) in [
        (field("subject", "order.paid".into()), true),
        (field("subject", "&p:order.".into()), true),
        (field("subject", "&s:.paid".into()), true),
        (field("subject", "&s:order".into()), false),
        (field("user-id", Value::Binary(b"ann".to_vec())), true),
        (field("creation-time", Value::Timestamp(1000)), true),
        (field("to", "&p:".into()), false),
        (field("to", Value::Null), true),
        (property("in", "&&co".into()), true),
        (property("region", "&&p:e".into()), false),
        (property("amount", "&p:".into()), false),
        (property("letter", Value::Char('é')), true),
        (property("letter", Value::Char('e')), false),
        (property("void", Value::Null), true),
        (property("missing", Value::Null), false),
        (FilterSpec::ApplicationProperties(both(7)), true),
        (FilterSpec::ApplicationProperties(both(8)), false),
    ] {
        assert_eq!(passes(spec.clone(), &order()), want, "{spec:?}");
    }
}

#[test]
fn stream_values_are_exact() {
    for (values, match_unfiltered, want) in [
        (["us", "eu"], false, [true, false]),
        (["us", "eu"], true, [true, true]),
        (["us", "e"], true, [false, true]),
    ] {
        let spec = FilterSpec::StreamValues { values: values.map(String::from).into(), match_unfiltered };
        assert_eq!([order(), Message::default()].map(|it| passes(spec.clone(), &it)), want, "{spec:?}");
    }
}

#[test]
fn headers_match_by_their_mode() {
    let eu = || ("region", Value::from("eu"));
    // The verdicts under all, any, all-with-x and any-with-x.
    for (arguments, want) in [
        (entries([]), [true, false, true, false]),
        (entries([eu(), ("amount", Value::Long(7))]), [true; 4]),
        (entries([eu(), ("amount", "7".into())]), [false, true, false, true]),
        (entries([("void", Value::Null), ("paid", Value::Null)]), [true; 4]),
        (entries([("missing", Value::Null), ("region", "&p:e".into())]), [false; 4]),
        (entries([("x-zone", "z".into())]), [true, false, true, true]),
        (entries([("x-both", "property".into())]), [true, false, true, true]),
        (entries([eu(), ("x-zone", "y".into())]), [true, true, false, true]),
    ] {
        let got = ["all", "any", "all-with-x", "any-with-x"].map(|mode| {
            let arguments = [arguments.clone(), entries([("x-match", mode.into())])].concat();
            passes(FilterSpec::Headers { arguments }, &order())
        });
        assert_eq!(got, want, "{arguments:?}");
        assert_eq!(passes(FilterSpec::Headers { arguments }, &order()), want[0]);
    }
}

#[test]
fn bad_filters_are_refused_with_the_cause() {
    let headers = |name, value: Value| FilterSpec::Headers { arguments: entries([(name, value)]) };
    let tokens_199 = ["p.to IS NULL"; 50].join(" OR ");
    assert!(Filter::new(sql(format!("NOT {tokens_199}"))).is_ok());
    for (spec, cause) in [
        (sql(""), "expected a name or a value, found the end"),
        (sql("a BETWEEN 1 AND 2"), "have no `BETWEEN`"),
        (sql("a = NULL"), "found `NULL`"),
        (sql("a = 0xabc"), "pairs of hexadecimal digits"),
        (sql("a = 0x"), "pairs of hexadecimal digits"),
        (sql("p.colour = 1"), "`colour` is not a field"),
        (sql("h.ttl = 1"), "only `priority`"),
        (sql("m.x = 1"), "`m` is not header"),
        (sql("a LIKE 'x!' ESCAPE '!'"), "ends with its escape"),
        (sql(format!("a = '{}'", "é".repeat(4091))), "limit of 4096 characters"),
        (sql(format!("NOT NOT {tokens_199}")), "201 tokens"),
        (FilterSpec::Properties(entries([("group_id", Value::Null)])), "`group_id` is not a field"),
        (FilterSpec::ApplicationProperties(entries([("a", Value::List(vec![]))])), "not of a simple type"),
        (headers("x-match", "some".into()), "found `some`"),
        (headers("x-match", Value::Null), "not a string"),
        (headers("a", "x".repeat(MOST_CHARACTERS).into()), "over the limit"),
        (
            FilterSpec::Headers { arguments: vec![entries([("a", Value::Null)]); MOST_ENTRIES + 1].concat() },
            "entries are over the limit",
        ),
    ] {
        let error = Filter::new(spec).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
