//! What an administrator does.

use std::time::Instant;

use amqp10_router::{Address, EntityInfo, EntityKind, QueueSettings, Refusal, Rule};

use super::entities::filter;
use super::{PATIENCE, Rig, millis};

pub(crate) fn rule(name: &str, selector: &str) -> Rule {
    Rule { name: name.to_owned(), filter: filter(selector), ..Rule::default() }
}

/// Azure's administrators may spell a name in any case.
fn address(path: &str) -> Address<'_> {
    Address::parse(path).in_any_case()
}

fn paths(entities: Vec<EntityInfo>) -> Vec<String> {
    entities.iter().map(|it| it.path.to_string()).collect()
}

impl Rig {
    /// A queue or a subscription.
    pub(crate) fn create(
        &self,
        path: &str,
        settings: QueueSettings,
        rules: Vec<Rule>,
    ) -> Result<EntityInfo, Refusal> {
        self.host.create(address(path), settings, rules)
    }

    pub(crate) fn update(&self, path: &str, settings: QueueSettings) -> Result<EntityInfo, Refusal> {
        self.host.update(address(path), settings)
    }

    pub(crate) fn remove(&self, path: &str) -> Result<EntityInfo, Refusal> {
        self.host.remove(address(path))
    }

    pub(crate) fn describe(&self, path: &str) -> EntityInfo {
        self.host.describe(address(path)).unwrap()
    }

    pub(crate) fn list(&self, kind: EntityKind, skip: usize, most: usize) -> Vec<String> {
        paths(self.host.list(kind, skip, most))
    }

    pub(crate) fn list_subscriptions(&self, topic: &str) -> Vec<String> {
        paths(self.host.list_subscriptions(address(topic), 0, usize::MAX).unwrap())
    }

    pub(crate) fn rules(&self, path: &str) -> Vec<Rule> {
        self.host.rules(address(path)).unwrap().into_iter().map(|it| it.rule).collect()
    }

    pub(crate) fn add_rule(&self, path: &str, rule: Rule) -> Result<(), Refusal> {
        self.host.add_rule(address(path), rule)
    }

    pub(crate) fn set_rule(&self, path: &str, rule: Rule) -> Result<(), Refusal> {
        self.host.set_rule(address(path), rule)
    }

    pub(crate) fn remove_rule(&self, path: &str, name: &str) -> Result<(), Refusal> {
        self.host.remove_rule(address(path), name)
    }

    /// Polls, and does something else between its looks.
    #[track_caller]
    pub(crate) fn await_deletion(&self, path: &str, mut meanwhile: impl FnMut()) {
        let deadline = Instant::now() + PATIENCE;
        while self.exists(path) {
            assert!(Instant::now() < deadline, "'{path}' is still there");
            meanwhile();
            std::thread::sleep(millis(2));
        }
    }
}
