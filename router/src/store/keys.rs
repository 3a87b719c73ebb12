//! The key layout. A key is one byte for its kind, an owner's id, and big-endian numbers.
//!
//! A chunk is named by its *last* sequence number, so that one forward seek finds the chunk that
//! holds any message.

use std::borrow::Borrow;
use std::cmp::Ordering;

use crate::StoreError;

/// Bodies are kept apart from state, so that compacting what changes often does not rewrite them.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Family {
    State,
    Log,
}

impl Family {
    pub(crate) const ALL: [Self; 2] = [Self::State, Self::Log];
}

/// The comment on each kind gives the rest of its key, and its value.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// 0: how many times the store has been opened.
    Boot = b'B',
    /// 0: how far a cluster's log has been applied, in the node's own terms.
    Bookmark = b'A',
    /// 0: the number of the journal's last batch that RocksDB has.
    Journal = b'J',
    /// entity: its definition, in JSON.
    Entity = b'E',
    /// binding: its ends and its rule, in JSON.
    Binding = b'R',
    /// document: its host, name and text, in JSON.
    Document = b'D',
    /// queue: its counts and ranges.
    Summary = b'Q',
    /// queue, chunk: messages, or the blob that holds them for several queues.
    Chunk = b'c',
    /// queue, chunk: which of them are settled, parked or have been delivered.
    Marks = b'm',
    /// queue, sequence number: one message's failures and edits.
    Note = b'n',
    /// queue, priority, chunk: nothing. The chunk holds messages of that priority.
    Priority = b'p',
    /// queue, group's hash, chunk: the group's id. The chunk holds unsettled messages of that group.
    Group = b'g',
    /// queue, group's hash: when its state was set, its id, and the state.
    GroupState = b's',
    /// stream, the two halves of a group id's hash: the sequence number of its newest message.
    Newest = b'k',
    /// entity, generation, the two halves of a message id's hash: when it was seen.
    Seen = b'd',
    /// queue, time, chunk: nothing. Something in the chunk is due then.
    Alarm = b't',
    /// queue, chunk: the blob that the chunk holds on to.
    Hold = b'h',
    /// queue: nothing. The queue is deleted, and its holds are still to be released.
    Grave = b'G',
    /// blob, index: up to 1 MiB of it.
    Piece = b'b',
    /// blob: how many chunks hold it.
    Holders = b'H',
    /// blob: nothing. It is being written, and has no holder yet.
    Upload = b'U',
}

impl Kind {
    /// What a queue may have many of, and can drop without reading.
    pub(crate) const OF_A_QUEUE: [Self; 6] =
        [Self::Chunk, Self::Marks, Self::Note, Self::Priority, Self::Group, Self::Alarm];

    pub(crate) const ALL: [Self; 21] = [
        Self::Boot,
        Self::Bookmark,
        Self::Journal,
        Self::Entity,
        Self::Binding,
        Self::Document,
        Self::Summary,
        Self::Chunk,
        Self::Marks,
        Self::Note,
        Self::Priority,
        Self::Group,
        Self::GroupState,
        Self::Newest,
        Self::Seen,
        Self::Alarm,
        Self::Hold,
        Self::Grave,
        Self::Piece,
        Self::Holders,
        Self::Upload,
    ];

    /// How many numbers its keys have, with the owner.
    fn numbers(self) -> usize {
        match self {
            Self::Boot | Self::Entity | Self::Binding | Self::Document | Self::Summary => 1,
            Self::Bookmark | Self::Journal | Self::Grave | Self::Holders | Self::Upload => 1,
            Self::Chunk | Self::Marks | Self::Note | Self::GroupState | Self::Hold | Self::Piece => 2,
            Self::Priority | Self::Group | Self::Newest | Self::Alarm => 3,
            Self::Seen => 4,
        }
    }

    /// The kind and the owner of a stored key, if it is one that `family` can hold.
    pub(crate) fn parse(key: &[u8], family: Family) -> Option<(Self, u64)> {
        let (kind, numbers) = (Self::of_key(key)?, key.get(1..)?);
        let owner = u64::from_be_bytes(*numbers.first_chunk()?);
        (numbers.len() == 8 * kind.numbers() && kind.family() == family && owner < u64::MAX)
            .then_some((kind, owner))
    }

    fn of_key(key: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| key.first() == Some(&(*kind as u8)))
    }

    fn family(self) -> Family {
        if matches!(self, Self::Chunk | Self::Piece) { Family::Log } else { Family::State }
    }

    pub(crate) fn of(self, owner: u64) -> Key {
        Key { kind: self, length: 1, bytes: [self as u8; LONGEST_KEY] }.and(owner)
    }
}

/// A kind and four numbers.
const LONGEST_KEY: usize = 1 + 4 * 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    kind: Kind,
    length: u8,
    bytes: [u8; LONGEST_KEY],
}

impl Key {
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut key = Kind::of_key(bytes)?.of(0);
        key.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(Self { length: bytes.len() as u8, ..key })
    }

    pub(crate) fn and(mut self, number: u64) -> Self {
        self.bytes[self.length.into()..][..8].copy_from_slice(&number.to_be_bytes());
        self.length += 8;
        self
    }

    pub(crate) fn family(&self) -> Family {
        self.kind.family()
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

/// Keys compare as RocksDB compares them.
impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bytes().cmp(other.bytes())
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for Key {}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        self.bytes()
    }
}

/// The last `N` numbers of a stored key.
pub(crate) fn tail<const N: usize>(key: &[u8]) -> Result<[u64; N], StoreError> {
    let numbers = key.as_rchunks::<8>().1.last_chunk::<N>().ok_or(StoreError::Damaged("key"))?;
    Ok(numbers.map(u64::from_be_bytes))
}
