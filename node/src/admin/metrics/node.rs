//! The families of the node as a whole.

use std::fmt;

use amqp10_router::{Options, Vitals};

use super::entities::EXITS;
use super::page::{Page, Section};
use crate::shared::Shared;

#[derive(Debug)]
pub(super) struct Node {
    vitals: Vitals,
    options: Options,
    free_disk: Option<u64>,
    disk_is_low: bool,
    connections: usize,
}

impl Node {
    pub(super) fn read(shared: &Shared) -> Self {
        let router = &shared.router;
        Self {
            vitals: router.vitals(),
            options: router.options().clone(),
            free_disk: router.free_disk(),
            disk_is_low: router.disk_is_low(),
            connections: shared.registry.len(),
        }
    }

    fn write_traffic(&self, page: &mut Page<'_>) -> fmt::Result {
        let traffic = &self.vitals.traffic;
        page.counter("amqp10_node_published_total", "Messages stored in any queue.")?
            .value(traffic.published)?;
        page.counter("amqp10_node_consumed_total", "Messages consumed from any queue.")?
            .value(traffic.consumed)?;
        page.counter("amqp10_node_redelivered_total", "Repeated deliveries from any queue.")?
            .value(traffic.redelivered)?;
        let mut exits =
            page.counter("amqp10_node_exits_total", "Messages that left any queue unconsumed.")?;
        EXITS.iter().try_for_each(|(reason, count)| exits.series(&[("reason", *reason)], count(traffic)))?;
        exits.series(&[("reason", "deleted")], self.vitals.deleted)
    }

    fn write_journal(&self, page: &mut Page<'_>) -> fmt::Result {
        let vitals = &self.vitals;
        page.histogram(
            "amqp10_sync_duration_seconds",
            "Time to write and sync a batch.",
            &vitals.sync_micros,
            1e6,
        )?;
        page.histogram("amqp10_batch_size_bytes", "Size of a synced batch.", &vitals.batch_bytes, 1.0)?;
        page.gauge("amqp10_producers_held_back", "1 while the disk is behind or nearly full.")?
            .value(u64::from(vitals.holds_producers_back))?;
        page.counter(
            "amqp10_journal_behind_seconds_total",
            "Time that producers waited for the disk to catch up.",
        )?
        .value(vitals.time_behind.as_secs_f64())
    }

    fn write_resources(&self, page: &mut Page<'_>) -> fmt::Result {
        let gauges = [
            (
                "amqp10_memory_limit_bytes",
                "The setting memory_limit.",
                Some(self.options.memory_limit as u64),
            ),
            ("amqp10_disk_used_bytes", "Size of the data directory.", Some(self.vitals.stored_bytes)),
            ("amqp10_disk_free_bytes", "Free space on its disk.", self.free_disk),
            ("amqp10_disk_min_free_bytes", "The setting min_free_disk.", Some(self.options.min_free_disk)),
            (
                "amqp10_disk_low",
                "1 while less than that is free, besides the room to compact.",
                Some(self.disk_is_low.into()),
            ),
            ("amqp10_connections", "Open AMQP connections.", Some(self.connections as u64)),
        ];
        gauges
            .into_iter()
            .try_for_each(|(name, help, value)| value.map_or(Ok(()), |it| page.gauge(name, help)?.value(it)))
    }
}

impl Section for Node {
    fn write(&self, page: &mut Page<'_>) -> fmt::Result {
        self.write_traffic(page)?;
        self.write_journal(page)?;
        self.write_resources(page)
    }
}
