//! The router through its public interface, on a real data directory.
#![cfg(test)]

mod browsing;
mod delays;
mod directory;
mod expiry;
mod groups;
mod harness;
mod large;
mod lifetimes;
mod limits;
mod model;
mod order;
mod retries;
mod selectors;
mod subscriptions;
mod topics;
mod transactions;
