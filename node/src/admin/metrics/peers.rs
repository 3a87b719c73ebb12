//! The families of peers, their pushes and pulls, and direct addresses. The config file bounds their series.

use std::fmt;

use prometheus_client::encoding::EncodeGaugeValue;

use super::page::{Family, Page, Section};
use crate::admin::caller::Caller;
use crate::admin::model::{Direct, Move, Peer};

/// Those that one login may see.
#[derive(Debug)]
pub(super) struct Peers {
    peers: Vec<Peer>,
    directs: Vec<Direct>,
}

impl Peers {
    pub(super) fn read(callers: &[Caller]) -> Self {
        Self {
            peers: callers.iter().flat_map(Caller::peers).collect(),
            directs: callers.iter().flat_map(Caller::directs).collect(),
        }
    }

    fn each_peer(&self, mut family: Family<'_>, value: fn(&Peer) -> u64) -> fmt::Result {
        self.peers.iter().try_for_each(|peer| family.series(&[("peer", peer.name.as_str())], value(peer)))
    }

    fn each_move<T: EncodeGaugeValue>(
        &self,
        mut family: Family<'_>,
        value: fn(&Move) -> Option<T>,
    ) -> fmt::Result {
        for peer in &self.peers {
            for (it, value) in peer.moves.iter().filter_map(|it| Some((it, value(it)?))) {
                let labels = [
                    ("peer", &*peer.name),
                    ("direction", &*it.direction),
                    ("from", &*it.from),
                    ("to", &*it.to),
                ];
                family.series(&labels, value)?;
            }
        }
        Ok(())
    }

    fn each_direct(&self, mut family: Family<'_>, value: fn(&Direct) -> u64) -> fmt::Result {
        self.directs.iter().try_for_each(|it| family.series(&[("address", it.name.as_str())], value(it)))
    }

    fn write_peers(&self, page: &mut Page<'_>) -> fmt::Result {
        let family = page.gauge("amqp10_peer_up", "1 while a peer is connected.")?;
        self.each_peer(family, |it| it.health.is_up().into())?;
        let family = page.counter("amqp10_peer_connects_total", "Times that it has come up.")?;
        self.each_peer(family, |it| it.connects)?;
        let family = page.gauge("amqp10_peer_routed_links", "Links that are routed to it.")?;
        self.each_peer(family, |it| it.routed_links)?;
        let family = page.gauge("amqp10_peer_lag", "Messages that wait to be pushed to it.")?;
        self.each_peer(family, |it| it.lag)
    }

    fn write_moves(&self, page: &mut Page<'_>) -> fmt::Result {
        let family = page.gauge("amqp10_move_up", "1 while a push or pull is attached.")?;
        self.each_move(family, |it| Some(u64::from(it.health.is_up())))?;
        let family =
            page.gauge("amqp10_move_exactly_once", "1 if it is exactly once, 0 if at least once.")?;
        self.each_move(family, |it| it.guarantee.as_deref().map(|it| u64::from(it == "exactly-once")))?;
        let family = page.counter("amqp10_move_moved_total", "Messages that its target accepted.")?;
        self.each_move(family, |it| Some(it.moved))?;
        let family = page.counter("amqp10_move_refused_total", "Messages that its target rejected.")?;
        self.each_move(family, |it| Some(it.refused))?;
        let family = page.gauge("amqp10_move_lag", "Messages that wait in the source of a push.")?;
        self.each_move(family, |it| it.lag)?;
        let family =
            page.gauge("amqp10_move_oldest_age_seconds", "How long the first of them has waited.")?;
        self.each_move(family, |it| it.lag.map(|_| it.oldest_seconds.unwrap_or(0.0)))
    }

    fn write_directs(&self, page: &mut Page<'_>) -> fmt::Result {
        let family = page.gauge("amqp10_direct_senders", "Senders at a direct address.")?;
        self.each_direct(family, |it| it.senders)?;
        let family = page.gauge("amqp10_direct_receivers", "Receivers at it.")?;
        self.each_direct(family, |it| it.receivers)?;
        let family = page.gauge("amqp10_direct_credit", "The credit that they have left.")?;
        self.each_direct(family, |it| it.credit)?;
        let family = page.counter("amqp10_direct_passed_total", "Messages handed to a receiver.")?;
        self.each_direct(family, |it| it.passed)?;
        let family =
            page.counter("amqp10_direct_returned_total", "Messages that no receiver had, or kept.")?;
        self.each_direct(family, |it| it.returned)?;
        let family =
            page.counter("amqp10_direct_dropped_total", "The same, but pre-settled, and so lost.")?;
        self.each_direct(family, |it| it.dropped)
    }
}

impl Section for Peers {
    fn write(&self, page: &mut Page<'_>) -> fmt::Result {
        if !self.peers.is_empty() {
            self.write_peers(page)?;
            self.write_moves(page)?;
        }
        if self.directs.is_empty() { Ok(()) } else { self.write_directs(page) }
    }
}
