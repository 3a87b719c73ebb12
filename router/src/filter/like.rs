//! SQL's `LIKE`, in one pass over the text.
//!
//! A pattern is cut at each `%` into runs of a fixed length. The first and last are tied to the ends of
//! the text. Each one between takes its earliest match, which leaves the most room for the rest, so
//! nothing is ever tried twice.

use std::collections::BTreeMap;

/// The most characters between two `%` when one of them is `_`. The search keeps a bit for each.
pub(super) const MOST_WILD_RUN: usize = u128::BITS as usize;

/// One character of a pattern. `None` is `_`.
type Place = Option<char>;

pub(super) struct Pattern {
    first: Run,
    middle: Vec<Search>,
    /// Absent if the pattern has no `%`.
    last: Option<Run>,
}

enum Run {
    Literal(String),
    Wild(Vec<Place>),
}

enum Search {
    Literal(String),
    /// The shift-and algorithm. Bit `n` of a mask says that a character may stand at place `n`.
    Wild {
        masks: BTreeMap<char, u128>,
        wildcards: u128,
        last_place: u128,
    },
}

impl Pattern {
    /// Gives `None` for a pattern beyond [`MOST_WILD_RUN`]. The escape character is special only before
    /// `%`, `_` or itself.
    pub(super) fn new(pattern: &str, escape: Option<char>) -> Option<Self> {
        let (mut runs, mut places) = (Vec::new(), Vec::new());
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            let is_escaped =
                |&next: &char| Some(character) == escape && (matches!(next, '%' | '_') || next == character);
            match (character, characters.next_if(is_escaped)) {
                (_, Some(escaped)) => places.push(Some(escaped)),
                ('%', None) => runs.push(Run::new(std::mem::take(&mut places))),
                ('_', None) => places.push(None),
                (_, None) => places.push(Some(character)),
            }
        }
        runs.push(Run::new(places));
        let mut runs = runs.into_iter();
        let (first, last) = (runs.next()?, runs.next_back());
        Some(Self { first, middle: runs.map(Search::new).collect::<Option<_>>()?, last })
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        let Some(rest) = self.first.strip_prefix(text) else { return false };
        let Some(last) = &self.last else { return rest.is_empty() };
        let Some(rest) = last.strip_suffix(rest) else { return false };
        self.middle.iter().try_fold(rest, |rest, search| search.after_first_match(rest)).is_some()
    }
}

impl Run {
    fn new(places: Vec<Place>) -> Self {
        places.iter().copied().collect::<Option<String>>().map_or(Self::Wild(places), Self::Literal)
    }

    fn strip_prefix<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => text.strip_prefix(literal.as_str()),
            Self::Wild(places) => places.iter().try_fold(text, |rest, &place| rest.strip_prefix(fits(place))),
        }
    }

    fn strip_suffix<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => text.strip_suffix(literal.as_str()),
            Self::Wild(places) => {
                places.iter().try_rfold(text, |rest, &place| rest.strip_suffix(fits(place)))
            }
        }
    }
}

fn fits(place: Place) -> impl Fn(char) -> bool {
    move |character| place.is_none_or(|wanted| wanted == character)
}

impl Search {
    fn new(run: Run) -> Option<Self> {
        let places = match run {
            Run::Literal(literal) => return Some(Self::Literal(literal)),
            Run::Wild(places) if places.len() > MOST_WILD_RUN => return None,
            Run::Wild(places) => places,
        };
        let (mut masks, mut wildcards, mut last_place) = (BTreeMap::new(), 0, 0);
        for (index, place) in places.into_iter().enumerate() {
            last_place = 1 << index;
            match place {
                Some(character) => *masks.entry(character).or_insert(0) |= last_place,
                None => wildcards |= last_place,
            }
        }
        Some(Self::Wild { masks, wildcards, last_place })
    }

    fn after_first_match<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => text.split_once(literal.as_str()).map(|(_, rest)| rest),
            Self::Wild { masks, wildcards, last_place } => {
                let mut characters = text.chars();
                // Bit `n`: the text so far ends with a match of the places up to `n`.
                let mut matched = 0_u128;
                while matched & last_place == 0 {
                    let allowed = wildcards | masks.get(&characters.next()?).unwrap_or(&0);
                    matched = ((matched << 1) | 1) & allowed;
                }
                Some(characters.as_str())
            }
        }
    }
}
