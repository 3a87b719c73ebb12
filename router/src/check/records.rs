//! The first pass: every record is read, has a well-formed key and an owner, and parses.
//!
//! Chunks, marks, notes and summaries make sense only together, and are parsed in the second.

use serde::de::DeserializeOwned;

use super::{Checker, name};
use crate::StoreError;
use crate::host::Document;
use crate::store::blob::Blob;
use crate::store::encoding::Reader;
use crate::store::groups::hash_of_state;
use crate::store::keys::{Family, Kind, tail};
use crate::topology::{Binding, Definition, EntityId, Role};

/// How much of an unknown key is shown.
const KEY_BYTES_SHOWN: usize = 40;

fn json<T: DeserializeOwned>(value: &[u8], record: &'static str) -> Result<T, StoreError> {
    serde_json::from_slice(value).map_err(|_| StoreError::Damaged(record))
}

fn belongs_to_entity(kind: Kind) -> bool {
    Kind::OF_A_QUEUE.contains(&kind)
        || matches!(kind, Kind::Summary | Kind::GroupState | Kind::Newest | Kind::Seen | Kind::Hold)
}

impl Checker<'_> {
    pub(super) fn read_records(&mut self, family: Family) -> Result<(), StoreError> {
        let (mut previous, mut counts) = (None, [0; 256]);
        self.store.scan_family(family, |key, value| {
            self.report.records += 1;
            self.report.bytes += (key.len() + value.len()) as u64;
            self.bodies += if family == Family::Log { value.len() as u64 } else { 0 };
            self.advance(key.len() + value.len());
            let Some((kind, owner)) = Kind::parse(key, family) else {
                let shown = key[..key.len().min(KEY_BYTES_SHOWN)].escape_ascii();
                self.report.add(format_args!("key {shown}"), "no record has such a key");
                return Ok(());
            };
            counts[kind as usize] += 1;
            if previous.replace((kind, owner)) != Some((kind, owner)) {
                self.check_owner(kind, owner)?;
            }
            if let Err(error) = self.check_value(kind, owner, key, value) {
                let place =
                    if belongs_to_entity(kind) { self.name_of(owner)? } else { format!("{kind:?} {owner}") };
                self.report.parsed::<()>(place, Err(error))?;
            }
            Ok(())
        })?;
        for kind in Kind::ALL {
            *self.report.kinds.entry(format!("{kind:?}")).or_default() += counts[kind as usize];
        }
        // Ids begin with this count, so without it new entities would take the ids of old ones.
        let positions = u64::from(self.has(Kind::Bookmark, 0)?) + u64::from(self.has(Kind::Journal, 0)?);
        if family == Family::State && self.report.records > positions && !self.has(Kind::Boot, 0)? {
            self.report.add("records", "the count of starts is missing");
        }
        Ok(())
    }

    fn check_owner(&mut self, kind: Kind, owner: u64) -> Result<(), StoreError> {
        if kind == Kind::Grave && self.has(Kind::Entity, owner)? {
            self.report.add(self.name_of(owner)?, "it is also marked as deleted");
        }
        let is_buried = kind == Kind::Hold && self.has(Kind::Grave, owner)?;
        if belongs_to_entity(kind) && !is_buried && !self.has(Kind::Entity, owner)? {
            let fault = format!("it has {kind:?} records, and no definition");
            self.report.add(format_args!("entity {owner}"), fault);
        }
        Ok(())
    }

    fn check_value(&mut self, kind: Kind, owner: u64, key: &[u8], value: &[u8]) -> Result<(), StoreError> {
        let number = |record| Reader::new(value, record).number::<u64>().map(drop);
        match kind {
            Kind::Entity => self.check_parent(owner, &json(value, "entity")?),
            Kind::Binding => self.check_ends(owner, &json(value, "binding")?),
            Kind::Document => json::<Document>(value, "document").map(drop),
            Kind::Boot => number("boot count"),
            Kind::Journal => number("batch number"),
            Kind::Newest => number("compaction index"),
            Kind::Seen => number("message id"),
            Kind::Holders => number("holder count"),
            Kind::Hold => Blob::read(&mut Reader::new(value, "hold")).map(drop),
            Kind::GroupState if tail(key)? != [hash_of_state(value)?] => {
                Err(StoreError::Damaged("group state"))
            }
            Kind::Bookmark => Ok(()),
            Kind::GroupState | Kind::Summary | Kind::Chunk | Kind::Marks | Kind::Note | Kind::Piece => Ok(()),
            Kind::Priority | Kind::Group | Kind::Alarm | Kind::Grave | Kind::Upload => Ok(()),
        }
    }

    fn check_parent(&mut self, id: EntityId, child: &Definition) -> Result<(), StoreError> {
        let (parent_id, role) = match child.role {
            Role::Queue | Role::Stream | Role::Topic => return Ok(()),
            Role::Group { parent, .. } => (parent, Some(Role::Stream)),
            Role::Subscription { parent, .. } => (parent, Some(Role::Topic)),
            Role::DeadLetters { parent } => (parent, None),
        };
        // Recovery goes by rising id, and needs the parent first.
        let fits = |parent: Definition| {
            parent_id < id && parent.host == child.host && role.is_none_or(|role| role == parent.role)
        };
        if !self.definition(parent_id)?.is_some_and(fits) {
            let fault = format!("its parent, entity {parent_id}, is missing or of the wrong kind");
            self.report.add(name(child), fault);
        }
        Ok(())
    }

    fn check_ends(&mut self, id: u64, binding: &Binding) -> Result<(), StoreError> {
        let end = |id| Ok(self.definition(id)?.filter(|end: &Definition| end.host == binding.host));
        let fault = match (end(binding.source)?, end(binding.destination)?) {
            (Some(Definition { role: Role::Topic, .. }), Some(_)) => return Ok(()),
            (Some(Definition { role: Role::Topic, .. }), None) => "its destination is missing",
            (Some(_), _) => "its source is no topic",
            (None, _) => "its source is missing",
        };
        let (source, destination) = (self.name_of(binding.source)?, self.name_of(binding.destination)?);
        self.report.add(format_args!("binding {id}, from {source} to {destination}"), fault);
        Ok(())
    }
}
