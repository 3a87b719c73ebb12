//! `[[topic]]`: a topic, and its durable subscriptions.

use std::collections::HashSet;

use amqp10_router::{Filter, QueueSettings};

use super::queue::{new_name, read_settings};
use super::value::string;
use super::{Mistake, Table};

#[derive(Debug, PartialEq)]
pub(crate) struct Topic {
    pub(crate) name: String,
    pub(crate) subscriptions: Vec<Subscription>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Subscription {
    pub(crate) name: String,
    pub(crate) filter: Option<Filter>,
    pub(crate) settings: QueueSettings,
}

pub(super) fn read_all(tables: Vec<Table<'_>>) -> Result<Vec<Topic>, Mistake> {
    let mut names = HashSet::new();
    let topics = tables.into_iter().map(|mut table| {
        let name = table.get("name", |it| new_name("topic", it, &mut names))?;
        let subscriptions = table.tables("subscription")?;
        table.refuse_other_keys()?;
        let name = name.ok_or_else(|| table.lacks("name"))?.to_owned();
        Ok(Topic { name, subscriptions: read_subscriptions(subscriptions)? })
    });
    topics.collect()
}

fn read_subscriptions(tables: Vec<Table<'_>>) -> Result<Vec<Subscription>, Mistake> {
    let mut names = HashSet::new();
    let subscriptions = tables.into_iter().map(|mut table| {
        let name = table.get("name", |it| new_name("subscription", it, &mut names))?;
        let filter =
            table.get("selector", |it| Filter::selector(string(it)?).map_err(|cause| cause.to_string()))?;
        let settings = read_settings(&mut table)?;
        table.refuse_other_keys()?;
        Ok(Subscription { name: name.ok_or_else(|| table.lacks("name"))?.to_owned(), filter, settings })
    });
    subscriptions.collect()
}
