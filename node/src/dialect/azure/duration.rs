//! ISO 8601 durations such as `PT1M30S`, as .NET reads and writes them.

use std::time::Duration;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// Each unit's letter and seconds, in the order in which they are written. .NET's year and month are fixed.
const DATE_UNITS: [(char, u64); 4] = [('Y', 365 * DAY), ('M', 30 * DAY), ('W', 7 * DAY), ('D', DAY)];
const TIME_UNITS: [(char, u64); 3] = [('H', HOUR), ('M', MINUTE), ('S', 1)];

/// .NET's longest `TimeSpan`, which stands for no limit.
const UNLIMITED: &str = "P10675199DT2H48M5.4775807S";
/// The SDKs round that value in several ways, so all but its days are ignored.
const UNLIMITED_FROM: Duration = Duration::from_secs(10_675_199 * DAY);

/// `None` is Azure's "unlimited".
pub(crate) fn parse_duration(text: &str) -> Result<Option<Duration>, String> {
    let duration = read(&text.trim().to_ascii_uppercase()).ok_or_else(|| {
        let start: String = text.chars().take(60).collect();
        format!("expected an ISO 8601 duration such as \"PT30S\", \"PT5M\" or \"P7D\", found {start:?}")
    })?;
    Ok(Some(duration).filter(|it| *it < UNLIMITED_FROM))
}

fn read(text: &str) -> Option<Duration> {
    let parts = text.strip_prefix('P').filter(|it| !it.is_empty() && !it.ends_with('T'))?;
    let (date, time) = parts.split_once('T').unwrap_or((parts, ""));
    Some(sum(date, &DATE_UNITS)?.saturating_add(sum(time, &TIME_UNITS)?))
}

fn sum(mut text: &str, units: &[(char, u64)]) -> Option<Duration> {
    let mut total = Duration::ZERO;
    for &(letter, seconds) in units {
        if let Some((number, rest)) = text.split_once(letter) {
            (total, text) = (total.saturating_add(times(number, seconds)?), rest);
        }
    }
    text.is_empty().then_some(total)
}

/// A decimal number of units. Digits beyond the ninth after the point are dropped.
fn times(number: &str, seconds: u64) -> Option<Duration> {
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, "0"));
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let whole = Duration::from_secs(whole.parse().unwrap_or(u64::MAX).saturating_mul(seconds));
    let billionths: u64 = format!("{fraction:0<9.9}").parse().ok()?;
    Some(whole.saturating_add(Duration::from_nanos(billionths * seconds)))
}

pub(crate) fn format_duration(duration: Option<Duration>) -> String {
    let Some(duration) = duration.filter(|it| *it < UNLIMITED_FROM) else { return UNLIMITED.to_owned() };
    let part = |count: u64, letter: char| if count == 0 { String::new() } else { format!("{count}{letter}") };
    let whole = duration.as_secs();
    let days = part(whole / DAY, 'D');
    let mut time = part(whole % DAY / HOUR, 'H') + &part(whole % HOUR / MINUTE, 'M');
    // .NET counts in ticks of 100 ns.
    time += &match duration.subsec_nanos() / 100 {
        0 => part(whole % MINUTE, 'S'),
        ticks => format!("{}.{}S", whole % MINUTE, format!("{ticks:07}").trim_end_matches('0')),
    };
    match (days.as_str(), time.as_str()) {
        ("", "") => "PT0S".to_owned(),
        (_, "") => format!("P{days}"),
        _ => format!("P{days}T{time}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_written_as_they_are_read() {
        for (text, millis) in [
            ("PT0S", Some(0)),
            ("PT0.25S", Some(250)),
            ("PT1M", Some(60_000)),
            ("P14D", Some(14 * DAY * 1000)),
            ("P1DT2H3M4.005S", Some(93_784_005)),
            (UNLIMITED, None),
        ] {
            let duration = millis.map(Duration::from_millis);
            assert_eq!((parse_duration(text), format_duration(duration)), (Ok(duration), text.to_owned()));
        }
    }

    #[test]
    fn other_spellings_are_understood() {
        for (text, seconds) in [
            (" pt90s ", Some(90)),
            ("PT1.5H", Some(5400)),
            ("P0Y0M0DT0H1M0.000000000001S", Some(60)),
            ("P1Y1M1W", Some(402 * DAY)),
            ("P10675199DT2H48M5.477539S", None),
            ("P99999999999999999999999Y", None),
        ] {
            assert_eq!(parse_duration(text), Ok(seconds.map(Duration::from_secs)), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["", "P", "PT", "P1DT", "60", "00:01:00", "P1H", "PT1S1M", "-PT1S", "PT+1S", "PT1", "PTé.éS"]
        {
            assert!(parse_duration(text).is_err_and(|it| it.contains("ISO 8601")), "{text}");
        }
    }
}
