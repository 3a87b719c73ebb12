//! A node inside another program. It has a runtime of its own, and leaves signals, logging and the
//! process's limits to that program.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::config::{Config, ConfigError, Files, HostPort};
use crate::server::{self, Settings, StartError};

const FREE_LOOPBACK_PORT: &str = "127.0.0.1:0";
const THREAD_NAME: &str = "amqp10";

/// A broker that runs in this process, on threads of its own.
///
/// It needs no async runtime, and may be started and stopped inside any. Dropping it does what
/// [`stop`](Self::stop) does, and logs any error through `tracing`.
#[derive(Debug)]
#[must_use = "the node stops when it is dropped"]
pub struct Node {
    urls: Urls,
    data_dir: PathBuf,
    running: Option<Running>,
    temporary: Option<TempDir>,
}

impl Node {
    /// Starts a node with the defaults of [`builder`](Self::builder). See [`Builder::start`].
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    /// The options for a node. By default it has a temporary directory, a free loopback port, no HTTP
    /// and an empty config.
    pub fn builder() -> Builder {
        Builder { data_dir: None, listen: None, http: None, config: Toml::Text(String::new()) }
    }

    /// Where clients connect, with the real port, as in `amqp://127.0.0.1:40123`.
    ///
    /// It is the address given to [`Builder::listen`], or else the config's first listener.
    pub fn url(&self) -> &str {
        &self.urls.amqp
    }

    /// Where the console, the API and the metrics are, if [`Builder::http`] asked for them.
    pub fn http_url(&self) -> Option<&str> {
        self.urls.http.as_deref()
    }

    /// Where queues and messages are kept, as an absolute path.
    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// Closes every connection, commits what is left, and releases the ports, the threads and the data
    /// directory. A temporary directory is removed. It blocks until all that is done.
    ///
    /// # Errors
    ///
    /// If storage has failed, now or earlier, or the temporary directory cannot be removed. A node
    /// whose storage fails stops serving at once.
    pub fn stop(mut self) -> Result<(), Error> {
        self.release().map_err(Error)
    }

    fn release(&mut self) -> Result<(), Cause> {
        let stopped = self.running.take().map_or(Ok(()), Running::stop);
        let removed = self.temporary.take().map_or(Ok(()), TempDir::close);
        stopped.and(removed.map_err(Cause::io("remove the temporary directory")))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Err(cause) = self.release() {
            tracing::error!("the node at {} did not stop cleanly: {cause}", self.url());
        }
    }
}

/// The options for a [`Node`], from [`Node::builder`]. Each replaces any earlier value of its own.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `start` is called"]
pub struct Builder {
    data_dir: Option<PathBuf>,
    listen: Option<String>,
    http: Option<String>,
    config: Toml,
}

impl Builder {
    /// Keeps queues and messages here. The directory is created if it is missing, and is never removed.
    pub fn data_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { data_dir: Some(path.into()), ..self }
    }

    /// Takes AMQP connections at `HOST:PORT`, besides the config's listeners. Port 0 picks a free port.
    ///
    /// An address beyond loopback is refused unless the config has users or OAuth.
    pub fn listen(self, address: impl Into<String>) -> Self {
        Self { listen: Some(address.into()), ..self }
    }

    /// Serves the console, the API and the metrics at `HOST:PORT`, under the rules of
    /// [`listen`](Self::listen).
    pub fn http(self, address: impl Into<String>) -> Self {
        Self { http: Some(address.into()), ..self }
    }

    /// Configures the node with the TOML that `amqp10 serve --config` reads, in place of any
    /// [`config_file`](Self::config_file). Paths in it are relative to the working directory.
    pub fn config(self, toml: impl Into<String>) -> Self {
        Self { config: Toml::Text(toml.into()), ..self }
    }

    /// Configures the node from a TOML file, in place of any [`config`](Self::config). Paths in it are
    /// relative to its folder.
    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self { config: Toml::File(path.into()), ..self }
    }

    /// Starts the node, and blocks until it has recovered its data and takes connections.
    ///
    /// # Errors
    ///
    /// If the config or an address is wrong, a port is taken, or the data directory is in use or
    /// cannot be opened. Nothing is left running.
    pub fn start(self) -> Result<Node, Error> {
        self.launch().map_err(Error)
    }

    fn launch(self) -> Result<Node, Cause> {
        let mut config = self.config.load()?;
        let listen = self.listen.as_deref().or(config.listeners.is_empty().then_some(FREE_LOOPBACK_PORT));
        if let Some(address) = listen {
            config.listeners.insert(0, parse_address("AMQP", address)?.into());
        }
        let http = self.http.map(|address| parse_address("HTTP", &address)).transpose()?;
        let (data_dir, temporary) = match self.data_dir {
            Some(path) => (path, None),
            None => {
                let made =
                    TempDir::with_prefix("amqp10-").map_err(Cause::io("create a temporary directory"))?;
                (made.path().to_owned(), Some(made))
            }
        };
        // The program may change its working directory while the node runs.
        let data_dir = std::path::absolute(data_dir).map_err(Cause::io("find the data directory"))?;
        let settings = Settings { data_dir: data_dir.clone(), http, allow_anonymous: false, config };
        let (running, urls) = Running::start(settings)?;
        Ok(Node { urls, data_dir, running: Some(running), temporary })
    }
}

fn parse_address(protocol: &'static str, text: &str) -> Result<HostPort, Cause> {
    text.parse().map_err(|complaint| Cause::Address { protocol, complaint })
}

#[derive(Clone)]
enum Toml {
    Text(String),
    File(PathBuf),
}

impl Toml {
    fn load(&self) -> Result<Config, ConfigError> {
        match self {
            Self::Text(text) => Config::from_text(text),
            Self::File(path) => Config::load(Files { toml: Some(path), ..Files::default() }),
        }
    }
}

/// The text may hold passwords.
impl fmt::Debug for Toml {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(formatter, "<{} bytes>", text.len()),
            Self::File(path) => path.fmt(formatter),
        }
    }
}

#[derive(Debug)]
struct Urls {
    amqp: String,
    http: Option<String>,
}

/// The thread that owns the runtime. Tokio panics if one is blocked on, or dropped, inside another.
#[derive(Debug)]
struct Running {
    /// Dropping it asks the node to stop.
    keep_running: oneshot::Sender<()>,
    thread: JoinHandle<Result<(), Cause>>,
}

impl Running {
    fn start(settings: Settings) -> Result<(Self, Urls), Cause> {
        let (keep_running, stop) = oneshot::channel();
        let (announce, started) = mpsc::channel();
        let thread = thread::Builder::new()
            .name(THREAD_NAME.to_owned())
            .spawn(move || serve(settings, &announce, stop))
            .map_err(Cause::io("start a thread"))?;
        let running = Self { keep_running, thread };
        match started.recv() {
            Ok(urls) => Ok((running, urls)),
            Err(mpsc::RecvError) => running.stop().and(Err(Cause::Panicked)),
        }
    }

    fn stop(self) -> Result<(), Cause> {
        drop(self.keep_running);
        self.thread.join().unwrap_or(Err(Cause::Panicked))
    }
}

fn serve(
    settings: Settings,
    announce: &mpsc::Sender<Urls>,
    stop: oneshot::Receiver<()>,
) -> Result<(), Cause> {
    let runtime = crate::runtime::start(tokio::runtime::Builder::new_multi_thread().thread_name(THREAD_NAME));
    runtime.map_err(Cause::io("start the node's threads"))?.block_on(async {
        let node = server::Node::start(settings).await.map_err(|error| match error {
            // Its own text advises flags, which a program does not have.
            StartError::Exposed(address) => Cause::Exposed(address),
            other => Cause::Start(other),
        })?;
        let amqp = node.urls.first().cloned().unwrap_or_default();
        let _ = announce.send(Urls { amqp, http: node.http_urls.first().cloned() });
        node.run_until(async { drop(stop.await) }).await.map_err(Cause::Start)
    })
}

/// Why a node did not start, or did not stop cleanly. Its text is for people, and may change.
pub struct Error(Cause);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// It has the text too, since this is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Error({self})")
    }
}

impl std::error::Error for Error {}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot listen for {protocol}: {complaint}")]
    Address { protocol: &'static str, complaint: String },
    #[error("{0} is not a loopback address, and the node has no users: add a [[user]] to the config")]
    Exposed(HostPort),
    #[error(transparent)]
    Start(StartError),
    #[error("cannot {action}: {cause}")]
    Io { action: &'static str, cause: io::Error },
    #[error("the node's thread panicked")]
    Panicked,
}

impl Cause {
    fn io(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, cause }
    }
}
