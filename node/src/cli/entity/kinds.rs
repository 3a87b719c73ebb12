//! Makes a family of commands for each kind of entity, of the verbs and flags that apply to it.

use clap::builder::StyledStr;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, FromArgMatches, Subcommand};

use super::Verb;
use crate::admin::model::Kind::{self, Group, Queue, Stream, Subscription, Topic};
use crate::cli::context::{self, Outcome};

struct Family {
    kind: Kind,
    about: &'static str,
    example: &'static str,
    /// How to use its commonest verbs.
    usage: &'static [&'static str],
}

const FAMILIES: [Family; 5] = [
    Family {
        kind: Queue,
        about: "See and repair queues",
        example: "orders",
        usage: &["list --sort oldest", "consumers EXAMPLE", "peek EXAMPLE --dead", "redrive EXAMPLE"],
    },
    Family {
        kind: Topic,
        about: "See and change topics",
        example: "prices",
        usage: &["list", "create EXAMPLE", "publish EXAMPLE 1.08 --subject eur.usd"],
    },
    Family {
        kind: Subscription,
        about: "See and repair the subscriptions of topics",
        example: "prices/audit",
        usage: &["list --parent prices", "create EXAMPLE --selector 'amount > 1000'", "peek EXAMPLE --dead"],
    },
    Family {
        kind: Stream,
        about: "See and change streams",
        example: "clicks",
        usage: &["list", "create EXAMPLE --set max_age=30d", "peek EXAMPLE --selector \"page = 'home'\""],
    },
    Family {
        kind: Group,
        about: "See, repair and rewind the consumer groups of streams",
        example: "clicks/billing",
        usage: &["list --parent clicks", "consumers EXAMPLE", "rewind EXAMPLE 2h"],
    },
];

fn has_verb(kind: Kind, verb: &str) -> bool {
    match verb {
        "update" => kind != Group,
        "peek" | "get" => kind != Topic,
        "remove" | "purge" | "redrive" => matches!(kind, Queue | Subscription | Group),
        "publish" => matches!(kind, Queue | Topic | Stream),
        "rewind" => kind == Group,
        _ => true,
    }
}

fn has_flag(kind: Kind, verb: &str, flag: &Arg) -> bool {
    match (verb, flag.get_long().unwrap_or_default()) {
        ("list", "parent") => matches!(kind, Subscription | Group),
        ("list", "sort") => kind != Topic,
        ("create", "selector") => kind == Subscription,
        ("create", "start") => kind == Group,
        ("create", "set") => kind != Group,
        ("create", "routing") => kind == Topic,
        ("purge", "state") => kind != Group,
        (_, "dead" | "state") => kind != Stream,
        _ => true,
    }
}

/// A group keeps few messages of its own, so some verbs mean less for it.
fn about_for_group(verb: &str) -> Option<&'static str> {
    match verb {
        "delete" => Some("Delete a group, with its dead letters. The stream keeps its messages"),
        "peek" => Some("List what a group has read from its stream and not settled, or its dead letters"),
        "purge" => Some("Delete a group's dead letters, with --dead. To skip messages, use `rewind`"),
        _ => None,
    }
}

fn help_for_name(kind: Kind, verb: &str) -> Option<String> {
    let forms = match kind {
        Subscription => "TOPIC/Subscriptions/NAME, or TOPIC/NAME",
        Group => "STREAM/groups/NAME, or STREAM/NAME",
        Queue | Topic | Stream => return None,
    };
    Some(format!("{forms}{}", if verb == "create" { "" } else { ", or NAME if no other has it" }))
}

impl Family {
    fn command(&self) -> clap::Command {
        let name = self.kind.as_str();
        let verbs = Verb::augment_subcommands(clap::Command::new(name));
        let verbs = verbs.get_subcommands().filter(|verb| has_verb(self.kind, verb.get_name()));
        let usage =
            self.usage.iter().fold("Examples:".to_owned(), |text, line| text + "\n  amqp10 KIND " + line);
        context::Args::augment_args(clap::Command::new(name))
            .about(self.about)
            .after_help(self.fill_in(&usage.into()))
            .subcommands(verbs.map(|verb| self.adapt(verb)))
            .subcommand_required(true)
            .arg_required_else_help(true)
    }

    fn adapt(&self, verb: &clap::Command) -> clap::Command {
        let filled =
            |text: Option<&StyledStr>| clap::builder::Resettable::from(text.map(|text| self.fill_in(text)));
        let lacks = |flag: &Arg| !has_flag(self.kind, verb.get_name(), flag);
        let absent: Vec<_> =
            verb.get_arguments().filter(|flag| lacks(flag)).filter_map(Arg::get_long).collect();
        let examples = verb.get_after_help().map(|text| {
            let text = text.to_string();
            let lines =
                text.lines().filter(|line| !absent.iter().any(|flag| line.contains(&format!("--{flag}"))));
            StyledStr::from(lines.collect::<Vec<_>>().join("\n"))
        });
        let adapted = verb.clone().mut_args(|flag| {
            let own = help_for_name(self.kind, verb.get_name()).filter(|_| flag.get_id() == "name");
            let (help, is_absent) =
                (filled(own.map(StyledStr::from).as_ref().or(flag.get_help())), lacks(&flag));
            flag.help(help).hide(is_absent)
        });
        match about_for_group(verb.get_name()).filter(|_| self.kind == Group) {
            Some(about) => adapted.about(about).long_about(None).after_help(None),
            None => adapted
                .about(filled(verb.get_about()))
                .long_about(filled(verb.get_long_about()))
                .after_help(filled(examples.as_ref())),
        }
    }

    fn fill_in(&self, text: &StyledStr) -> StyledStr {
        text.to_string().replace("KIND", self.kind.as_str()).replace("EXAMPLE", self.example).into()
    }

    /// The verbs' parsers need all their flags, so one that does not apply is only hidden, and refused here.
    fn refuse_hidden_flags(&self, name: &str, matches: &ArgMatches) -> Result<(), clap::Error> {
        let command = self.command();
        let flags = command.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
        let is_given =
            |flag: &&Arg| matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
        let given = flags.filter(|flag| flag.is_hide_set()).find(is_given).and_then(Arg::get_long);
        given.map_or(Ok(()), |flag| {
            let text = format!("--{flag} does not apply to a {}", self.kind.as_str());
            Err(clap::Error::raw(ErrorKind::UnknownArgument, text))
        })
    }
}

pub(in crate::cli) struct Command {
    kind: Kind,
    verb: Verb,
    context: context::Args,
}

impl Command {
    pub(in crate::cli) fn run(self) -> Outcome {
        self.context.run(|context| self.verb.run(context, self.kind))
    }
}

fn family_named(name: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.kind.as_str() == name)
}

impl Subcommand for Command {
    fn augment_subcommands(root: clap::Command) -> clap::Command {
        root.subcommands(FAMILIES.iter().map(Family::command))
    }

    fn augment_subcommands_for_update(root: clap::Command) -> clap::Command {
        Self::augment_subcommands(root)
    }

    fn has_subcommand(name: &str) -> bool {
        family_named(name).is_some()
    }
}

impl FromArgMatches for Command {
    fn from_arg_matches(root: &ArgMatches) -> Result<Self, clap::Error> {
        let chosen = root.subcommand().and_then(|(name, matches)| Some((family_named(name)?, matches)));
        let (family, matches) = chosen.ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        if let Some((verb, flags)) = matches.subcommand() {
            family.refuse_hidden_flags(verb, flags)?;
        }
        Ok(Self {
            kind: family.kind,
            verb: Verb::from_arg_matches(matches)?,
            context: context::Args::from_arg_matches(matches)?,
        })
    }

    fn update_from_arg_matches(&mut self, root: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(root).map(|command| *self = command)
    }
}
