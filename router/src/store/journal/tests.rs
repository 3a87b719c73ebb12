use std::fs;
use std::os::unix::fs::FileExt;

use tempfile::TempDir;

use super::*;
use crate::store::keys::Kind;

const SECTOR: usize = 512;

fn batch(fill: u8, size: usize) -> Batch {
    let mut batch = Batch::default();
    batch.put(Kind::Boot.of(0), vec![fill; size]);
    batch
}

/// Both files have been used before. The older has batches 7 and 8, and the live one, `b`, has 10 and 11.
fn reused() -> (TempDir, JournalFiles) {
    let folder = tempfile::tempdir().expect("a folder");
    let mut files = JournalFiles::create(folder.path(), 0).expect("create");
    for (count, switch) in [(4, true), (2, true), (2, false)] {
        (0..count).for_each(|_| assert!(files.append(&batch(7, 2000)).is_ok()));
        if switch {
            files.switch().expect("switch");
        }
    }
    (folder, files)
}

fn numbers(folder: &TempDir, stored: u64, synced: u64) -> Result<(Vec<u64>, Tail), String> {
    let mut numbers = Vec::new();
    let tail = replay(folder.path(), stored, synced, |number, _| {
        numbers.push(number);
        Ok(())
    });
    tail.map(|tail| (numbers, tail)).map_err(|error| error.to_string())
}

#[test]
fn replay_gives_what_the_tables_lack_and_nothing_of_an_earlier_use() {
    let (folder, _files) = reused();
    for (stored, expected) in [(6, &[7, 8, 10, 11][..]), (7, &[8, 10, 11]), (9, &[10, 11]), (50, &[])] {
        let (numbers, tail) = numbers(&folder, stored, 11).expect("replay");
        assert_eq!((&numbers[..], tail.last), (expected, stored.max(11)));
        assert!(!tail.is_torn && !tail.is_cut);
    }
    assert!(numbers(&folder, 4, 11).is_err(), "batch 5 is nowhere");
}

#[test]
fn write_of_which_any_sectors_are_missing_is_dropped_whole() {
    let (folder, mut files) = reused();
    let (path, first) = (folder.path().join(FILES[1]), files.used() as usize / SECTOR);
    let before = fs::read(&path).expect("read");
    files.append(&batch(8, 2000)).expect("append");
    let (after, sectors) = (fs::read(&path).expect("read"), files.used() as usize / SECTOR + 1 - first);
    for kept in 0..(1 << sectors) - 1 {
        let mut torn = before.clone();
        for start in (0..sectors).filter(|at| kept >> at & 1 == 1).map(|at| (first + at) * SECTOR) {
            torn[start..][..SECTOR].copy_from_slice(&after[start..][..SECTOR]);
        }
        fs::write(&path, torn).expect("write");
        let (numbers, tail) = numbers(&folder, 9, 11).expect("a torn write is no damage");
        assert_eq!((numbers, tail.is_torn, tail.is_cut), (vec![10, 11], kept & 1 == 1, false), "{kept:b}");
    }
}

#[test]
fn flipped_bit_in_any_record_that_is_needed_names_its_file() {
    let (folder, files) = reused();
    for name in FILES {
        let file = File::options().read(true).write(true).open(folder.path().join(name)).expect("open");
        let flip = |at: u64| {
            let mut byte = [0];
            file.read_exact_at(&mut byte, at).expect("read");
            file.write_all_at(&[byte[0] ^ 1 << (at % 8)], at).expect("write");
        };
        // Both have two records of one size. Between the ends of each lies only its value.
        let second = 32 + (files.used() - 32) / 2;
        for at in (0..100).chain(second - 20..second + 70).chain(files.used() - 20..files.used()) {
            flip(at);
            assert!(numbers(&folder, 6, 11).expect_err("damage").contains(name), "byte {at}");
            // With no watermark, only the very last record may pass for a torn write.
            let unmarked = numbers(&folder, 6, 0).map(|(_, tail)| tail.is_torn).ok();
            assert_eq!(unmarked, (name == FILES[1] && at >= second).then_some(true), "byte {at}");
            flip(at);
        }
    }
}

#[test]
fn write_that_the_disk_lost_before_a_later_one_is_damage() {
    let (folder, mut files) = reused();
    let (path, offset) = (folder.path().join(FILES[1]), files.used() as usize);
    let before = fs::read(&path).expect("read");
    (0..2).for_each(|_| assert!(files.append(&batch(8, 1000)).is_ok()));
    let file = File::options().write(true).open(&path).expect("open");
    file.write_all_at(&before[offset..][..SECTOR], offset as u64).expect("write");
    assert!(numbers(&folder, 9, 0).expect_err("damage").contains(FILES[1]));
}

#[test]
fn records_that_end_around_the_end_of_the_stage_are_whole() {
    let folder = tempfile::tempdir().expect("a folder");
    let mut files = JournalFiles::create(folder.path(), 0).expect("create");
    // The opening, and the record's own framing and key, take about 80 bytes.
    for size in (stage::STAGE - 120..stage::STAGE - 50).step_by(3).chain([2 * stage::STAGE]) {
        files.switch().expect("switch");
        let (batches, mut found) = ([batch(1, size), batch(2, 10)], Vec::new());
        batches.iter().for_each(|it| assert!(files.append(it).is_ok()));
        let tail = replay(folder.path(), files.opening(), 0, |_, transcript| {
            found.push(transcript.to_vec());
            Ok(())
        });
        assert!(!tail.expect("replay").is_torn && found == batches.map(|it| it.transcribe()), "{size}");
    }
}

#[test]
fn resumed_journal_is_small_and_goes_on_with_higher_numbers() {
    let (folder, _) = reused();
    let (_, tail) = numbers(&folder, 9, 11).expect("replay");
    let mut files = JournalFiles::resume(folder.path(), &tail).expect("resume");
    assert_eq!(files.size(), 2 * file::BLOCK as u64);
    assert_eq!(files.append(&batch(1, 1)).ok(), Some(13));
    assert_eq!(numbers(&folder, 12, 13).expect("replay").0, [13]);
}

#[test]
fn older_file_shrinks_in_steps_to_its_opening_and_can_be_reused_after_any() {
    for steps in 1..=3 {
        let (folder, mut files) = reused();
        let step = files.older.size.div_ceil(3);
        let has_more: Vec<_> = (0..steps).map(|_| files.cut_older(9, step).expect("cut")).collect();
        assert_eq!(has_more, [true, true, false][..steps]);
        assert_eq!(numbers(&folder, 9, 11).expect("replay").0, [10, 11]);
        files.switch().expect("switch");
        assert_eq!(files.append(&batch(1, 1)).ok(), Some(13));
        assert!(!files.cut_older(9, u64::MAX).expect("cut"), "the other file is needed");
        let (numbers, tail) = numbers(&folder, 9, 13).expect("replay");
        assert_eq!((numbers, tail.is_torn), (vec![10, 11, 13], false));
    }
}
