//! Rights, and the patterns of names that they are given for.

use std::fmt;

use crate::pcre::Regex;

/// Stands for the words that a wildcard may match. No name holds it, so only a pattern's `*` matches it.
const ANY_WORDS: &str = "\0";
/// What stands between a parent's path and the rest of its child's.
const CHILD_MARKS: [&str; 3] = ["/Subscriptions/", "/groups/", "/$DeadLetterQueue"];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Right {
    Send,
    Receive,
    Manage,
}

impl Right {
    pub(crate) const ALL: [Self; 3] = [Self::Receive, Self::Send, Self::Manage];
}

impl fmt::Display for Right {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Send => "send to",
            Self::Receive => "receive from",
            Self::Manage => "manage",
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    /// The whole name, where `*` is any run of characters.
    Glob(String),
    /// Any part of the name, as in RabbitMQ.
    Regex(Regex),
}

impl Pattern {
    pub(crate) fn glob(text: &str) -> Self {
        Self::Glob(text.to_owned())
    }

    /// The empty expression allows nothing, as in RabbitMQ.
    pub(crate) fn regex(text: &str) -> Result<Self, String> {
        Regex::new(if text.is_empty() { "^$" } else { text }).map(Self::Regex)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        match self {
            Self::Glob(glob) => glob_matches(glob, name),
            Self::Regex(regex) => regex.is_match(name),
        }
    }

    /// Whether it allows the last of `paths`, where each is the parent of the next.
    pub(super) fn reaches(&self, paths: &[String]) -> bool {
        match self {
            Self::Glob(glob) => glob_reaches(glob, paths),
            Self::Regex(regex) => paths.first().is_some_and(|top| regex.is_match(top)),
        }
    }

    pub(super) fn is_exactly(&self, name: &str) -> bool {
        matches!(self, Self::Glob(glob) if glob == name)
    }

    /// Whether it allows every topic that a wildcard such as `prices.#` matches, or is that very wildcard.
    pub(super) fn covers(&self, wildcard: &str) -> bool {
        match self {
            Self::Glob(glob) => {
                let spelled = |words: Vec<&str>| {
                    let words = words
                        .into_iter()
                        .map(|word| if matches!(word, "*" | "#") { ANY_WORDS } else { word });
                    words.collect::<Vec<_>>().join(".")
                };
                let longest = spelled(wildcard.split('.').collect());
                let shortest = spelled(wildcard.split('.').filter(|word| *word != "#").collect());
                glob == wildcard || self.matches(&longest) && self.matches(&shortest)
            }
            Self::Regex(_) => self.covers_all(),
        }
    }

    pub(super) fn covers_all(&self) -> bool {
        match self {
            Self::Glob(glob) => glob == "*",
            Self::Regex(regex) => regex.as_str().trim_start_matches('^').trim_end_matches('$') == ".*",
        }
    }
}

fn glob_matches(glob: &str, name: &str) -> bool {
    let mut parts = glob.split('*');
    let (rest, last) = (name.strip_prefix(parts.next().unwrap_or_default()), parts.next_back());
    let rest = rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}

/// A client chooses a child's name, so that name alone must open nothing: a glob reaches a child only
/// through its parent, or by spelling out a child of a parent that it matches.
fn glob_reaches(glob: &str, paths: &[String]) -> bool {
    let Some((path, parents)) = paths.split_last() else { return false };
    if parents.is_empty() {
        return glob_matches(glob, path);
    }
    let parent_glob = CHILD_MARKS.iter().filter_map(|mark| glob.rfind(mark)).max().map(|end| &glob[..end]);
    glob_reaches(glob, parents)
        || parent_glob.is_some_and(|parent| glob_matches(glob, path) && glob_reaches(parent, parents))
}

/// Rights in some virtual hosts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Grant {
    pub(crate) hosts: Vec<Pattern>,
    pub(crate) send: Vec<Pattern>,
    pub(crate) receive: Vec<Pattern>,
    pub(crate) manage: Vec<Pattern>,
    /// A send to a queue goes through `amq.default`, so a right to that is enough.
    pub(crate) is_rabbitmq: bool,
}

impl Grant {
    pub(crate) fn holds_in(&self, host: &str) -> bool {
        self.hosts.iter().any(|pattern| pattern.matches(host))
    }

    pub(crate) fn patterns(&self, right: Right) -> &[Pattern] {
        match right {
            Right::Send => &self.send,
            Right::Receive => &self.receive,
            Right::Manage => &self.manage,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glob_matches_the_whole_name() {
        for (glob, name, matches) in [
            ("orders", "orders", true),
            ("orders", "orders2", false),
            ("*", "a/b.c", true),
            ("a*a", "a", false),
            ("a*b*c", "a-c-b-c", true),
            ("*.eu", "x.eu.y", false),
        ] {
            assert_eq!(Pattern::glob(glob).matches(name), matches, "{glob} {name}");
        }
    }

    #[test]
    fn a_childs_name_alone_opens_nothing() {
        let child = |name: &str| vec!["t".to_owned(), format!("t/Subscriptions/{name}")];
        for (glob, name, reaches) in [
            ("t", "a", true),
            ("t/Subscriptions/a", "a", true),
            ("*/Subscriptions/a*", "ab", true),
            ("t/Subscriptions/a", "b", false),
            ("*.eu", "a.eu", false),
            ("*.eu/Subscriptions/a", "x.eu/Subscriptions/a", false),
        ] {
            assert_eq!(Pattern::glob(glob).reaches(&child(name)), reaches, "{glob} {name}");
        }
        assert!(!Pattern::regex("box").unwrap().reaches(&child("box")));
    }

    #[test]
    fn wildcard_needs_a_pattern_for_all_that_it_matches() {
        for (glob, wildcard, covers) in [
            ("prices.*", "prices.*", true),
            ("prices.*", "prices.*.#", true),
            ("prices.*", "prices.#", false),
            ("prices*", "prices.#", true),
            ("prices.#", "prices.#", true),
            ("prices.*", "#", false),
            ("*#*", "#", false),
        ] {
            assert_eq!(Pattern::glob(glob).covers(wildcard), covers, "{glob} {wildcard}");
        }
    }
}
