//! Answers to `GET`: entries, and feeds of them.

use amqp10_router::{Address, EntityInfo, Refusal, RuleInfo, Timestamp};

use super::target::{Target, parameter, url};
use super::values::time;
use super::xml::{ATOM, Element, INSTANCE, SERVICE_BUS};
use super::{Exchange, Failure, description, rule};
use crate::dialect::azure::{shown_rule_name, stored_rule_name};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

impl Exchange<'_> {
    pub(super) fn get(&self, target: Target<'_>) -> Result<Element, Failure> {
        match target {
            Target::Namespace => Ok(self.namespace_entry()),
            Target::Entity(address) => Ok(self.entity_entry(&self.host.describe(address)?)),
            Target::Rule(subscription, name) => {
                self.rule_entry(subscription, &self.find_rule(subscription, name)?)
            }
            Target::Entities(kind) => self.entity_feed(|skip, most| Ok(self.host.list(kind, skip, most))),
            Target::Subscriptions(topic) => self.entity_feed(|skip, most| {
                // Whether the topic exists is told only to those who may manage it.
                let page = self.host.list_subscriptions(topic, skip, most);
                page.or_else(
                    |missing| if self.check_manage(topic).is_ok() { Err(missing) } else { Ok(Vec::new()) },
                )
            }),
            Target::Rules(subscription) => self.feed(|skip, most| {
                let rules = self.host.rules(subscription)?;
                rules.iter().skip(skip).take(most).map(|it| self.rule_entry(subscription, it)).collect()
            }),
        }
    }

    pub(super) fn find_rule(&self, subscription: Address<'_>, name: &str) -> Result<RuleInfo, Refusal> {
        let mut rules = self.host.rules(subscription)?.into_iter();
        let found = rules.find(|it| it.rule.name.eq_ignore_ascii_case(stored_rule_name(name)));
        found.ok_or_else(|| Refusal::NotFound(format!("{subscription}/Rules/{name:.200}")))
    }

    pub(super) fn entity_entry(&self, entity: &EntityInfo) -> Element {
        let address = Address::parse(&entity.path);
        let (title, content) = (
            address.subscription.unwrap_or(address.name),
            description::write(entity, self.request.authority),
        );
        self.entry(&entity.path, title, (entity.created, entity.updated), content)
    }

    pub(super) fn rule_entry(&self, subscription: Address<'_>, it: &RuleInfo) -> Result<Element, Failure> {
        let name = shown_rule_name(&it.rule.name);
        let path = format!("{}/Rules/{name}", self.host.describe(subscription)?.path);
        Ok(self.entry(&path, name, (it.created, it.created), rule::write(it)))
    }

    fn namespace_entry(&self) -> Element {
        let content = Element::new("NamespaceInfo").with([
            time("CreatedTime", self.started),
            Element::leaf("MessagingSKU", "Standard"),
            time("ModifiedTime", self.started),
            Element::leaf("Name", "amqp10"),
            Element::leaf("NamespaceType", "Messaging"),
        ]);
        self.entry("$namespaceinfo", "amqp10", (self.started, self.started), content)
    }

    fn entry(&self, path: &str, title: &str, times: (Timestamp, Timestamp), content: Element) -> Element {
        let id = url(self.request.scheme, self.request.authority, path);
        let content = content.attribute("xmlns", SERVICE_BUS).attribute("xmlns:i", INSTANCE);
        Element::new("entry").attribute("xmlns", ATOM).with([
            Element::leaf("id", &id),
            Element::leaf("title", title).attribute("type", "text"),
            time("published", times.0),
            time("updated", times.1),
            Element::new("author").with([Element::leaf("name", "amqp10")]),
            link("self", &id),
            Element::new("content").attribute("type", "application/xml").with([content]),
        ])
    }

    /// The entities of `list` that may be managed. The others do not count towards `$skip` and `$top`.
    fn entity_feed(
        &self,
        list: impl Fn(usize, usize) -> Result<Vec<EntityInfo>, Refusal>,
    ) -> Result<Element, Failure> {
        let may_manage = |it: &&EntityInfo| {
            let address =
                it.kind.map_or_else(|| Address::parse(&it.path), |kind| Address::of(kind, &it.path));
            self.check_manage(address).is_ok()
        };
        self.feed(|skip, most| {
            let (mut position, mut left_to_skip) =
                if self.request.guard.is_open() { (skip, 0) } else { (0, skip) };
            let mut entries = Vec::new();
            loop {
                let batch = list(position, most.max(DEFAULT_PAGE))?;
                let allowed: Vec<_> = batch.iter().filter(may_manage).collect();
                let wanted = allowed.iter().skip(left_to_skip).take(most - entries.len());
                entries.extend(wanted.map(|it| self.entity_entry(it)));
                if batch.is_empty() || entries.len() == most {
                    return Ok(entries);
                }
                position += batch.len();
                left_to_skip = left_to_skip.saturating_sub(allowed.len());
            }
        })
    }

    /// `page` is given how many entries to skip, and the most to return.
    fn feed(&self, page: impl Fn(usize, usize) -> Result<Vec<Element>, Failure>) -> Result<Element, Failure> {
        let skip = self.number("$skip", 0)?.unwrap_or(0);
        let top = self.number("$top", 1)?.unwrap_or(DEFAULT_PAGE).min(LARGEST_PAGE);
        let mut entries = page(skip, top + 1)?;
        let has_more = entries.len() > top;
        entries.truncate(top);

        let id = url(self.request.scheme, self.request.authority, self.path);
        let version = parameter(self.request.query, "api-version").unwrap_or_default();
        let page_from = |skip: usize| format!("{id}?$skip={skip}&$top={top}&api-version={version}");
        Ok(Element::new("feed")
            .attribute("xmlns", ATOM)
            .with([
                Element::leaf("title", self.path).attribute("type", "text"),
                Element::leaf("id", &id),
                time("updated", Timestamp::now()),
                link("self", &page_from(skip)),
            ])
            // Python takes the second of exactly two links for the next page.
            .with(has_more.then(|| link("next", &page_from(skip + top))))
            .with(entries))
    }

    fn number(&self, name: &str, least: usize) -> Result<Option<usize>, Failure> {
        let refuse = || Failure::bad(format!("{name} must be a whole number, {least} or more"));
        let parse = |text: &str| text.parse().ok().filter(|it| *it >= least).ok_or_else(refuse);
        parameter(self.request.query, name).map(parse).transpose()
    }
}

fn link(relation: &str, url: &str) -> Element {
    Element::new("link").attribute("rel", relation).attribute("href", url)
}
