//! Where sessions and links are kept, and the keys that name them.
//!
//! Invariant: a key names at most one value. Once that is removed the key finds nothing, even
//! when its slot has been filled again.

use std::marker::PhantomData;

/// Names one link of one connection.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct LinkId(Key);

impl LinkId {
    /// A small number that no other live link of the connection has, to index a parallel `Vec`.
    /// It is given out again only after this link's `LinkEnded` event.
    pub(crate) fn index(self) -> usize {
        self.0.index as usize
    }
}

/// Names one session of one connection.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct SessionId(Key);

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct Key {
    index: u32,
    generation: u32,
}

pub(super) trait Id: Copy {
    fn from_key(key: Key) -> Self;
    fn key(self) -> Key;
}

impl Id for LinkId {
    fn from_key(key: Key) -> Self {
        Self(key)
    }

    fn key(self) -> Key {
        self.0
    }
}

impl Id for SessionId {
    fn from_key(key: Key) -> Self {
        Self(key)
    }

    fn key(self) -> Key {
        self.0
    }
}

pub(super) struct Slots<I, T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<u32>,
    id: PhantomData<I>,
}

struct Slot<T> {
    generation: u32,
    value: Option<T>,
}

impl<I: Id, T> Slots<I, T> {
    pub(super) fn new() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new(), id: PhantomData }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub(super) fn insert(&mut self, value: T) -> I {
        let index = self.vacant.pop().unwrap_or_else(|| {
            if self.slots.is_empty() {
                // Most connections never have a second session or link.
                self.slots.reserve_exact(1);
            }
            self.slots.push(Slot { generation: 0, value: None });
            self.slots.len() as u32 - 1
        });
        let slot = &mut self.slots[index as usize];
        slot.value = Some(value);
        I::from_key(Key { index, generation: slot.generation })
    }

    pub(super) fn get(&self, id: I) -> Option<&T> {
        let Key { index, generation } = id.key();
        self.slots.get(index as usize).filter(|slot| slot.generation == generation)?.value.as_ref()
    }

    pub(super) fn get_mut(&mut self, id: I) -> Option<&mut T> {
        let Key { index, generation } = id.key();
        self.slots.get_mut(index as usize).filter(|slot| slot.generation == generation)?.value.as_mut()
    }

    pub(super) fn remove(&mut self, id: I) -> Option<T> {
        let Key { index, generation } = id.key();
        let slot = self.slots.get_mut(index as usize).filter(|slot| slot.generation == generation)?;
        let value = slot.value.take()?;
        slot.generation = slot.generation.wrapping_add(1);
        self.vacant.push(index);
        Some(value)
    }

    pub(super) fn ids(&self) -> Vec<I> {
        (0..)
            .zip(&self.slots)
            .filter(|(_, slot)| slot.value.is_some())
            .map(|(index, slot)| I::from_key(Key { index, generation: slot.generation }))
            .collect()
    }
}

/// What each channel or handle number in use stands for.
///
/// Its memory follows how many numbers are in use, not how high a peer chooses them.
pub(super) struct Numbered<T>(Vec<(u32, T)>);

impl<T: Copy> Numbered<T> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn get(&self, number: u32) -> Option<T> {
        self.position(number).ok().map(|position| self.0[position].1)
    }

    pub(super) fn insert(&mut self, number: u32, value: T) {
        match self.position(number) {
            Ok(position) => self.0[position].1 = value,
            Err(position) => self.0.insert(position, (number, value)),
        }
    }

    pub(super) fn remove(&mut self, number: u32) {
        if let Ok(position) = self.position(number) {
            self.0.remove(position);
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = T> {
        self.0.iter().map(|&(_, value)| value)
    }

    pub(super) fn lowest_free(&self) -> u32 {
        // The numbers are sorted, so each equals its position up to the first gap.
        let (mut low, mut high) = (0, self.0.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.0[middle].0 as usize == middle {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low as u32
    }

    fn position(&self, number: u32) -> Result<usize, usize> {
        match self.0.get(number as usize) {
            Some(&(found, _)) if found == number => Ok(number as usize),
            _ => self.0.binary_search_by_key(&number, |&(number, _)| number),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_key_does_not_find_the_slots_next_value() {
        let mut slots = Slots::<LinkId, _>::new();
        let old = slots.insert("old");
        slots.remove(old);
        let new = slots.insert("new");
        assert_eq!(old.index(), new.index());
        assert_eq!((slots.get(old), slots.get(new)), (None, Some(&"new")));
        assert_eq!(slots.remove(old), None);
    }

    #[test]
    fn lowest_free_number_is_the_first_gap() {
        for (used, want) in [(&[][..], 0), (&[1, 2], 0), (&[2, 0, 1], 3), (&[0, 1, 3, 4000], 2)] {
            let mut numbered = Numbered::new();
            used.iter().for_each(|&number| numbered.insert(number, number));
            assert_eq!(numbered.lowest_free(), want, "{used:?}");
            assert!(used.iter().all(|&number| numbered.get(number) == Some(number)));
            assert_eq!(numbered.get(want), None);
        }
    }
}
