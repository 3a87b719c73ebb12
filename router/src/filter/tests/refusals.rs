//! Errors and bounds.

use amqp10_codec::{Message, Value};

use super::{Filter, FilterSpec, selects, with_properties};
use crate::filter::like::MOST_WILD_RUN;
use crate::filter::{MOST_CHARACTERS, MOST_NESTING, MOST_SPEC_NESTING};

#[test]
fn error_says_where_and_what() {
    for (selector, position, problem) in [
        ("größe =", 8, "expected a name or a value, found the end"),
        ("a != 1", 3, "selectors have no `!=`: write `<>`"),
        ("a = 'it''s", 5, "the quote that opens here is never closed"),
        ("a /* b", 3, "the comment that opens here is never closed"),
        ("-- a = 1", 9, "expected a name or a value, found the end"),
        ("(a = 1", 7, "expected an operator or `)`, found the end"),
        ("a = 1 = 2", 7, "expected an operator or the end of the selector, found `=`"),
        ("a AND b + 1", 7, "expected a condition that is true or false, found a number"),
        ("1 OR a", 1, "expected a condition that is true or false, found a number"),
        ("NOT 'a'", 5, "expected a condition that is true or false, found a string"),
        ("a NOT NULL", 7, "expected BETWEEN, IN or LIKE after NOT, found `NULL`"),
        ("a IN (1)", 7, "expected a string in single quotes, found `1`"),
        ("a LIKE 'b' ESCAPE ''", 19, "ESCAPE takes exactly one character"),
        ("a > 'b'", 3, "strings and booleans can be compared only with `=` and `<>`"),
        ("a = 08", 5, "`08` is not an octal number (it starts with 0) that fits in a long"),
        ("a = 0x", 5, "`0x` is not a hexadecimal number that fits in a long"),
        ("a = 9223372036854775808", 5, "`9223372036854775808` is not a number that fits in a long"),
        ("a = 1e999", 5, "`1e999` is not a number that fits in a double"),
        (
            "a IS '\n\u{1b}aaaaaaaaaaaaaaaaaaaaabbbb'",
            6,
            r"expected NULL after IS or IS NOT, found `'\n\u{1b}aaaaaaaaaaaaaaaaaaaaa...`",
        ),
    ] {
        let error = Filter::selector(selector).unwrap_err();
        assert_eq!(error.position(), position, "{selector}");
        assert_eq!(error.to_string(), format!("at position {position}: {problem}"));
    }
}

#[test]
fn length_is_bounded_in_characters() {
    let of_length = |length: usize| Filter::selector(&"é".repeat(length));
    assert!(of_length(MOST_CHARACTERS).is_ok());
    assert_eq!(of_length(MOST_CHARACTERS + 1).unwrap_err().position(), MOST_CHARACTERS + 1);
}

#[test]
fn nesting_is_bounded_well_within_a_stack() {
    let check = || {
        for (open, close) in
            [("(", ")"), ("NOT ", ""), ("- ", ""), ("a OR NULL AND a NOT BETWEEN 1 AND 1+1*(", ") AND a")]
        {
            let nested = |depth: usize| format!("{}a{} = 1 OR TRUE", open.repeat(depth), close.repeat(depth));
            assert!(selects(&nested(MOST_NESTING), &Message::default()), "{open}");
            let error = Filter::selector(&nested(MOST_NESTING + 1)).unwrap_err();
            assert!(error.to_string().contains("nested more than"), "{error}");
        }
    };
    // A quarter of what a thread gets by default.
    std::thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn combining_is_bounded() {
    let nested = |depth| (0..depth).fold(FilterSpec::Selector("a".into()), |it, _| FilterSpec::All(vec![it]));
    assert!(Filter::new(nested(MOST_SPEC_NESTING)).is_ok());
    assert!(Filter::new(nested(MOST_SPEC_NESTING + 1)).is_err());
}

#[test]
fn wild_run_between_percent_signs_is_bounded() {
    let like = |length: usize| format!("s LIKE '%{}%'", "_".repeat(length));
    let text = |length: usize| with_properties([("s", Value::String("é".repeat(length)))]);
    assert!(selects(&like(MOST_WILD_RUN), &text(MOST_WILD_RUN)));
    assert!(!selects(&like(MOST_WILD_RUN), &text(MOST_WILD_RUN - 1)));
    assert_eq!(Filter::selector(&like(MOST_WILD_RUN + 1)).unwrap_err().position(), 8);
}
