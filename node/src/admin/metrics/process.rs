//! The families of the process, which a member has whether or not it leads.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use super::page::{Page, Section};
use crate::admin::process::resident_bytes;

#[derive(Debug)]
pub(super) struct Process {
    /// Not when its router opened, or each election would pass for a restart.
    pub(super) started: SystemTime,
}

impl Section for Process {
    fn write(&self, page: &mut Page<'_>) -> fmt::Result {
        if let Some(bytes) = resident_bytes() {
            page.gauge("process_resident_memory_bytes", "Resident memory.")?.value(bytes)?;
        }
        let started = self.started.duration_since(UNIX_EPOCH).unwrap_or_default();
        page.gauge("process_start_time_seconds", "When the node started, since 1970.")?
            .value(started.as_millis() as f64 / 1e3)?;
        page.gauge("amqp10_build_info", "The node's version.")?
            .series(&[("version", env!("CARGO_PKG_VERSION"))], 1)
    }
}
