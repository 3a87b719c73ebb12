//! The rules of Azure Service Bus: SQL filters, correlation filters and SQL actions.

mod action;
mod correlation;
mod names;
mod sql;
mod types;

pub use action::{Action, ActionSpec};
pub use correlation::Correlation;
pub(super) use names::{Changes, Name};
pub(super) use sql::parse;
pub(super) use types::check_size;
