//! Power cuts of three members, each on a disk of its own.

use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;

use amqp10_tests::{Disk, Fault, Loss, Moment, Node, call_api, free_port, member_config, wait_until};
use fastrand::Rng;

use super::ledger::{Breach, Ledger};
use super::trial::{SIGKILL, moment_under_load};
use super::workload::{self, CONFIG};
use super::{assert_store_is_sound, seeds};
use crate::health::status_of;

const MEMBERS: usize = 3;
const ROUNDS: usize = 6;
const AT_ONCE: Moment = Moment { names: 0, calls: 0 };

struct Cluster {
    disks: [Disk; MEMBERS],
    ledger: Mutex<Ledger>,
    random: Rng,
}

struct Running {
    /// Each with its disk's index.
    nodes: Vec<(usize, Node)>,
    /// That of the member which stays down, so that no other test gets the others' calls.
    _silent_port: Option<TcpListener>,
}

impl Cluster {
    /// Every member has its vote before the first fault.
    fn founded(seed: u64) -> Self {
        let disks = std::array::from_fn(|_| Disk::empty());
        let mut cluster = Self { disks, ledger: Mutex::default(), random: Rng::with_seed(seed) };
        let running = cluster.start(None);
        wait_until("every member to vote", || {
            let status = call_api(&running.nodes[0].1.http_address(), "GET", "/cluster").ok()?;
            let votes =
                |member: &serde_json::Value| member["role"] == "leader" || member["role"] == "follower";
            (status["members"].as_array()?.iter().filter(|it| votes(it)).count() == MEMBERS).then_some(())
        });
        cluster.cut_power(running, Loss::Whole);
        cluster
    }

    /// Returns once they all serve. The log is so short that a member who was down needs a snapshot at times.
    fn start(&self, absent: Option<usize>) -> Running {
        let ports = [(); MEMBERS].map(|()| free_port());
        let configs = (0..MEMBERS).filter(|index| Some(*index) != absent);
        let configs: Vec<_> = configs
            .map(|index| (index, format!("{CONFIG}{}\nlog_size = '8MiB'", member_config(index, &ports))))
            .collect();
        let (mut ports, mut nodes) = (ports.map(Some), Vec::new());
        for (index, config) in configs {
            ports[index] = None;
            nodes.push((index, self.disks[index].start(&config).expect("start")));
        }
        for (_, node) in &nodes {
            wait_until("the member to serve", || (status_of(node, "/readyz") == "200").then_some(()));
        }
        Running { nodes, _silent_port: ports.into_iter().flatten().next() }
    }

    /// Works through one member until the power of the first goes, or that of the leader.
    fn work(&mut self, running: &Running, moment: impl Fn(&mut Rng) -> Moment) {
        running
            .nodes
            .iter()
            .for_each(|(index, _)| self.disks[*index].plan(Fault::Stop, moment(&mut self.random)));
        let (_, entrance) = &running.nodes[self.random.usize(..running.nodes.len())];
        workload::run(entrance, &self.ledger, &mut self.random);
    }

    /// The disks of those that still run take no more.
    fn cut_power(&mut self, running: Running, loss: Loss) {
        running.nodes.iter().for_each(|(index, _)| self.disks[*index].plan(Fault::Stop, AT_ONCE));
        running.nodes.iter().for_each(|(_, node)| node.terminate());
        for (index, mut node) in running.nodes {
            let status = node.exit_status();
            assert!(status.signal() == Some(SIGKILL) || status.success(), "{status}");
            let disk = &mut self.disks[index];
            disk.mend();
            disk.cut_power(loss, &mut self.random);
            assert_store_is_sound(disk);
        }
    }

    fn audit(self, absent: Option<usize>) -> Vec<Breach> {
        let running = self.start(absent);
        // On a busy machine the lead may move, which ends every connection.
        wait_until("a whole audit", || workload::empty_all(&running.nodes[0].1, &self.ledger).ok());
        workload::judge(self.ledger)
    }
}

/// After every other cut one member stays down, so the other two must have all that was promised.
#[test]
fn promises_hold_through_power_cuts_of_every_member() {
    for mut cluster in seeds(1).map(Cluster::founded) {
        for round in 0.. {
            let undone = workload::work_not_done(&cluster.ledger);
            if round >= ROUNDS && undone.is_empty() {
                break;
            }
            assert!(round < 3 * ROUNDS, "no cut came after work for {undone:?}");
            let absent = (round % 2 == 1).then(|| cluster.random.usize(..MEMBERS));
            let running = cluster.start(absent);
            match round < ROUNDS {
                true => cluster.work(&running, moment_under_load),
                false => cluster.work(&running, |_| Moment { names: 8, calls: 100 }),
            }
            cluster.cut_power(running, [Loss::Whole, Loss::Torn, Loss::Zeros][round % 3]);
        }
        let absent = cluster.random.usize(..MEMBERS);
        assert_eq!(cluster.audit(Some(absent)), []);
    }
}

/// So the test above can fail.
#[test]
fn audit_reports_loss_if_the_syncs_of_a_majority_lie() {
    let mut cluster = Cluster::founded(0);
    let running = cluster.start(None);
    cluster.disks[1..].iter().for_each(Disk::make_syncs_lie);
    cluster.work(&running, |_| Moment { names: 0, calls: 200 });
    cluster.cut_power(running, Loss::Whole);
    let breaches = cluster.audit(Some(0));
    assert!(breaches.iter().any(|it| matches!(it, Breach::Lost(_))), "{breaches:?}");
}
