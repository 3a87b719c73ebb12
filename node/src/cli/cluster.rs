//! `amqp10 cluster`: the members, and changes to them. A change waits until it has taken effect.

use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::api::Route;
use super::context::{Action, Answer, Context, Outcome};
use super::output::{escaped, say};
use super::progress;
use super::table::{Cell, Row, print_fields, print_table, print_title};
use crate::admin::model::{ClusterStatus, Handover, Member, NewMember, Role, StepDown};
use crate::config::HostPort;

pub(super) const EXAMPLES: &str = "\
Examples:
  amqp10 cluster status
  amqp10 cluster add d 10.0.0.4:7672
  amqp10 cluster remove a
  amqp10 cluster step-down --to b";

const POLL_PERIOD: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show the leader and the members, as the member that is asked sees them
    Status,
    /// Add a running node that has no data, or change a member's address
    Add {
        /// The `name` in its [cluster] section
        name: String,
        /// Its cluster port
        #[arg(value_name = "HOST:PORT")]
        address: HostPort,
        #[command(flatten)]
        patience: Patience,
    },
    /// Remove a member. If it leads, it hands over first
    Remove {
        /// Its name, from `cluster status`
        name: String,
        #[command(flatten)]
        patience: Patience,
    },
    /// Have the leader hand over. Every client has to reconnect
    StepDown {
        /// The next leader [default: the voter that has most of the log]
        #[arg(long, value_name = "NAME")]
        to: Option<String>,
        #[command(flatten)]
        patience: Patience,
    },
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Patience {
    /// How long to wait for the change to take effect. It goes on after that
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = crate::client::parse_duration)]
    timeout: Duration,
}

impl Patience {
    /// The first status in which `obstacle` finds nothing to wait for.
    fn wait(
        &self,
        context: &Context,
        obstacle: impl Fn(&ClusterStatus) -> Option<String>,
    ) -> Outcome<Answer<ClusterStatus>> {
        let (bar, started) = (progress::spinner(), Instant::now());
        loop {
            let status: Answer<ClusterStatus> = context
                .api
                .get("cluster")
                .map_err(|cause| format!("the change has begun, but its end cannot be seen: {cause}"))?;
            let Some(obstacle) = obstacle(&status.value) else { return Ok(status) };
            if started.elapsed() >= self.timeout {
                let waited = humantime::format_duration(self.timeout);
                let advice = "The change goes on: see `amqp10 cluster status`";
                return Err(format!("after {waited}, {obstacle}. {advice}").into());
            }
            bar.set_message(escaped(obstacle));
            bar.tick();
            sleep(POLL_PERIOD);
        }
    }
}

impl Action for Command {
    fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Status => context.show(context.api.get("cluster")?, print),
            Self::Add { name, address, patience } => add(context, &name, &address, &patience),
            Self::Remove { name, patience } => remove(context, &name, &patience),
            Self::StepDown { to, patience } => step_down(context, &StepDown { to }, &patience),
        }
    }
}

fn route(name: &str) -> Route {
    Route::from("cluster/members").join(name)
}

fn add(context: &Context, name: &str, address: &HostPort, patience: &Patience) -> Outcome {
    context.api.put::<()>(route(name), &NewMember { address: address.to_string() })?;
    let status = patience.wait(context, |status| {
        let why = status.member(name).map_or(Some("not yet listed".to_owned()), trouble)?;
        Some(format!("{name} is {why}"))
    })?;
    context.show(status, |_| say(format_args!("{name} is a member, and has caught up")))
}

fn remove(context: &Context, name: &str, patience: &Patience) -> Outcome {
    context.api.delete::<()>(route(name))?;
    let status = patience.wait(context, |status| match status.member(name) {
        // A member always lists itself, and hears no more once it is out.
        Some(member) if status.name == name && member.role == Role::Leaving => None,
        Some(_) => Some(format!("{name} has not yet left")),
        None => status.leader.is_none().then(|| "there is no leader yet".to_owned()),
    })?;
    // Until it has lost its vote, the others may need it for a majority.
    let when = if status.value.name == name { " once no other member lists it" } else { "" };
    context.show(status, |_| say(format_args!("removed {name}: stop it{when}, and delete its data")))
}

fn step_down(context: &Context, request: &StepDown, patience: &Patience) -> Outcome {
    let Handover { from, to } = context.api.post("cluster/step-down", request)?;
    let status = patience.wait(context, |status| {
        status.leader.as_ref().is_none_or(|it| *it == from).then(|| format!("{to} does not lead yet"))
    })?;
    let leader = status.value.leader.clone().unwrap_or_default();
    if request.to.is_some() && leader != to {
        return Err(format!("{from} has stepped down, but {leader} was elected, and not {to}").into());
    }
    context.show(status, |_| say(format_args!("{leader} leads, in the place of {from}")))
}

/// What is wrong with it now, if anything. It completes "the member is".
fn trouble(member: &Member) -> Option<String> {
    if !member.reachable {
        let cause = member.error.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        return Some(format!("out of reach{cause}"));
    }
    match member.role {
        Role::Joining => Some(format!("catching up, with {} of the log's entries to go", member.behind?)),
        Role::Leaving => Some("removed from the cluster".to_owned()),
        Role::Leader | Role::Follower => None,
    }
}

/// For `amqp10 status`.
pub(super) fn print_trouble(status: &ClusterStatus) -> io::Result<()> {
    let row = |member: &Member| -> Option<Row> {
        Some(vec![("MEMBER", member.name.as_str().into()), ("TROUBLE", trouble(member)?.into())])
    };
    let rows: Vec<_> = status.members.iter().filter_map(row).collect();
    print_title(if rows.is_empty() {
        "No member of the cluster is in trouble"
    } else {
        "Members in trouble"
    })?;
    print_table(rows)
}

fn row(member: &Member) -> Row {
    vec![
        ("NAME", member.name.as_str().into()),
        ("ROLE", member.role.as_str().into()),
        ("ADDRESS", member.address.as_deref().into()),
        ("APPLIED", member.applied.into()),
        ("BEHIND", member.behind.into()),
        ("LOG", member.log_bytes.map(Cell::size).into()),
        ("VERSION", member.version.as_deref().into()),
        ("TROUBLE", trouble(member).into()),
    ]
}

fn print(status: ClusterStatus) -> io::Result<()> {
    let no_leader = "NONE: this member is cut off from a majority, or an election is under way";
    let fields: Row = vec![
        ("cluster", status.cluster.as_deref().unwrap_or("not yet founded or joined").into()),
        ("seen from", status.name.as_str().into()),
        ("leader", status.leader.as_deref().unwrap_or(no_leader).into()),
        ("term", status.term.to_string().into()),
    ];
    print_fields("", fields)?;
    print_title("Members")?;
    print_table(status.members.iter().map(row))
}
