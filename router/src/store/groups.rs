//! What is stored of a queue's groups, apart from their messages.

use super::Store;
use super::batch::Batch;
use super::chunk::group_hash;
use super::encoding::{Put, Reader};
use super::keys::{Kind, tail};
use crate::{StoreError, Timestamp};

/// A scan steps over this many entries of one group before it seeks past the rest.
const STEPS_BEFORE_SEEK: usize = 32;

struct GroupState<'a> {
    updated: Timestamp,
    id: &'a str,
    state: &'a [u8],
}

impl<'a> GroupState<'a> {
    fn read(value: &'a [u8]) -> Result<Self, StoreError> {
        let mut reader = Reader::new(value, "group state");
        Ok(Self { updated: Timestamp(reader.number()?), id: reader.text()?, state: reader.rest() })
    }
}

/// The hash that a stored state belongs under.
pub(crate) fn hash_of_state(value: &[u8]) -> Result<u64, StoreError> {
    Ok(group_hash(GroupState::read(value)?.id))
}

impl Batch {
    pub(crate) fn set_group_state(&mut self, queue: u64, id: &str, state: Option<&[u8]>, now: Timestamp) {
        let key = Kind::GroupState.of(queue).and(group_hash(id));
        let Some(state) = state else { return self.delete(key) };
        let mut value = Vec::new();
        value.put(now.0);
        value.put_bytes(id.as_bytes());
        value.extend_from_slice(state);
        self.put(key, value);
    }
}

impl Store {
    pub(crate) fn group_state(&self, queue: u64, id: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let value = self.get(&Kind::GroupState.of(queue).and(group_hash(id)))?;
        value.map(|value| Ok(GroupState::read(&value)?.state.to_vec())).transpose()
    }

    /// The hashes and ids of the first `most` groups, from the hash `from`, whose state was set after `since`.
    pub(crate) fn groups_with_state(
        &self,
        queue: u64,
        from: u64,
        most: usize,
        since: Timestamp,
    ) -> Result<Vec<(u64, String)>, StoreError> {
        let mut found = Vec::new();
        self.scan(Kind::GroupState.of(queue).and(from)..Kind::GroupState.of(queue + 1), |key, value| {
            let ([hash], group) = (tail(key)?, GroupState::read(value)?);
            found.extend((group.updated > since).then(|| (hash, group.id.to_owned())));
            Ok(found.len() < most)
        })?;
        Ok(found)
    }

    /// The same for groups that have messages.
    pub(crate) fn groups_with_messages(
        &self,
        queue: u64,
        from: u64,
        most: usize,
    ) -> Result<Vec<(u64, String)>, StoreError> {
        let (mut found, mut next) = (Vec::<(u64, String)>::new(), Some(from));
        while let Some(from) = next.take() {
            let mut steps = 0;
            self.scan(Kind::Group.of(queue).and(from)..Kind::Group.of(queue + 1), |key, id| {
                let [hash, _] = tail(key)?;
                steps += 1;
                if found.last().is_none_or(|(last, _)| *last != hash) {
                    found.push((hash, String::from_utf8_lossy(id).into_owned()));
                    steps = 0;
                } else if steps == STEPS_BEFORE_SEEK {
                    next = hash.checked_add(1);
                }
                Ok(found.len() < most && steps < STEPS_BEFORE_SEEK)
            })?;
        }
        Ok(found)
    }
}
