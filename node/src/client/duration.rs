//! A length of time, as a flag gives it.

use std::time::Duration;

pub(crate) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = crate::duration::parse(text).ok_or("expected a duration such as 500ms, 30s or 2h")?;
    // The parser reads "10M" as ten months.
    if text.contains('M') {
        return Err("write \"m\" for minutes or \"months\" in place of \"M\"");
    }
    Ok(duration)
}
