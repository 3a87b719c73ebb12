//! `show`: all that is known of one entity.

use std::io;

use crate::admin::model::{Depth, Entity, Kind, Totals};
use crate::cli::table::{Cell, print_fields};

pub(super) fn print(entity: Entity) -> io::Result<()> {
    let Entity { kind, depth, totals, .. } = entity;
    let only = |wanted: &[Kind], count: u64| Cell::from(wanted.contains(&kind).then_some(count));
    print_fields(
        "",
        [
            (kind.as_str(), entity.name.into()),
            ("durable", entity.durable.into()),
            ("created", entity.created_at.into()),
            ("consumers", entity.consumers.into()),
            ("subscriptions", only(&[Kind::Topic], entity.children)),
            ("groups", only(&[Kind::Stream], entity.children)),
            ("lag", entity.lag.into()),
            ("first offset", entity.first_offset.into()),
            ("next offset", entity.next_offset.into()),
        ],
    )?;
    let queues = &[Kind::Queue, Kind::Subscription, Kind::Group];
    if kind != Kind::Topic {
        let Depth { messages, ready, locked, scheduled, deferred, bytes, dead } = depth;
        print_fields(
            "Now",
            [
                ("messages", messages.into()),
                ("ready", only(queues, ready)),
                ("locked", only(queues, locked)),
                ("scheduled", only(queues, scheduled)),
                ("deferred", only(queues, deferred)),
                ("dead", only(queues, dead)),
                ("size", Cell::size(bytes)),
                ("oldest", entity.oldest_seconds.map(Cell::age).into()),
            ],
        )?;
    }
    let happened = counts(&totals).into_iter().filter(|&(_, count)| count > 0);
    print_fields("So far", happened.map(|(name, count)| (name, count.into())))?;
    print_fields("Settings", entity.settings.iter().map(|(key, value)| (key, value.into())))
}

fn counts(totals: &Totals) -> [(&'static str, u64); 12] {
    [
        ("published", totals.published),
        ("consumed", totals.consumed),
        ("redelivered", totals.redelivered),
        ("dead-lettered", totals.dead_lettered),
        ("expired", totals.expired),
        ("dropped", totals.dropped),
        ("discarded", totals.discarded),
        ("purged", totals.purged),
        ("compacted", totals.compacted),
        ("routed", totals.routed),
        ("unroutable", totals.unroutable),
        ("duplicates", totals.duplicates),
    ]
}
