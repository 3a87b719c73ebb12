//! The store beside a plain map, through write-backs, switches of the journal and restarts.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Store;
use super::batch::Batch;
use super::chunk::{Packer, Record};
use super::directory::is_numbered;
use super::keys::{Key, Kind};
use crate::Budget;

/// The journal switches files every few batches.
const MEMORY: usize = 256 << 10;

type Model = BTreeMap<Key, Vec<u8>>;

fn any_key(kind: Kind, rng: &mut Rng) -> Key {
    kind.of(1).and(rng.u64(..40))
}

fn any_batch(model: &mut Model, rng: &mut Rng) -> Batch {
    let mut batch = Batch::default();
    for _ in 0..rng.usize(1..8) {
        let kind = if rng.bool() { Kind::Chunk } else { Kind::Marks };
        let (key, value) = (any_key(kind, rng), vec![rng.u8(..); rng.usize(..3000)]);
        match rng.u8(..10) {
            0 => {
                let keys = key..any_key(kind, rng);
                model.retain(|key, _| !keys.contains(key));
                batch.delete_range(keys);
            }
            1..4 => {
                model.remove(&key);
                batch.delete(key);
            }
            4..8 if !model.contains_key(&key) => {
                let mut packer = Packer::new(&Budget::new(0));
                packer.push(&Record { message: &value, ..Record::default() }, &[]);
                let chunk = packer.finish().remove(0);
                model.insert(key, chunk.bytes().to_vec());
                batch.put_chunk(key, chunk);
            }
            _ => {
                model.insert(key, value.clone());
                batch.put(key, value);
            }
        }
    }
    batch
}

fn assert_agrees(store: &Store, model: &Model, rng: &mut Rng) {
    for kind in [Kind::Chunk, Kind::Marks] {
        let key = any_key(kind, rng);
        assert_eq!(store.get(&key).expect("get").as_deref(), model.get(&key).map(|it| &it[..]));
        let (keys, most, mut found) = (key..kind.of(1).and(rng.u64(20..50)), rng.usize(1..40), Vec::new());
        let visit = |key: &[u8], value: &[u8]| {
            found.push((key.to_vec(), value.to_vec()));
            Ok(found.len() < most)
        };
        store.scan(keys.clone(), visit).expect("scan");
        let expected = model.iter().filter(|(key, _)| keys.contains(key)).take(most);
        assert!(expected.map(|(key, value)| (key.bytes().to_vec(), value.clone())).eq(found), "{keys:?}");

        // Short runs are looked up, and longer ones scanned.
        let (first, most, mut found) = (rng.u64(..40), rng.usize(1..6), Vec::new());
        let numbers = first..first + rng.u64(..8);
        let is_whole = store.scan_numbers(kind.of(1), numbers.clone(), |number, value| {
            found.push((number, value.to_vec()));
            Ok(found.len() < most)
        });
        assert_eq!(is_whole.expect("scan"), found.len() < most);
        let stored = |number| Some((number, model.get(&kind.of(1).and(number))?.clone()));
        assert!(numbers.clone().filter_map(stored).take(most).eq(found), "{numbers:?}");
    }
}

#[test]
fn reads_give_what_was_committed_wherever_it_lies() {
    let (directory, mut rng, mut model) =
        (tempfile::tempdir().expect("a folder"), Rng::with_seed(1), Model::new());
    for _ in 0..12 {
        let store = Store::open(directory.path(), MEMORY).expect("open");
        for _ in 0..rng.usize(..120) {
            assert_agrees(&store, &model, &mut rng);
            store.commit(any_batch(&mut model, &mut rng)).expect("commit");
            if rng.u8(..60) == 0 {
                store.empty_journal().expect("empty the journal");
                assert_eq!(store.journal_size(), 8 << 10);
            }
        }
        drop(store);
        let (store, _) = Store::open_to_read(directory.path()).expect("open to read");
        (0..10).for_each(|_| assert_agrees(&store, &model, &mut rng));
    }
}

#[test]
fn nothing_is_committed_after_a_switch_has_failed() {
    let directory = tempfile::tempdir().expect("a folder");
    let (store, mut model, mut rng) =
        (Store::open(directory.path(), MEMORY).expect("open"), Model::new(), Rng::with_seed(2));
    store.stop_compacting();
    let failure = (0..100).find_map(|_| store.commit(any_batch(&mut model, &mut rng)).err());
    assert!(failure.is_some() && store.journal.lock().is_err());
}

#[test]
fn store_opens_whatever_became_of_the_empty_log_of_rocksdb() {
    let directory = tempfile::tempdir().expect("a folder");
    let (mut model, mut rng) = (Model::new(), Rng::with_seed(3));
    let open = || Store::open(directory.path(), MEMORY).expect("open");
    for garbage in [None, Some(100), Some(40_000)] {
        let store = open();
        (0..50).for_each(|_| assert!(store.commit(any_batch(&mut model, &mut rng)).is_ok()));
        let files = std::fs::read_dir(store.directory.database()).expect("list").flatten();
        let logs: Vec<_> =
            files.filter(|it| is_numbered(&it.file_name().to_string_lossy(), "", ".log")).collect();
        drop(store);
        assert!(!logs.is_empty());
        for log in logs {
            match garbage {
                Some(size) => std::fs::write(log.path(), (0..size).map(|_| rng.u8(..)).collect::<Vec<_>>()),
                None => std::fs::remove_file(log.path()),
            }
            .expect("harm the log");
        }
        assert_agrees(&open(), &model, &mut rng);
    }
}
