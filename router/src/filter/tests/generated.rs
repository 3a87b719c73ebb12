//! Properties, checked on seeded random input.

use amqp10_codec::Value;
use fastrand::Rng;

use super::{Filter, matches, selects, with_properties};
use crate::filter::like::Pattern;

fn jumble(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn any_text_is_refused_briefly_or_obeys_three_valued_logic() {
    let pieces = "a|a|s|JMSMessageID| | |(|)|'|\"|'%_é'|''|,|.|0|1|9|0x|e|L|9223372036854775807|+|-|*|/|%|=|<|>|!\
        | AND | OR | NOT | IS NULL | IN ('x')| LIKE | ESCAPE | BETWEEN |NULL|TRUE|\n|\0|é|😀";
    let pieces: Vec<_> = pieces.split('|').collect();
    let message = with_properties([("a", Value::Long(i64::MIN)), ("s", Value::String("xé".into()))]);
    let (mut rng, mut compiled) = (Rng::with_seed(1), 0);
    for round in 0..100_000 {
        let mut text = jumble(&mut rng, &pieces, 9);
        if round % 10 == 0 {
            text.push(rng.char(..));
        }
        match Filter::selector(&text) {
            Ok(_) if text.trim_ascii().is_empty() => {}
            Ok(filter) => {
                compiled += 1;
                let others = [format!("NOT ({text}\n)"), format!("(NOT ({text}\n)) IS NULL")];
                let held = others.iter().filter(|other| selects(other, &message)).count();
                assert_eq!(held + usize::from(matches(&filter, &message)), 1, "{text:?}");
            }
            Err(error) => {
                assert!((1..=text.chars().count() + 1).contains(&error.position()), "{text:?}");
                let shown = error.to_string();
                assert!(shown.len() < 400 && !shown.contains(char::is_control), "{shown:?}");
            }
        }
    }
    assert!(compiled > 1000, "only {compiled} texts reached the evaluator");
}

fn naive_like(pattern: &[char], text: &[char], escape: Option<char>) -> bool {
    let goes_on = |rest, skipped: usize| naive_like(rest, &text[skipped..], escape);
    match pattern {
        [] => text.is_empty(),
        [first, next, rest @ ..] if Some(*first) == escape && ['%', '_', *first].contains(next) => {
            text.first() == Some(next) && goes_on(rest, 1)
        }
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| goes_on(rest, skipped)),
        ['_', rest @ ..] => !text.is_empty() && goes_on(rest, 1),
        [first, rest @ ..] => text.first() == Some(first) && goes_on(rest, 1),
    }
}

#[test]
fn like_agrees_with_a_naive_matcher() {
    let (mut rng, mut matched) = (Rng::with_seed(2), 0);
    let characters = |text: &str| text.chars().collect::<Vec<_>>();
    for _ in 0..100_000 {
        let pattern = jumble(&mut rng, &["a", "a", "é", "%", "%", "%", "_", "_", "!"], 8);
        let text = jumble(&mut rng, &["a", "a", "a", "a", "é", "é", "\n", "%", "_", "!"], 9);
        let escape = [None, None, Some('!'), Some('é'), Some('%'), Some('_')][rng.usize(..6)];
        let want = naive_like(&characters(&pattern), &characters(&text), escape);
        assert_eq!(
            Pattern::new(&pattern, escape).unwrap().matches(&text),
            want,
            "{pattern} {text:?} {escape:?}"
        );
        matched += usize::from(want);
    }
    assert!(matched > 5000, "only {matched} patterns matched");
}
