//! The node on a simulated disk that loses power, fills up or fails, while clients keep a ledger of its promises.

mod administration;
mod backups;
mod cluster;
mod full;
mod ledger;
mod power_cuts;
mod service_bus;
mod stalls;
mod topology;
mod traffic;
mod trial;
mod worker;
mod workload;

use std::collections::BTreeMap;

use amqp10_tests::{Disk, check_store};

/// A few seeds, unless `DISK_SEEDS` asks for more. `DISK_SEED` is the first.
fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let first = number("DISK_SEED").unwrap_or(1);
    (first..first + number("DISK_SEEDS").unwrap_or(usual)).inspect(|seed| eprintln!("DISK_SEED={seed}"))
}

/// Returns how many records of each kind it has.
#[track_caller]
fn assert_store_is_sound(disk: &Disk) -> BTreeMap<String, u64> {
    let check = check_store(&disk.data_dir());
    assert!(check.status.success(), "{check:#?}");
    let mut report: serde_json::Value = serde_json::from_str(&check.stdout).expect("a report");
    serde_json::from_value(report["kinds"].take()).expect("counts")
}
