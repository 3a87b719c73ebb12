//! The families of the cluster, as this member sees it. Every member has them, with a leader or without.

use std::fmt;

use super::page::{Family, Page, Section};
use crate::admin::model::{ClusterStatus, Member};

impl ClusterStatus {
    fn each_member(&self, mut family: Family<'_>, value: fn(&Member) -> Option<u64>) -> fmt::Result {
        let mut known = self.members.iter().filter_map(|member| Some((member.name.as_str(), value(member)?)));
        known.try_for_each(|(name, value)| family.series(&[("member", name)], value))
    }
}

impl Section for ClusterStatus {
    fn write(&self, page: &mut Page<'_>) -> fmt::Result {
        let (own, leads) = (self.member(&self.name), self.leader.as_ref() == Some(&self.name));
        let applied = own.and_then(|it| it.applied).unwrap_or(0);
        let log_bytes = own.and_then(|it| it.log_bytes).unwrap_or(0);
        let gauges = [
            ("amqp10_cluster_is_leader", "1 while this member leads.", leads.into()),
            (
                "amqp10_cluster_has_leader",
                "1 while it leads or reaches a leader.",
                self.leader.is_some().into(),
            ),
            ("amqp10_cluster_term", "It rises with each election.", self.term),
            ("amqp10_cluster_applied_index", "The last entry of the log that it has applied.", applied),
            ("amqp10_cluster_log_bytes", "Size of its log.", log_bytes),
        ];
        gauges.into_iter().try_for_each(|(name, help, value)| page.gauge(name, help)?.value(value))?;
        let family = page.gauge("amqp10_cluster_member_reachable", "1 while a member answers this one.")?;
        self.each_member(family, |it| Some(it.reachable.into()))?;
        let family = page.gauge("amqp10_cluster_member_voter", "1 if it is a leader or a follower.")?;
        self.each_member(family, |it| Some(it.role.votes().into()))?;
        let family =
            page.gauge("amqp10_cluster_member_behind_entries", "Entries that it has yet to apply.")?;
        self.each_member(family, |it| it.behind)
    }
}
