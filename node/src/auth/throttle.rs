//! Counts failed logins by address, so that guessing a password or a key is slow and costs the node little.
//!
//! An address's minute starts at its first failure. Once it has had its share of failures, it is refused
//! for the rest of that minute. A success forgives nothing: one good account must not buy guesses at others.

use std::collections::{HashMap, VecDeque};
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use amqp10_router::Refusal;
use parking_lot::Mutex;

const WINDOW: Duration = Duration::from_secs(60);
/// Beyond this many addresses, the one whose minute is nearest its end is forgotten.
const MAX_ADDRESSES: usize = 16_384;

#[derive(Default)]
pub(crate) struct Throttle(Mutex<Table>);

#[derive(Default)]
struct Table {
    failures: HashMap<IpAddr, u32>,
    /// When each key of `failures` is forgotten, soonest first.
    ends: VecDeque<(Instant, IpAddr)>,
}

impl Throttle {
    /// Ask before checking a password, and again before answering, since guesses may run side by side.
    pub(crate) fn refuses(&self, address: IpAddr, limit: u32, now: Instant) -> bool {
        let mut table = self.0.lock();
        table.forget(now, MAX_ADDRESSES);
        table.failures.get(&source(address)).is_some_and(|&failures| failures >= limit)
    }

    pub(crate) fn count_failure(&self, address: IpAddr, limit: u32, now: Instant) {
        let source = source(address);
        let mut table = self.0.lock();
        table.forget(now, MAX_ADDRESSES);
        if !table.failures.contains_key(&source) {
            table.forget(now, MAX_ADDRESSES - 1);
            table.ends.push_back((now + WINDOW, source));
        }
        let failures = table.failures.entry(source).or_default();
        *failures = failures.saturating_add(1);
        let has_reached_limit = *failures == limit;
        drop(table);
        if has_reached_limit {
            tracing::warn!(
                %address,
                "refusing logins from this address for up to a minute: it has reached limits.failed_logins ({limit})"
            );
        }
    }
}

/// One address's share of failures.
#[derive(Clone, Copy)]
pub(crate) struct Attempts<'a> {
    pub(crate) throttle: &'a Throttle,
    pub(crate) address: IpAddr,
    pub(crate) limit: u32,
}

impl Attempts<'_> {
    /// Refuses an address that has failed too often.
    pub(crate) fn check(self) -> Result<(), Refusal> {
        if self.throttle.refuses(self.address, self.limit, Instant::now()) {
            return Err(Refusal::Denied(format!(
                "this address has reached limits.failed_logins ({}): try again in a minute",
                self.limit
            )));
        }
        Ok(())
    }

    /// Checks a token or password that comes outside SASL. A bad one counts as a failed login.
    pub(crate) fn try_token<T>(self, check: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
        let (Self { throttle, address, limit }, now) = (self, Instant::now());
        self.check()?;
        check().inspect_err(|refusal| {
            if let Refusal::Denied(cause) = refusal {
                tracing::warn!(%address, ?cause, "refused a token");
                throttle.count_failure(address, limit, now);
            }
        })
    }
}

impl Table {
    /// Drops the minutes that are over, and all but `most` of the others.
    fn forget(&mut self, now: Instant, most: usize) {
        while let Some(&(end, source)) = self.ends.front()
            && (end <= now || self.ends.len() > most)
        {
            self.ends.pop_front();
            self.failures.remove(&source);
        }
    }
}

/// One IPv6 host can pick any address in its /64.
fn source(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn an_address_is_refused_from_its_limit_to_the_end_of_its_minute() {
        let (throttle, start, address) = (Throttle::default(), Instant::now(), Ipv4Addr::LOCALHOST.into());
        for second in 0..3 {
            let now = start + Duration::from_secs(second);
            assert!(!throttle.refuses(address, 3, now));
            throttle.count_failure(address, 3, now);
        }
        assert!(throttle.refuses(address, 3, start + WINDOW - Duration::from_millis(1)));
        assert!(!throttle.refuses(address, 3, start + WINDOW));
    }

    #[test]
    fn addresses_that_count_as_one() {
        for (failed, asking, want) in [
            ("192.0.2.1", "192.0.2.2", false),
            ("192.0.2.1", "::ffff:192.0.2.1", true),
            ("::ffff:192.0.2.1", "::ffff:192.0.2.2", false),
            ("2001:db8::1", "2001:db8::ffff:0:0:2", true),
            ("2001:db8::1", "2001:db8:0:1::1", false),
        ] {
            let (throttle, now) = (Throttle::default(), Instant::now());
            throttle.count_failure(failed.parse().unwrap(), 1, now);
            assert_eq!(throttle.refuses(asking.parse().unwrap(), 1, now), want, "{failed}, {asking}");
        }
    }

    #[test]
    fn a_full_table_forgets_its_oldest_address() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        let address = |number: usize| Ipv4Addr::from_bits(number as u32).into();
        (0..=MAX_ADDRESSES).for_each(|number| throttle.count_failure(address(number), 1, now));
        assert_eq!(throttle.0.lock().failures.len(), MAX_ADDRESSES);
        assert_eq!([0, 1].map(|number| throttle.refuses(address(number), 1, now)), [false, true]);
    }
}
