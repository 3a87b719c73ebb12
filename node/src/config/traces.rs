//! The `[traces]` table.

use super::error::Mistake;
use super::table::Table;
use super::value;
use crate::traces::Endpoint;

pub(super) fn read(mut table: Table<'_>) -> Result<Endpoint, Mistake> {
    let endpoint = table.get("otlp_endpoint", |it| value::string(it)?.parse())?;
    table.refuse_other_keys()?;
    endpoint.ok_or_else(|| table.lacks("otlp_endpoint"))
}
