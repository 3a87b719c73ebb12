//! Messages on their way into one entity.

use std::sync::Arc;
use std::time::Duration;

use amqp10_codec::MessageView;

use crate::host::Upload;
use crate::store::chunk::{Chunk, Packer, Record};
use crate::time::earliest;
use crate::{Assembled, Host, Timestamp};

/// A run of messages for one destination, copied into chunks before any lock is taken.
#[derive(Debug)]
pub struct Publication {
    packer: Packer,
    count: usize,
    /// No message in it has to wait for the disk.
    volatile: bool,
    uploads: Vec<Upload>,
}

impl Publication {
    /// An empty one, for a destination in `host`.
    pub fn new(host: &Host) -> Self {
        Self { packer: Packer::new(&host.services().cache), count: 0, volatile: true, uploads: Vec::new() }
    }

    /// Adds a message that arrived at `now`, and returns its position. `confirmed` says that its sender
    /// will be told when it is accepted.
    pub fn push(&mut self, message: Assembled, confirmed: bool, now: Timestamp) -> usize {
        let Assembled { view, upload } = message;
        let header = view.header();
        let record = Record {
            durable: header.durable || confirmed,
            stale_header: header.ttl.is_some() || header.delivery_count > 0,
            priority: header.priority,
            enqueued: now,
            expires: expiry(&view, header.ttl, now),
            blob: upload.as_ref().map(|upload| upload.blob),
            // Delivery annotations are for one hop (messaging 3.2.2).
            message: &view.as_bytes()[..view.layout().delivery_annotations as usize],
            ..Record::default()
        };
        self.packer.push(&record, &view.as_bytes()[view.layout().message_annotations as usize..]);
        self.volatile &= !record.durable;
        self.uploads.extend(upload);
        self.count += 1;
        self.count - 1
    }

    pub(crate) fn finish(mut self) -> (Vec<Arc<Chunk>>, bool, Vec<Upload>) {
        (self.packer.finish(), self.volatile, self.uploads)
    }
}

/// Clients that have no way to leave a field out write zero for "never".
fn expiry(message: &MessageView, ttl: Option<u32>, now: Timestamp) -> Option<Timestamp> {
    let by_ttl = ttl.filter(|ttl| *ttl > 0).map(|ttl| now + Duration::from_millis(ttl.into()));
    earliest(by_ttl, message.absolute_expiry_time().filter(|time| *time > 0).map(Timestamp::from_amqp))
}
