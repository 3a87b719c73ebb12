//! One node's disk and ledger, through a series of faults.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;

use amqp10_tests::{Disk, Fault, Loss, Moment};
use fastrand::Rng;

use super::assert_store_is_sound;
use super::ledger::{Breach, Ledger};
use super::workload::{self, CONFIG};

pub(super) const SIGKILL: i32 = 9;
/// About how many names change in a member's first start. Other starts change 20 to 40.
pub(super) const NAMES_OF_A_START: u32 = 52;

/// Half are in or just after a switch of logs, a flush or a compaction.
pub(super) fn moment_under_load(random: &mut Rng) -> Moment {
    match random.bool() {
        true => Moment { names: 0, calls: random.u32(..200) },
        false => Moment { names: random.u32(1..16), calls: random.u32(..12) },
    }
}

pub(super) struct Trial {
    pub(super) disk: Disk,
    pub(super) ledger: Mutex<Ledger>,
    pub(super) random: Rng,
    pub(super) config: Box<dyn Fn() -> String>,
}

impl Trial {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            disk: Disk::empty(),
            ledger: Mutex::default(),
            random: Rng::with_seed(seed),
            config: Box::new(|| CONFIG.to_owned()),
        }
    }

    /// Stops a node as it starts, or under load if the moment comes later. Returns its log.
    pub(super) fn stop_early(&mut self) -> String {
        let moment = Moment { names: self.random.u32(..NAMES_OF_A_START), calls: self.random.u32(..6) };
        self.disk.plan(Fault::Stop, moment);
        self.work(|_| {})
    }

    pub(super) fn stop_under_load(&mut self, moment: Moment) -> String {
        self.work(|disk| disk.plan(Fault::Stop, moment))
    }

    pub(super) fn work(&mut self, once_started: impl FnOnce(&Disk)) -> String {
        let (status, log) = match self.disk.start(&(self.config)()) {
            Ok(mut node) => {
                once_started(&self.disk);
                let errors = workload::run(&node, &self.ledger, &mut self.random);
                assert!(errors.iter().all(|error| error.kind() != ErrorKind::Other), "{errors:#?}");
                (node.exit_status(), node.log())
            }
            Err(ended) => (ended.status, ended.stderr),
        };
        assert_eq!(status.signal(), Some(SIGKILL), "the node ended by itself:\n{log}");
        self.disk.mend();
        log
    }

    pub(super) fn cut_power(&mut self, loss: Loss) {
        self.disk.cut_power(loss, &mut self.random);
    }

    /// Sometimes only the node dies, so that the next one recovers writes that are not yet synced.
    pub(super) fn cut_power_or_not(&mut self) {
        if let Some(loss) =
            [None, Some(Loss::Whole), Some(Loss::Torn), Some(Loss::Zeros)][self.random.usize(..4)]
        {
            self.cut_power(loss);
        }
    }

    pub(super) fn audit(self) -> Vec<Breach> {
        let mut node = self.disk.start(&(self.config)()).expect("start");
        let breaches = workload::audit(&node, self.ledger);
        node.terminate();
        assert!(node.exit_status().success());
        assert_store_is_sound(&self.disk);
        breaches
    }
}
