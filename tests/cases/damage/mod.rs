//! A flipped bit, a cut or a missing file: the node serves what is right, or refuses and names the file.
//!
//! Only a cut in the journal's live file may cost messages, and a warning then names it.

mod catch_up;
mod harm;
mod specimen;

use std::fs;
use std::path::Path;

use amqp10_tests::{check_store, lone_member};

use self::harm::{Harm, JOURNAL_FRAMING, journal_starts, record_starts};
use self::specimen::{End, Outcome, Specimen};

/// Tries every harm on each file that `is_chosen`.
fn harm_each(specimen: &mut Specimen, is_chosen: impl Fn(&str) -> bool) {
    let live_log = specimen.live_journal();
    let files: Vec<_> =
        specimen.files("").into_iter().filter(|it| is_chosen(&it.to_string_lossy())).collect();
    assert!(!files.is_empty());
    for file in files {
        for harm in specimen.harms(&file) {
            let outcome = specimen.suffer(&file, harm);
            if file == live_log && matches!(harm, Harm::Cut(JOURNAL_FRAMING..)) {
                assert_ne!(outcome, Outcome::Refused);
            } else {
                assert!(!matches!(outcome, Outcome::Warned(_)), "messages were dropped");
            }
        }
    }
}

fn is_log_or_manifest(path: &str) -> bool {
    path.ends_with(".log") || path.contains("MANIFEST")
}

#[test]
fn no_file_of_a_killed_node_is_damaged_in_silence() {
    let mut specimen = Specimen::of_every_file(String::new, End::Kill);
    for kind in ["format", "lock", "CURRENT", "MANIFEST", "OPTIONS", "IDENTITY", "watermark", "journal"] {
        assert!(!specimen.files(kind).is_empty(), "it has no {kind}");
    }
    assert!(specimen.files(".sst").len() >= 2);
    // The files named LOG are RocksDB's diary, which nothing reads.
    harm_each(&mut specimen, |path| !path.contains("LOG"));
}

/// A stop changes no other kind of file.
#[test]
fn no_log_or_manifest_of_a_stopped_node_is_damaged_in_silence() {
    harm_each(&mut Specimen::of_every_file(String::new, End::Stop), is_log_or_manifest);
}

#[test]
fn reused_journal_is_not_damaged_in_silence() {
    harm_each(&mut Specimen::with_a_reused_journal(End::Kill), |path| path.contains("journal"));
}

#[test]
fn member_refuses_any_loss_from_its_log() {
    let mut specimen = Specimen::of_every_file(lone_member, End::Kill);
    for file in ["raft/CURRENT", "raft/MANIFEST", "raft/0"].map(|part| specimen.files(part)).concat() {
        for harm in specimen.harms(&file) {
            // A table is read only as far as it is needed, so flips in one have the next test.
            if file.extension().is_none_or(|it| it != "sst") || !matches!(harm, Harm::Flip(_)) {
                assert_eq!(specimen.suffer(&file, harm), Outcome::Refused);
            }
        }
    }
    // Its replica has no log of its own, so only the manifest says what it has flushed.
    let manifest = specimen.files("db/MANIFEST").pop().unwrap();
    let last_edit = record_starts(&specimen.content(&manifest)).pop().unwrap();
    assert!(!matches!(specimen.suffer(&manifest, Harm::Cut(last_edit)), Outcome::Warned(_)));
    let (copy, mark) = (specimen.copy(), Path::new("raft/member"));
    [mark, Path::new("raft/watermark")].iter().for_each(|file| Harm::Remove.apply(&copy.path().join(file)));
    assert_eq!(specimen.serve(copy.path(), mark), Outcome::Whole);
    assert!(copy.path().join(mark).exists());
}

#[test]
fn no_table_of_a_members_log_is_damaged_in_silence() {
    let mut specimen = Specimen::with_a_log_in_tables();
    let is_table = |path: &str| path.starts_with("raft") && path.ends_with(".sst");
    harm_each(&mut specimen, is_table);

    let tables: Vec<_> =
        specimen.files("").into_iter().filter(|it| is_table(&it.to_string_lossy())).collect();
    for body in specimen.bodies.iter().step_by(13) {
        let find =
            |table: &Path| specimen.content(table).windows(32).position(|it| it == &body.as_bytes()[..32]);
        let (table, at) =
            tables.iter().find_map(|table| Some(table).zip(find(table))).expect("a table with it");
        assert_eq!(specimen.suffer(table, Harm::Flip(8 * at)), Outcome::Refused);
    }
}

#[test]
fn zeros_at_the_end_of_the_log_cost_only_what_they_cover() {
    let specimen = Specimen::of_every_file(String::new, End::Kill);
    let log = specimen.live_journal();
    let (content, all) = (specimen.content(&log), specimen.bodies.len());
    let last_body = specimen.bodies[all - 1].as_bytes();
    let within = content.windows(last_body.len()).position(|it| it == last_body).unwrap();
    let start = journal_starts(&content).into_iter().rfind(|start| *start < within).unwrap();
    for (from, length, outcome) in [
        (content.len(), content.len() + 3, Outcome::Whole),
        (content.len(), content.len() + 100_000, Outcome::Whole),
        (start, content.len(), Outcome::Warned(all - 1)),
        (within, content.len(), Outcome::Warned(all - 1)),
        (within, content.len() + 100_000, Outcome::Warned(all - 1)),
    ] {
        assert_eq!(specimen.suffer(&log, Harm::Blank(from, length)), outcome);
    }
}

#[test]
fn edit_that_a_power_cut_left_half_blank_in_the_manifest_is_no_damage() {
    let specimen = Specimen::of_every_file(String::new, End::Kill);
    let manifest = specimen.files("MANIFEST").pop().unwrap();
    let content = specimen.content(&manifest);
    // The first edit holds the database's id, and is longer than this.
    let blank_end = [&content[..], &content[..12], &[0; 600]].concat();
    let blank_start = [&content[..], &[0; 512], &[7; 100]].concat();
    for torn in [blank_end, blank_start] {
        let copy = specimen.copy();
        fs::write(copy.path().join(&manifest), &torn).unwrap();
        let checked = check_store(copy.path());
        assert!(checked.status.success(), "{checked:?}");
        assert_eq!(fs::read(copy.path().join(&manifest)).unwrap(), torn);
        assert_eq!(specimen.serve(copy.path(), &manifest), Outcome::Whole);
    }
}

#[test]
fn zeros_in_a_record_that_others_follow_are_damage_even_with_no_watermark() {
    let specimen = Specimen::of_every_file(String::new, End::Kill);
    let (log, copy) = (specimen.live_journal(), specimen.copy());
    let mut content = specimen.content(&log);
    let last_long_body = specimen.bodies.iter().rfind(|body| body.len() == 2000).unwrap().as_bytes();
    let end = content.windows(32).position(|it| it == &last_long_body[1968..]).unwrap();
    content[end - 1024..end].fill(0);
    fs::write(copy.path().join(&log), content).unwrap();
    fs::remove_file(copy.path().join("db/watermark")).unwrap();
    assert_eq!(specimen.serve(copy.path(), &log), Outcome::Refused);
}

/// A power cut may leave an old watermark, and a backup has none.
#[test]
fn cut_manifest_is_refused_without_a_watermark_and_the_tables_stay() {
    let killed = Specimen::with_a_reused_journal(End::Kill);
    for specimen in [killed.backed_up(), killed] {
        let (manifest, copy) = (specimen.files("MANIFEST").pop().unwrap(), specimen.copy());
        let content = specimen.content(&manifest);
        let _ = fs::remove_file(copy.path().join("db/watermark"));
        Harm::Cut(record_starts(&content)[5]).apply(&copy.path().join(&manifest));
        assert_eq!(specimen.serve(copy.path(), &manifest), Outcome::Refused);
        fs::write(copy.path().join(&manifest), content).unwrap();
        assert_eq!(specimen.serve(copy.path(), &manifest), Outcome::Whole);
    }
}

#[test]
fn stopped_node_needs_nothing_from_its_journal() {
    let specimen = Specimen::of_every_file(String::new, End::Stop);
    assert_eq!(specimen.suffer(&specimen.live_journal(), Harm::Cut(JOURNAL_FRAMING)), Outcome::Whole);
}

/// RocksDB reads these names before their checksum, and its error then names no table.
#[test]
fn table_whose_properties_are_out_of_order_is_named() {
    let specimen = Specimen::of_every_file(String::new, End::Kill);
    for table in specimen.files(".sst") {
        let at = specimen.content(&table).windows(13).rposition(|it| it == b"column.family").unwrap();
        assert_eq!(specimen.suffer(&table, Harm::Flip(8 * at + 6)), Outcome::Refused);
    }
}

#[test]
fn refusal_leaves_the_other_files_fit_for_use() {
    let specimen = Specimen::of_every_file(String::new, End::Kill);
    let [manifest, log, table] = ["MANIFEST", ".log", ".sst"].map(|part| specimen.files(part).pop().unwrap());
    let edits = record_starts(&specimen.content(&manifest));
    let cut = (manifest.as_path(), Harm::Cut(edits[edits.len() - 4]));
    let removals =
        [log.as_path(), &table, "format".as_ref(), "db/CURRENT".as_ref()].map(|it| (it, Harm::Remove));
    let copy = specimen.copy();
    for (file, harm) in removals.into_iter().chain([cut]) {
        harm.apply(&copy.path().join(file));
        assert_eq!(specimen.serve(copy.path(), file), Outcome::Refused, "{harm:?} in {file:?}");
        fs::write(copy.path().join(file), specimen.content(file)).unwrap();
    }
    assert_eq!(specimen.serve(copy.path(), &log), Outcome::Whole);
}
