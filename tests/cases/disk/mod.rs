//! The node on a simulated disk that loses power, fills up or fails, while clients keep a ledger of its promises.

mod full;
mod ledger;
mod power_cuts;
mod stalls;
mod worker;
mod workload;

use amqp10_tests::Disk;

/// A few seeds, unless `DISK_SEEDS` asks for more. `DISK_SEED` is the first.
fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let first = number("DISK_SEED").unwrap_or(1);
    (first..first + number("DISK_SEEDS").unwrap_or(usual)).inspect(|seed| eprintln!("DISK_SEED={seed}"))
}

#[track_caller]
fn assert_store_is_sound(disk: &Disk) {
    let check = disk.check();
    assert!(check.status.success(), "{check:#?}");
}
