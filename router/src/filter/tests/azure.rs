use amqp10_codec::{Message, MessageView, Value};

use super::with_properties;
use crate::filter::{
    Action, ActionSpec, Correlation, Facts, Filter, FilterError, FilterSpec, Literal, MOST_NESTING, Subject,
};
use crate::{Edited, Edits, Timestamp};

fn dotnet(name: &str, value: impl Into<Value>) -> Value {
    Value::described(Value::symbol(format!("com.microsoft:{name}")), value)
}

fn order() -> Message {
    let mut message = with_properties([
        ("Colour", "red".into()),
        ("size", Value::Uint(10)),
        ("price", Value::Decimal128((6174_u128 << 113 | 1999).to_be_bytes())),
        ("debt", Value::Decimal32(0xecb8_967f_u32.to_be_bytes())),
        ("a-b]", "O'Hare".into()),
        ("twin", 1.into()),
        ("TWIN", 2.into()),
        ("nothing", Value::Null),
        ("id", Value::Uuid([1; 16])),
        ("blob", vec![1_u8, 2].into()),
        ("due", dotnet("datetime-offset", 621_355_968_020_000_000_i64)),
        ("which", "size".into()),
        ("big", "x".repeat(40_000).into()),
    ]);
    message.properties.subject = Some("order.new".into());
    message
}

fn parameters() -> Vec<(String, Literal)> {
    let values = [
        ("@id", Value::Uuid([1; 16])),
        ("@blob", vec![1_u8, 2].into()),
        ("@time", Value::Timestamp(2000)),
        ("@second", dotnet("timespan", 10_000_000_i64)),
        ("@pattern", "r%".into()),
    ];
    values.map(|(name, value)| (name.to_owned(), Literal(value))).into()
}

fn on<T>(message: &Message, run: impl FnOnce(&Subject<'_>) -> T) -> T {
    let (enqueued, expires) = (Timestamp(1000), Some(Timestamp(2000)));
    let facts = Facts { failures: 2, sequence: Some(7), enqueued, expires, size: 99 };
    run(&Subject::new(Edited::new(MessageView::parse(&message.to_vec()).unwrap(), Default::default()), facts))
}

fn sql(text: &str) -> Result<Filter, FilterError> {
    Filter::new(FilterSpec::AzureSql { text: text.into(), parameters: parameters() })
}

fn action(text: &str) -> Result<Action, FilterError> {
    Action::new(ActionSpec { text: text.into(), parameters: parameters(), rule_name: "r".into() })
}

fn truth(text: &str, message: &Message) -> Result<Option<bool>, String> {
    let holds = |text: &str| {
        on(message, |subject| sql(text).unwrap_or_else(|error| panic!("{text}: {error}")).evaluate(subject))
    };
    let (is_true, is_false) = (holds(text)?, holds(&format!("NOT ({text})"))?);
    Ok((is_true || is_false).then_some(is_true))
}

fn edits(text: &str) -> Result<Edits, String> {
    on(&order(), |subject| action(text).unwrap().apply(subject))
}

#[test]
fn sql_is_true_false_or_unknown() {
    let true_ones = [
        "colour = 'red' and USER.COLOUR != 'RED' AND twin = 1 AND TWIN = 2",
        "[a-b]]] = 'O''Hare' AND user.\"a-b]\" LIKE 'O_H%'",
        "size = 10.0 AND size = 010 AND -size + 2 * 3 = -4 AND size / 4 = 2 AND size % 4 = 2 AND size < 1.1e1",
        "price = 19.99 AND debt = -9999999",
        "size IN (1, 5 + 5) AND colour NOT IN ('blue') AND size IN (missing, 10)",
        "p(which) = 10 AND property('si' + 'ze') = 10 AND p('sys.Label') = sys.label",
        "EXISTS(nothing) AND nothing IS NULL AND missing IS NULL AND EXISTS(sys.Label)",
        "sys.To = NULL AND sys.To <> 'x' AND sys.To IS NULL AND nothing = NULL",
        "sys.SequenceNumber = 7 AND sys.DeliveryCount = 2 AND sys.Size = 99 AND sys.TimeToLive = @second",
        "id = @ID AND blob = @blob AND newid() <> newid()",
        "due = @time AND sys.EnqueuedTimeUtc < due AND sys.EnqueuedTimeUtc + @second = due",
        "colour LIKE @pattern AND '5%' LIKE '5!%' ESCAPE '!' AND 'r%' LIKE 'r' + '!%' ESCAPE '!'",
        "size = 10 OR 1 / 0 = 1",
    ];
    let false_ones = [
        "1=0",
        "sys.To = 'x'",
        "sys.To LIKE '%'",
        "EXISTS(missing)",
        "EXISTS(sys.To)",
        "missing = 1 AND FALSE",
    ];
    let unknown_ones = [
        "missing = 1",
        "missing = NULL",
        "missing + 1 > 0",
        "missing LIKE '%'",
        "size IN (1, missing)",
        "p(missing) = 1",
    ];
    for (texts, want) in [(&true_ones[..], Some(true)), (&false_ones, Some(false)), (&unknown_ones, None)] {
        for text in texts {
            assert_eq!(truth(text, &order()), Ok(want), "{text}");
        }
    }
}

#[test]
fn a_misused_operator_is_an_error_and_no_match() {
    for (text, cause) in [
        ("colour < 'z'", "a string and a string cannot be put in order"),
        ("size <> '10'", "a number and a string cannot be compared"),
        ("due > 5", "a time and a number"),
        ("size / 0 = 1", "division by zero"),
        ("size * 9223372036854775807 > 1", "does not fit in a long"),
        ("colour + 1 = 2", "does not apply to a string and a number"),
        ("size LIKE '1%'", "expected a string"),
        ("size", "expected true or false"),
        ("p(size) = 1", "must be a string"),
        ("big + big = ''", "over the limit"),
    ] {
        assert!(truth(text, &order()).unwrap_err().contains(cause), "{text}");
        assert!(!on(&order(), |subject| sql(text).unwrap().matches(subject)), "{text}");
    }
}

#[test]
fn bad_sql_is_refused_with_its_place() {
    let nested = |depth| format!("{}'a'{} = 1", "p(".repeat(depth), ")".repeat(depth));
    assert_eq!(on(&order(), |subject| sql(&nested(MOST_NESTING)).unwrap().evaluate(subject)), Ok(false));
    for (error, position, cause) in [
        (sql("").err(), 1, "found the end"),
        (sql("a = 1 AND sys.Subject = 'x'").err(), 11, "not a system property"),
        (sql("a.b = 1").err(), 1, "a scope is"),
        (sql("[a = 1").err(), 1, "never closed"),
        (sql("[] = 1").err(), 1, "cannot be empty"),
        (sql("a = @b").err(), 5, "has no value"),
        (sql("a BETWEEN 1 AND 2").err(), 3, "have no `BETWEEN`"),
        (sql("upper(a) = 'A'").err(), 1, "not a function"),
        (sql("a LIKE 1").err(), 8, "must be a string"),
        (sql("a = 0x10").err(), 5, "is not a number"),
        (sql(&nested(MOST_NESTING + 1)).err(), 2 * MOST_NESTING + 2, "nested more than"),
        (action("SET a 1").err(), 7, "expected `=`"),
        (action("SET a = 1; DROP b").err(), 12, "SET or REMOVE"),
        (action("SET sys.Size = 1").err(), 5, "cannot change"),
        (action(&"REMOVE a;".repeat(129)).err(), 128 * 9 + 1, "128 statements"),
    ] {
        let error = error.expect(cause);
        assert!(error.position() == position && error.to_string().contains(cause), "{cause}: {error}");
    }
}

#[test]
fn correlation_needs_every_field_and_never_fails() {
    let filter = |subject: &str, name: &str, value: Value| {
        let (subject, properties) = (Some(subject.into()), vec![(name.into(), Literal(value))]);
        Filter::new(FilterSpec::Correlation(Box::new(Correlation {
            subject,
            properties,
            ..Default::default()
        })))
    };
    for (subject, name, value, want) in [
        ("order.new", "SIZE", Value::Int(10), true),
        ("order.new", "id", Value::Uuid([1; 16]), true),
        ("Order.new", "size", Value::Int(10), false),
        ("order.new", "size", "10".into(), false),
        ("order.new", "missing", Value::Null, false),
    ] {
        let filter = filter(subject, name, value).unwrap();
        assert_eq!(on(&order(), |subject| filter.evaluate(subject)), Ok(want), "{filter:?}");
    }
    assert!(filter("", "a", Value::List(Vec::new())).unwrap_err().to_string().contains("simple type"));
    assert!(filter("", "a", "x".repeat(70_000).into()).unwrap_err().to_string().contains("over the limit"));
}

#[test]
fn statements_see_earlier_ones_and_keep_a_property_s_name_and_type() {
    for (text, name, want) in [
        ("SET SIZE = size + 1; SET size = size * 2;", "size", Some(Value::Uint(22))),
        ("SET size = '12'", "size", Some(Value::Uint(12))),
        ("SET colour = 5", "Colour", Some("5".into())),
        ("SET a = 1 SET b = a + 1", "b", Some(Value::Long(2))),
        ("SET copy = size", "copy", Some(Value::Uint(10))),
        ("SET size = NULL", "size", Some(Value::Null)),
        ("SET size = missing; REMOVE missing", "size", None),
        ("REMOVE colour", "Colour", Some(Edits::removal())),
        ("REMOVE size; SET gone = NOT EXISTS(size)", "gone", Some(true.into())),
        ("REMOVE size; SET size = 1.5", "size", Some(1.5.into())),
        ("SET sys.To = 'a'; SET to = sys.To + sys.Label", "to", Some("aorder.new".into())),
        ("SET due = due - @second", "due", Some(dotnet("datetime-offset", 621_355_968_010_000_000_i64))),
        ("SET RuleName = 'other'", "RuleName", Some("r".into())),
    ] {
        assert_eq!(edits(text).unwrap().properties.get(name), want.as_ref(), "{text}");
    }
    let system = edits("SET sys.Label = 'x'; REMOVE sys.To; SET sys.PartitionKey = size").unwrap();
    assert_eq!(system.fields, [("subject", "x".into()), ("to", Edits::removal())].into_iter().collect());
    assert_eq!(system.annotations.get("x-opt-partition-key"), Some(&"10".into()));
    for (text, cause) in [
        ("SET size = -1", "cannot hold"),
        ("SET size = 1.5", "cannot hold"),
        ("SET id = 'x'", "cannot hold"),
        ("SET sys.ContentType = 'é'", "ASCII"),
        ("SET a = big; SET b = big", "over the limit"),
    ] {
        assert!(edits(text).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn stored_rules_keep_every_bit_of_their_values() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        let bits = random.u128(..);
        let values: [Value; 21] = [
            Value::Null,
            random.bool().into(),
            (bits as u8).into(),
            (bits as u16).into(),
            (bits as u32).into(),
            (bits as u64).into(),
            (bits as i8).into(),
            (bits as i16).into(),
            (bits as i32).into(),
            (bits as i64).into(),
            f32::from_bits(bits as u32 | 0x7f80_0000).into(),
            f64::from_bits(bits as u64).into(),
            Value::Decimal32((bits as u32).to_be_bytes()),
            Value::Decimal64((bits as u64).to_be_bytes()),
            Value::Decimal128(bits.to_be_bytes()),
            random.char(..).into(),
            Value::Timestamp(bits as i64),
            Value::Uuid(bits.to_be_bytes()),
            bits.to_be_bytes().to_vec().into(),
            random.char(..).to_string().into(),
            Value::symbol(random.alphabetic()),
        ];
        let parameters = values.map(|value| ("@a".to_owned(), Literal(value))).to_vec();
        let action =
            Action::new(ActionSpec { text: "SET a = @a".into(), parameters, rule_name: "r".into() }).unwrap();
        assert_eq!(serde_json::from_str::<Action>(&serde_json::to_string(&action).unwrap()).unwrap(), action);
    }
    for damaged in [r#""4""#, r#""zz""#, r#""a1""#, r#""aé""#] {
        assert!(serde_json::from_str::<Literal>(damaged).is_err(), "{damaged}");
    }
}

#[test]
fn sql_agrees_with_selectors_on_numbers_and_logic() {
    fn condition(random: &mut fastrand::Rng, depth: u32) -> String {
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let terms = ["a", "b", "missing", "-a", "2", "1.5", "a * b", "(a - b) % 3"];
        let test = [pick(&terms), pick(&["=", "<>", "<", "<=", ">", ">="]), pick(&terms)].join(" ");
        let join = pick(&["AND", "OR", "AND NOT", "OR NOT"]);
        if depth == 0 { test } else { format!("{test} {join} ({})", condition(random, depth - 1)) }
    }
    let mut random = fastrand::Rng::with_seed(4);
    for round in 0..2000 {
        let message = with_properties([("a", random.i32(-3..4).into()), ("b", random.u8(..4).into())]);
        let text = condition(&mut random, round % 4);
        assert_eq!(truth(&text, &message).unwrap() == Some(true), super::selects(&text, &message), "{text}");
    }
}

#[test]
fn any_text_is_refused_in_its_bounds_or_runs() {
    let words: Vec<_> =
        "size due id colour sys. user. Label [ ] ]] ' \" é ( ) p( EXISTS( newid() @ @second @time 0 1.5 \
        NULL + - * / % = < IN LIKE ESCAPE '%' NOT AND , ; SET"
            .split(' ')
            .collect();
    let (mut random, message, mut compiled) = (fastrand::Rng::with_seed(4), order(), 0);
    on(&message, |subject| {
        for _ in 0..20_000 {
            let text = (0..random.usize(1..6))
                .map(|_| words[random.usize(..words.len())])
                .collect::<Vec<_>>()
                .join(" ");
            let filter = sql(&text).map(|filter| drop(filter.evaluate(subject)));
            let action = action(&format!("SET size = {text}")).map(|action| drop(action.apply(subject)));
            compiled += usize::from(action.is_ok());
            assert!(filter.err().is_none_or(|error| error.position() <= text.chars().count() + 1), "{text}");
        }
    });
    assert!(compiled > 1000, "{compiled}");
}
