//! What clients asked for, were promised and saw, and whether any story explains it all.
//!
//! Every request is a step that adds and removes items, all or none. One that was never answered may have happened
//! or not. Once every place has been emptied, each item tells whether its step did.

use std::collections::{HashMap, HashSet};

/// A message in one place; or a queue, a rule or a value in the list of such.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Item {
    pub(super) place: String,
    pub(super) id: u64,
}

impl Item {
    pub(super) fn new(place: &str, id: u64) -> Self {
        Self { place: place.to_owned(), id }
    }
}

/// A step's index, which is also the time: how many steps came before it.
#[derive(Clone, Copy)]
pub(super) struct StepId(usize);

struct Step {
    adds: Vec<Item>,
    removes: Vec<Item>,
    is_confirmed: bool,
}

#[derive(Debug, Eq, PartialEq)]
pub(super) enum Breach {
    Lost(Item),
    Returned(Item),
    NeverSent(Item),
    /// A step happened to the first, and not to the second.
    Partial(Item, Item),
    /// A stream's offset named this message after another.
    OffsetReused(u64),
}

#[derive(Default)]
pub(super) struct Ledger {
    steps: Vec<Step>,
    last_seen: HashMap<Item, usize>,
    offsets: HashMap<(String, u64), u64>,
    breaches: Vec<Breach>,
    last_id: u64,
    /// The ids that a job remembers across faults, by their place.
    pub(super) notes: HashMap<&'static str, Vec<u64>>,
}

impl Ledger {
    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Comes before the request is sent.
    pub(super) fn ask(&mut self, adds: Vec<Item>, removes: Vec<Item>) -> StepId {
        self.steps.push(Step { adds, removes, is_confirmed: false });
        StepId(self.steps.len() - 1)
    }

    pub(super) fn confirm(&mut self, step: StepId) {
        self.steps[step.0].is_confirmed = true;
    }

    pub(super) fn see(&mut self, item: Item) {
        self.last_seen.insert(item, self.steps.len());
    }

    /// For the audit: it was there to the end.
    pub(super) fn retire(&mut self, item: Item) {
        self.see(item.clone());
        self.ask(Vec::new(), vec![item]);
    }

    /// For a request that removes many items, and not in one step.
    pub(super) fn ask_to_remove_each(&mut self, items: impl IntoIterator<Item = Item>) -> Vec<StepId> {
        items.into_iter().map(|item| self.ask(Vec::new(), vec![item])).collect()
    }

    pub(super) fn see_offset(&mut self, stream: &str, offset: u64, id: u64) {
        if *self.offsets.entry((stream.to_owned(), offset)).or_insert(id) != id {
            self.breaches.push(Breach::OffsetReused(id));
        }
    }

    /// The places to which a confirmed step has added.
    pub(super) fn confirmed_places(&self) -> HashSet<&str> {
        let confirmed = self.steps.iter().filter(|step| step.is_confirmed);
        confirmed.flat_map(|step| &step.adds).map(|item| item.place.as_str()).collect()
    }

    pub(super) fn has_seen_any_in(&self, place: &str) -> bool {
        self.last_seen.keys().any(|item| item.place == place)
    }

    /// Whatever is left must have been seen since the last fault.
    pub(super) fn judge(mut self) -> Vec<Breach> {
        let last_step_that = |effect: fn(&Step) -> &[Item]| -> HashMap<&Item, usize> {
            let steps = self.steps.iter().enumerate();
            steps.flat_map(|(time, step)| effect(step).iter().map(move |item| (item, time))).collect()
        };
        let (last_addition, last_removal) = (last_step_that(|it| &it.adds), last_step_that(|it| &it.removes));
        let never_sent = self.last_seen.keys().filter(|item| !last_addition.contains_key(item));
        self.breaches.extend(never_sent.cloned().map(Breach::NeverSent));
        // A delivery is a promise too, since only what is on disk goes out.
        let vanished = self.last_seen.iter().filter(|(item, seen)| last_removal.get(item) < Some(seen));
        self.breaches.extend(vanished.map(|(item, _)| Breach::Lost(item.clone())));

        for (time, step) in self.steps.iter().enumerate() {
            // An item tells nothing if it was purged or deleted unseen, or if a later try may have added it.
            let (arrived, missing): (Vec<_>, Vec<_>) = (step.adds.iter())
                .filter(|item| self.last_seen.contains_key(item) || !last_removal.contains_key(item))
                .filter(|item| step.is_confirmed || last_addition[item] == time)
                .partition(|item| self.last_seen.contains_key(item));
            let (stayed, gone): (Vec<_>, Vec<_>) =
                step.removes.iter().partition(|item| self.last_seen.get(item) > Some(&time));
            if step.is_confirmed {
                self.breaches.extend(missing.into_iter().cloned().map(Breach::Lost));
                self.breaches.extend(stayed.into_iter().cloned().map(Breach::Returned));
            } else if let (Some(&done), Some(&undone)) =
                (arrived.first().or(gone.first()), missing.first().or(stayed.first()))
            {
                self.breaches.push(Breach::Partial(done.clone(), undone.clone()));
            }
        }
        self.breaches
    }
}

#[test]
fn unanswered_step_may_have_happened_or_not_but_not_in_part() {
    let [old, new, stray] = [1, 2, 3].map(|id| Item::new("orders", id));
    for (left, breaches) in [
        (vec![&old], vec![]),
        (vec![&new], vec![]),
        (vec![&old, &new], vec![Breach::Partial(new.clone(), old.clone())]),
        (vec![], vec![Breach::Partial(old.clone(), new.clone())]),
        (vec![&new, &stray], vec![Breach::NeverSent(stray.clone())]),
    ] {
        let mut ledger = Ledger::default();
        let send = ledger.ask(vec![old.clone()], vec![]);
        ledger.confirm(send);
        ledger.see(old.clone());
        ledger.ask(vec![new.clone()], vec![old.clone()]);
        for &item in &left {
            ledger.retire(item.clone());
        }
        assert_eq!(ledger.judge(), breaches, "with {left:?} left");
    }
}
