//! Power cuts of three members, each on a disk of its own.

use std::net::{SocketAddr, TcpListener};
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;

use amqp10_tests::{
    Disk, Fault, Loss, Moment, Node, call_api, call_api_with, free_port, member_config, wait_until,
};
use fastrand::Rng;

use super::ledger::{Breach, Ledger};
use super::trial::{SIGKILL, moment_under_load};
use super::workload::{self, CONFIG};
use super::{assert_store_is_sound, seeds};
use crate::health::await_readiness;

const MEMBERS: usize = 3;
/// The member that leaves and joins, and its route.
const LAST: usize = 2;
const LAST_ROUTE: &str = "/cluster/members/c";
const ROUNDS: usize = 6;

struct Cluster {
    disks: [Disk; MEMBERS],
    ledger: Mutex<Ledger>,
    random: Rng,
}

struct Running {
    /// Each with its disk's index.
    nodes: Vec<(usize, Node)>,
    last_address: SocketAddr,
    /// That of the member which stays down, so that no other test gets the others' calls.
    _silent_port: Option<TcpListener>,
}

impl Running {
    fn http_address(&self) -> String {
        self.nodes[0].1.http_address()
    }

    /// Whether there are that many members, and each has its vote.
    fn has_voters(&self, count: usize) -> bool {
        let Ok(status) = call_api(&self.http_address(), "GET", "/cluster") else { return false };
        let members = status["members"].as_array().expect("a list");
        members.len() == count && members.iter().all(|it| it["role"] == "leader" || it["role"] == "follower")
    }

    fn await_service_of(&self, count: usize) {
        self.nodes[..count].iter().for_each(|(_, node)| await_readiness(node));
    }
}

impl Cluster {
    /// Every member has its vote before the first fault.
    fn founded(seed: u64) -> Self {
        let disks = std::array::from_fn(|_| Disk::empty());
        let mut cluster = Self { disks, ledger: Mutex::default(), random: Rng::with_seed(seed) };
        let running = cluster.start(None);
        wait_until("every member to vote", || running.has_voters(MEMBERS).then_some(()));
        cluster.cut_power(running, Loss::Whole);
        cluster
    }

    /// Returns once they all serve.
    fn start(&self, absent: Option<usize>) -> Running {
        let running = self.launch(absent);
        running.await_service_of(running.nodes.len());
        running
    }

    /// The log is short, so that it is trimmed.
    fn launch(&self, absent: Option<usize>) -> Running {
        let ports = [(); MEMBERS].map(|()| free_port());
        let last_address = ports[LAST].local_addr().expect("an address");
        let configs = (0..MEMBERS).filter(|index| Some(*index) != absent);
        let configs: Vec<_> = configs
            .map(|index| (index, format!("{CONFIG}{}\nlog_size = '8MiB'", member_config(index, &ports))))
            .collect();
        let (mut ports, mut nodes) = (ports.map(Some), Vec::new());
        for (index, config) in configs {
            ports[index] = None;
            nodes.push((index, self.disks[index].start(&config).expect("start")));
        }
        Running { nodes, last_address, _silent_port: ports.into_iter().flatten().next() }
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
        running.nodes.iter().for_each(|(index, _)| self.disks[*index].plan(Fault::Stop, Moment::AT_ONCE));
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
            cluster.cut_power(running, Loss::ALL[round % 3]);
        }
        let absent = cluster.random.usize(..MEMBERS);
        assert_eq!(cluster.audit(Some(absent)), []);
    }
}

/// The last member leaves, and joins again with an empty disk. In the end it must make up a majority.
#[test]
fn promises_hold_through_power_cuts_while_members_change() {
    for mut cluster in seeds(1).map(Cluster::founded) {
        let running = cluster.start(None);
        let (address, short) =
            (running.http_address(), |random: &mut Rng| Moment { names: 0, calls: random.u32(..60) });
        let is_confirmed = std::thread::scope(|scope| {
            let removal = scope.spawn(|| call_api(&address, "DELETE", LAST_ROUTE).is_ok());
            cluster.work(&running, short);
            removal.join().expect("an answer or none")
        });
        cluster.cut_power(running, Loss::Torn);

        cluster.disks[LAST] = Disk::empty();
        let running = cluster.start(Some(LAST));
        wait_until("the member to be gone", || {
            if !is_confirmed {
                _ = call_api(&running.http_address(), "DELETE", LAST_ROUTE);
            }
            running.has_voters(LAST).then_some(())
        });
        cluster.work(&running, |_| Moment { names: 8, calls: 100 });
        cluster.cut_power(running, Loss::Whole);

        // Each try gets further into the snapshot. Only the first asks, since the answer must hold.
        let mut cuts = 0;
        loop {
            let running = cluster.launch(None);
            let moment =
                Moment { names: 1 + cuts * 6 + cluster.random.u32(..6), calls: cluster.random.u32(..4) };
            cluster.disks[LAST].plan(Fault::Stop, moment);
            running.await_service_of(LAST);
            if cuts == 0 {
                let request = format!(r#"{{"address": "{}"}}"#, running.last_address);
                let add = || call_api_with(&running.http_address(), "PUT", LAST_ROUTE, &request).ok();
                wait_until("the member to be added", add);
            }
            let has_joined = wait_until("it to join, or to lose power", || {
                running
                    .has_voters(MEMBERS)
                    .then_some(true)
                    .or(running.nodes[LAST].1.has_ended().then_some(false))
            });
            cluster.cut_power(running, Loss::ALL[cuts as usize % 3]);
            if has_joined {
                break;
            }
            cuts += 1;
            assert!(cuts < 30, "the member never joined");
        }
        assert!(cuts > 0, "no cut fell while it joined");
        assert_eq!(cluster.audit(Some(0)), []);
    }
}

/// A snapshot takes the database's place by two renames.
#[test]
fn power_cut_between_the_old_database_and_the_new_is_no_damage() {
    let disk = Disk::empty();
    assert!(disk.start("").expect("start").command(&["send", "orders"], "kept").status.success());
    std::fs::rename(disk.data_dir().join("db"), disk.data_dir().join("db.replaced")).expect("rename");
    assert_eq!(assert_store_is_sound(&disk)["Chunk"], 1);
    let orders = call_api(&disk.start("").expect("start").http_address(), "GET", "/queues/orders");
    assert_eq!(orders.expect("ask")["depth"]["ready"], 1);
}

/// So the tests above can fail.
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
