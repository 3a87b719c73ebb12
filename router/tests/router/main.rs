//! The router through its public interface, on a real data directory.
#![cfg(test)]

mod browsing;
mod catalogue;
mod checking;
mod claims;
mod deferral;
mod delays;
mod directory;
mod duplicates;
mod expiry;
mod forwarding;
mod groups;
mod harness;
mod idleness;
mod large;
mod leases;
mod lifetimes;
mod limits;
mod model;
mod order;
mod retries;
mod retry_delays;
mod schedules;
mod selectors;
mod streams;
mod subscriptions;
mod topics;
mod transactions;
