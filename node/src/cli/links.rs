//! A link as a row of a table: who it is, and what it holds.

use super::table::{Cell, Row};
use crate::admin::model::{Link, LinkRole};

/// Of the numbers of the messages that a link holds.
const MOST_SHOWN: usize = 5;

const MOST_NAME_CHARACTERS: usize = 40;

/// For links that are of different connections.
pub(super) fn with_client(link: &Link) -> Row {
    let mut row = vec![
        ("CONNECTION", link.connection.into()),
        ("CONTAINER", Cell::clipped(&link.container, MOST_NAME_CHARACTERS)),
        ("PEER", link.peer.as_str().into()),
        ("USER", link.user.as_deref().into()),
    ];
    row.extend(work(link));
    row
}

/// For links that are of one connection.
pub(super) fn with_address(link: &Link) -> Row {
    let mut row = vec![
        ("LINK", Cell::clipped(&link.name, MOST_NAME_CHARACTERS)),
        ("ADDRESS", link.address.as_deref().into()),
    ];
    row.extend(work(link));
    row
}

fn work(link: &Link) -> Row {
    let role = match link.role {
        LinkRole::Producer => "producer",
        LinkRole::Consumer => "consumer",
        LinkRole::Browser => "browser",
        LinkRole::Control => "control",
    };
    let mut numbers: Vec<_> = link.held_sequences.iter().take(MOST_SHOWN).map(u64::to_string).collect();
    if !numbers.is_empty() && link.held > numbers.len() as u64 {
        numbers.push("…".into());
    }
    vec![
        ("ROLE", role.into()),
        ("CREDIT", u64::from(link.credit).into()),
        ("HELD", link.held.into()),
        ("STALLED", link.stalled_seconds.map(Cell::age).into()),
        ("SEQUENCES", (!numbers.is_empty()).then(|| numbers.join(",")).into()),
    ]
}
