//! `amqp10 serve`: what belongs to the process around a node, such as flags, signals and limits.

use std::error::Error;
use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::config::Flags;
use super::signals::stop_signal;
use crate::config::HostPort;
use crate::server::{Node, Settings};
use crate::traces::Endpoint;

const DEFAULT_LISTENER: &str = "127.0.0.1:5672";

/// macOS reports no hard limit on open files, and may refuse a soft one over this.
const OPEN_FILES_IF_UNLIMITED: u64 = 10_240;

/// Run a node, until SIGTERM or Ctrl-C
///
/// A queue is created when a client first uses its address. A message is accepted only once it is
/// synced to the data directory. SIGHUP reloads users, permissions, keys and certificates.
#[derive(clap::Args)]
pub(super) struct Args {
    /// Where queues and messages are kept. It is created if it is missing
    #[arg(long, env = "AMQP10_DATA_DIR", value_name = "DIR", default_value = "data")]
    data_dir: PathBuf,
    /// Where to take AMQP connections, besides the listeners of --config. It may be repeated, and
    /// port 0 picks a free port. With no listener at all, 127.0.0.1:5672
    #[arg(long, env = "AMQP10_LISTEN", value_name = "HOST:PORT", value_delimiter = ',')]
    listen: Vec<HostPort>,
    /// Where to serve the console, the API, metrics and the probes
    #[arg(long, env = "AMQP10_HTTP", value_name = "HOST:PORT|off", default_value = "127.0.0.1:15672")]
    #[arg(value_parser = parse_http)]
    http: Http,
    /// A TOML file of listeners, users, limits and queues
    #[arg(long, env = "AMQP10_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    /// Tell every client that the node is this product. RabbitMQ's Python client refuses any other
    #[arg(long, env = "AMQP10_IDENTIFY_AS", value_name = "PRODUCT", value_parser = ["rabbitmq"], ignore_case = true)]
    identify_as: Option<String>,
    /// Export a span for each arrival and delivery of a traced message to this OpenTelemetry collector,
    /// by OTLP over HTTP, as in http://localhost:4318
    #[arg(long, env = "AMQP10_OTLP_ENDPOINT", value_name = "URL")]
    otlp_endpoint: Option<Endpoint>,
}

/// Clap would take a bare `Option` to mean that the flag is absent.
#[derive(Clone)]
struct Http(Option<HostPort>);

fn parse_http(text: &str) -> Result<Http, String> {
    if text.eq_ignore_ascii_case("off") {
        return Ok(Http(None));
    }
    text.parse().map(|address| Http(Some(address))).map_err(|complaint| format!("{complaint}, or off"))
}

pub(super) async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let Args { data_dir, listen, http: Http(http), config, flags, identify_as, otlp_endpoint } = args;
    // Until this, SIGHUP would end the process. One that comes during recovery is acted on after it.
    let mut hangups = signal(SignalKind::hangup())?;
    let (sources, allow_anonymous) = (flags.sources(config), flags.allow_anonymous);
    let mut config = sources.load()?;
    config.policy.identifies_as_rabbitmq = identify_as.is_some();
    config.otlp_endpoint = otlp_endpoint.or(config.otlp_endpoint);
    config.listeners.extend(listen.into_iter().map(Into::into));
    if config.listeners.is_empty() {
        config.listeners.push(DEFAULT_LISTENER.parse::<HostPort>()?.into());
    }
    raise_open_file_limit();
    #[cfg(target_env = "gnu")]
    crate::allocator::tune(config.router.memory_limit, config.cluster.is_some());
    // From here on a signal is remembered, so one that comes during recovery also ends in order.
    let signal = stop_signal()?;
    let node = Node::start(Settings { data_dir, http, allow_anonymous, config }).await?;
    #[cfg(target_env = "gnu")]
    crate::start_up_code::unmap();
    let reloader = node.reloader();
    let reloading = async move {
        loop {
            hangups.recv().await;
            reloader.reload(&sources).await;
        }
    };
    let stop = async {
        let name = tokio::select! { name = signal => name, never = reloading => never };
        tracing::info!("stopping on {name}");
    };
    Ok(node.run_until(stop).await?)
}

/// Each connection takes a file descriptor, and the usual soft limit is 1024.
fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_FILES_IF_UNLIMITED);
    if let Some(current) = current.filter(|&current| current < wanted)
        && let Err(cause) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!("the limit on open files stays at {current}: {cause}");
    }
}
