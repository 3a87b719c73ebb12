//! Regular expressions as RabbitMQ's permissions and policies have them, with look-around and back-references.

use std::sync::Arc;

use fancy_regex::{BytesMode, Expr, RegexBuilder};

/// The memory that one compiled part of an expression may take.
const MOST_COMPILED_BYTES: usize = 1 << 20;
/// A peer chooses the names. Common expressions backtrack once or twice for each character.
const MOST_BACKTRACKS: usize = 20_000;
/// The compiler multiplies nested counts, and does not check for overflow.
const MOST_EXPANSION: usize = 1 << 24;

#[derive(Clone, Debug)]
pub(crate) struct Regex(Arc<fancy_regex::Regex>);

impl Regex {
    pub(crate) fn new(text: &str) -> Result<Self, String> {
        let describe = |cause: fancy_regex::Error| cause.to_string().replace('\n', " ");
        let whole = Expr::parse_tree(text).map_err(describe)?.expr;
        // The compiler writes each call out, 19 deep, so two calls in one group make half a million copies.
        if whole.has_descendant_or_self(|part| matches!(part, Expr::SubroutineCall(_))) {
            return Err("it calls a group, or itself, as a subroutine".to_owned());
        }
        if expansion(&whole) > MOST_EXPANSION {
            return Err("its counts and references to groups make it too large".to_owned());
        }
        let mut builder = RegexBuilder::new(text);
        // RabbitMQ matches bytes, and Unicode's `\w` takes 50 KiB each time that a count repeats it.
        builder.bytes_mode(if text.is_ascii() { BytesMode::Ascii } else { BytesMode::Unicode });
        let regex = builder.delegate_size_limit(MOST_COMPILED_BYTES).backtrack_limit(MOST_BACKTRACKS).build();
        regex.map(|regex| Self(regex.into())).map_err(describe)
    }

    /// A name that is too much work does not match, so it is given no right.
    pub(crate) fn is_match(&self, name: &str) -> bool {
        self.0.is_match(name).unwrap_or(false)
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

/// At least the number of its parts, if each count and each reference to a group were written out.
fn expansion(whole: &Expr) -> usize {
    let (mut parts, mut copies, mut unvisited) = (0_usize, 1_usize, vec![(whole, 1_usize)]);
    while let Some((part, mut times)) = unvisited.pop() {
        parts = parts.saturating_add(times);
        match part {
            Expr::Repeat { lo, .. } => times = times.saturating_mul(*lo.max(&1)),
            Expr::Backref { .. } | Expr::BackrefWithRelativeRecursionLevel { .. } => {
                copies = copies.saturating_mul(times.saturating_add(1));
            }
            _ => {}
        }
        unvisited.extend(part.children_iter().map(|child| (child, times)));
    }
    parts.saturating_mul(copies)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn look_around_works_on_the_longest_name() {
        for text in [r"^(?!amq\.).*", r"^((?!amq\.).)*$"] {
            let regex = Regex::new(text).unwrap();
            assert!(regex.is_match(&"q".repeat(1024)) && !regex.is_match("amq.topic"), "{text}");
        }
    }

    #[test]
    fn names_are_matched_as_bytes_unless_the_expression_needs_more() {
        for (text, name, matches) in [
            (r"^[\w.-]{1,255}$", "eu.orders-1", true),
            (r"^\w{32}$", &"a".repeat(32), true),
            (r"^\w+$", "заказы", false),
            (r"^(?!amq\.)[^/]+(?<!\.tmp)$", "заказы", true),
            (r"^(.+)-\1$", "é-é", true),
            (r"(?i)^ORDERS\b.*$", "orders.é", true),
            (r"^заказы\.[а-я]+$", "заказы.новые", true),
        ] {
            assert_eq!(Regex::new(text).map(|regex| regex.is_match(name)), Ok(matches), "{text}");
        }
    }

    #[test]
    fn subroutine_calls_are_refused() {
        for text in [r"a\g<0>?b\g<0>?", r"(a\g<1>?)", r"(?<n>a)\g<n>", r"(a)\g<-1>", r"(?P<n>a)(?P>n)"] {
            assert!(Regex::new(text).is_err_and(|cause| cause.contains("subroutine")), "{text}");
        }
    }

    #[test]
    fn endless_backtracking_is_no_match() {
        let regex = Regex::new(r"^(?!(a|aa)+\1b)").unwrap();
        assert!(regex.is_match("aaaa") && !regex.is_match(&"a".repeat(100)));
    }
}
