//! The `[limits]` table.

use std::time::Duration;

use amqp10_router::Options;
use toml::de::DeValue;

use super::error::Mistake;
use super::table::Table;
use super::value;
use crate::buffers;
use crate::limits::Limits;

/// A token has to fit in one frame.
const MIN_FRAME_SIZE: u64 = 4096;
const MAX_FRAME_SIZE: u32 = buffers::CAPACITY as u32 / 2;
const MOST_LINKS: u32 = 1_000_000;
/// A scrape is made whole in memory, at about 2 KiB for each.
const MOST_METRIC_ENTITIES: usize = 100_000;
const MAX_LOGIN_TIMEOUT: Duration = Duration::from_secs(3600);

/// The limits on a virtual host go to `router`.
pub(super) fn read(table: Option<Table<'_>>, router: &mut Options) -> Result<Limits, Mistake> {
    let mut limits = Limits::default();
    let Some(mut table) = table else { return Ok(limits) };
    table.set("connections", &mut limits.connections, count)?;
    table.set("connections_per_user", &mut limits.connections_per_user, count)?;
    table.set("connections_before_login", &mut limits.connections_before_login, count)?;
    table.set("login_timeout", &mut limits.login_timeout, login_timeout)?;
    table.set("sessions", &mut limits.sessions, |it| value::number(it, 1..=u16::MAX))?;
    table.set("links", &mut limits.links, |it| value::number(it, 1..=MOST_LINKS))?;
    table.set("frame_size", &mut limits.frame_size, frame_size)?;
    table.set("failed_logins", &mut limits.failed_logins, |it| value::number(it, 1..=u32::MAX))?;
    table.set("metric_entities", &mut limits.metric_entities, |it| {
        value::number(it, 0..=MOST_METRIC_ENTITIES)
    })?;
    table.set("entities", &mut router.entities_per_host, count)?;
    table.set("disk_per_virtual_host", &mut router.bytes_per_host, |it| {
        value::limit(it, |it| value::size(it, 1))
    })?;
    table.refuse_other_keys()?;
    Ok(limits)
}

fn count<'a>(value: &'a DeValue<'a>) -> Result<usize, String> {
    Ok(value::limit(value, |it| value::number(it, 1..=u32::MAX as usize))?.unwrap_or(usize::MAX))
}

fn login_timeout(value: &DeValue<'_>) -> Result<Duration, String> {
    let timeout = Some(value::duration(value)?).filter(|timeout| *timeout <= MAX_LOGIN_TIMEOUT);
    timeout.ok_or_else(|| format!("expected at most {}", humantime::format_duration(MAX_LOGIN_TIMEOUT)))
}

fn frame_size(value: &DeValue<'_>) -> Result<u32, String> {
    let size = Some(value::size(value, MIN_FRAME_SIZE)?).filter(|size| *size <= MAX_FRAME_SIZE);
    size.ok_or_else(|| {
        format!("expected at most {}KiB; a larger message goes in several frames", MAX_FRAME_SIZE >> 10)
    })
}
