//! What selectors mean.

use amqp10_codec::{Message, Value};

use super::{Filter, matches, selects, with_properties};

/// The message that a row of the table describes.
fn described(json: &str) -> Message {
    let mut message = Message::default();
    message.header.durable = true;
    message.properties.message_id = Some(Value::String("ID:1".into()));
    message.properties.creation_time = Some(1_700_000_000_000);
    for (name, json) in serde_json::from_str::<serde_json::Map<_, _>>(json).unwrap() {
        let text = json.as_str().map(String::from);
        let value = match &json {
            serde_json::Value::Null => Value::Null,
            serde_json::Value::Bool(value) => Value::Bool(*value),
            serde_json::Value::String(text) => Value::String(text.clone()),
            _ => match json.as_i64() {
                Some(whole) => whole.try_into().map_or(Value::Long(whole), Value::Int),
                None => Value::Double(json.as_f64().unwrap()),
            },
        };
        match name.as_str() {
            "JMSPriority" => message.header.priority = json.as_u64().unwrap().try_into().unwrap(),
            "JMSDeliveryMode" => message.header.durable = json == "PERSISTENT",
            "JMSType" => message.properties.subject = text,
            "JMSCorrelationID" => message.properties.correlation_id = Some(value),
            "JMSXGroupID" => message.properties.group_id = text,
            name => {
                assert!(!name.starts_with("JMS"), "this test cannot set {name}");
                message.application_properties.insert(name, value);
            }
        }
    }
    message
}

#[test]
fn every_row_of_the_selector_table_holds() {
    let table = include_str!("../../../../interop/selectors.tsv");
    let rows: Vec<_> = table.lines().filter(|row| !row.is_empty() && !row.starts_with('#')).collect();
    assert!(rows.len() > 100);
    for row in rows {
        let [selector, json, want] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let verdict = match Filter::selector(selector) {
            Ok(filter) if matches(&filter, &described(json)) => "match",
            Ok(_) => "no-match",
            Err(_) => "invalid",
        };
        assert_eq!(verdict, want, "{row}");
    }
}

#[test]
fn conditions_are_true_false_or_unknown() {
    let message = with_properties([
        ("n", Value::Int(7)),
        ("huge", Value::Ulong(u64::MAX)),
        ("least", Value::Long(i64::MIN)),
        ("tenth", Value::Float(0.1)),
        ("nan", Value::Double(f64::NAN)),
        ("when", Value::Timestamp(5)),
        ("byte", Value::Ubyte(5)),
        ("s", Value::Symbol("x".into())),
        ("blob", Value::Binary(vec![1])),
        ("a-\"b", Value::Bool(true)),
        ("größe€", Value::Int(1)),
    ]);
    let true_ones = [
        "n / 2 = 3 AND -n / 2 = -3 AND -n % 4 = -3 AND - -n = +n",
        "huge > 9223372036854775807 AND huge % 10 = 5",
        "least = -9223372036854775808 AND least % -1 = 0",
        "tenth * 10 = 1 AND tenth <> 0.1 AND n / 0.0 > 1e308",
        "nan <> nan",
        "when = byte AND s = 'x' AND blob IS NOT NULL",
        "\"a-\"\"b\" AND größe€ = 1",
        "n /* a */ = -- b\n\t\u{c}7 -- c",
        "0 = 0L AND 0XfL = 017l AND 09.5 = 9.5 AND 1.e+1 = 10",
        "(n > 1) = TRUE AND NOT n = 1 AND (NULL OR TRUE)",
        "s IN ('z', 'y', 'x', 'a', 'x') AND n NOT IN ('7') AND n NOT LIKE '7'",
        "n NOT BETWEEN gone AND 5",
        "'a!b' LIKE 'a!!b' ESCAPE '!' AND 'a!b!' LIKE 'a!b!' ESCAPE '!' AND '%' LIKE '%%' ESCAPE '%'",
    ];
    let false_ones = [
        "n <> 'x'",
        "s <= s",
        "blob = blob",
        "nan = nan OR nan < 1 OR nan >= 1",
        "s BETWEEN 1 AND 2 OR s NOT BETWEEN 1 AND 2",
        "n BETWEEN gone AND 5",
        "NULL AND FALSE",
    ];
    let unknown_ones = [
        "gone = gone",
        "n = NULL",
        "n",
        "n / 0 = 0",
        "n % 0 = 0",
        "-least > 0",
        "least / -1 > 0",
        "huge * huge > 0",
        "s + 1 = 1",
        "+s = 'x'",
        "n BETWEEN gone AND 9",
        "NULL AND TRUE",
        "NULL OR FALSE",
    ];
    for (conditions, want) in
        [(&true_ones[..], (true, false)), (&false_ones, (false, true)), (&unknown_ones, (false, false))]
    {
        for condition in conditions {
            let negated = format!("NOT ({condition}\n)");
            assert_eq!((selects(condition, &message), selects(&negated, &message)), want, "{condition}");
        }
    }
}

#[test]
fn blank_selector_matches_everything() {
    assert!(selects("", &Message::default()) && selects(" \t\r\n", &Message::default()));
}

#[test]
fn long_chains_and_lists_are_not_nesting() {
    let message = with_properties([("a", Value::Int(1)), ("s", Value::String("5999".into()))]);
    let list: Vec<_> = (0..6000).map(|item| format!("'{item}'")).collect();
    for selector in [
        "(a=0) OR ".repeat(7000) + "a=1",
        "NOT a=0 AND ".repeat(5000) + "a=1",
        "a*a+".repeat(16_000) + "0=16000",
        format!("s IN ({})", list.join(",")),
    ] {
        assert!(selects(&selector, &message));
    }
}

#[test]
fn like_does_not_backtrack() {
    let message = with_properties([("s", Value::String("a".repeat(50_000)))]);
    for run in ["%a", "%a_"] {
        assert!(!selects(&format!("s LIKE '{}%b%'", run.repeat(10_000)), &message));
        assert!(selects(&format!("s LIKE '{}%'", run.repeat(10_000)), &message));
    }
}
