//! Streams, their readers and their consumer groups.

use std::ops::Range;
use std::time::Instant;

use amqp10_router::{Address, EntityKind, Locking, QueueSettings, Reading, Start};

use super::entities::filter;
use super::{HOUR, Letter, PATIENCE, Received, Rig, Signal, TOPIC, Taker, millis, rule};

pub(crate) const STREAM: &str = "clicks";
pub(crate) const GROUP: &str = "clicks/groups/billing";

pub(crate) fn offsets(received: &[Received]) -> Vec<u64> {
    received.iter().map(|it| it.offset.unwrap()).collect()
}

impl Rig {
    /// With [`STREAM`] declared.
    pub(crate) fn with_stream(settings: QueueSettings) -> Self {
        let rig = Self::new();
        rig.host.declare(EntityKind::Stream, STREAM, settings).unwrap();
        rig
    }

    /// Has [`TOPIC`] feed the stream.
    pub(crate) fn feed_stream(&self, selector: &str) {
        self.declare_topic(TOPIC);
        self.host.bind(Address::parse(TOPIC), Address::parse(STREAM), rule("feed", selector)).unwrap();
    }

    pub(crate) fn retained(&self) -> Range<u64> {
        self.describe(STREAM).offsets.unwrap()
    }

    pub(crate) fn replay(&self, start: Start, selector: &str) -> Taker {
        self.reader(
            STREAM,
            Reading { filter: filter(selector), locking: Locking::None, start: Some(start), rank: 0 },
        )
    }

    /// `start` counts only if the group is new.
    pub(crate) fn member(&self, group: &str, start: Start) -> Taker {
        let signal = Signal::new();
        let attachment = self.host.join_group(Address::parse(group), start, &signal.waker());
        Taker::new(&self.host, attachment.unwrap().unwrap(), Reading::default(), signal)
    }

    pub(crate) fn rewind(&self, group: &str, start: Start) {
        self.wait_for(self.host.rewind(Address::parse(group), start).unwrap());
    }

    /// Waits until every stream has had a round of compaction, which a stream of its own shows.
    pub(crate) fn await_compaction(&self) {
        let settings = QueueSettings { compaction: Some(HOUR), ..QueueSettings::default() };
        self.host.declare(EntityKind::Stream, "witness", settings).unwrap();
        for round in 1..=2 {
            self.publish("witness", [0, 1].map(|id| Letter::new(id).group(round)));
            self.await_counts("witness", |counts| counts.compacted == round);
        }
        self.remove("witness").unwrap();
    }

    /// Polls, since a group may have to read what it drops.
    #[track_caller]
    pub(crate) fn await_lag(&self, group: &str, least: usize, most: usize) {
        let (deadline, lag) = (Instant::now() + PATIENCE, || self.describe(group).lag.unwrap() as usize);
        while !(least..=most).contains(&lag()) {
            assert!(Instant::now() < deadline, "the lag is {}, not {least} to {most}", lag());
            std::thread::sleep(millis(2));
        }
    }
}
