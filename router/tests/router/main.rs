//! The router through its public interface, on a real data directory.
#![cfg(test)]

mod directory;
mod expiry;
mod harness;
mod large;
mod lifetimes;
mod limits;
mod model;
mod order;
mod retries;
