//! Why the router refuses a request, and why its store fails.

use std::path::PathBuf;

/// A request that the router will not carry out. Nothing has changed.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// No entity has that name.
    #[error("'{0}' does not exist")]
    NotFound(String),
    /// The entity existed, and has been deleted since.
    #[error("'{0}' has been deleted")]
    Deleted(String),
    /// Whoever asks has no right to it.
    #[error("{0}")]
    Denied(String),
    /// Something of that name exists already.
    #[error("'{0}' exists already")]
    Exists(String),
    /// The entity's settings turn this use of it off.
    #[error("'{0}' is disabled")]
    Disabled(String),
    /// No message of that number is in the state that the request needs.
    #[error("there is no {standing} message with the sequence number {sequence}")]
    NoMessage {
        /// The state.
        standing: &'static str,
        /// The number.
        sequence: u64,
    },
    /// A lock has run out, or its message has been settled.
    #[error("the lock on the message has expired, or the message has been settled")]
    LockLost,
    /// Another consumer holds the group.
    #[error("the group (session) '{0}' is locked by another consumer")]
    GroupHeld(String),
    /// The consumer does not hold the group, or no longer does.
    #[error("the lock on the group (session) has expired, or was never taken")]
    GroupLost,
    /// The name cannot be given to an entity.
    #[error("'{name}' is not a valid name: {why}")]
    BadName {
        /// The name, shortened if it is long.
        name: String,
        /// The rule that it breaks.
        why: &'static str,
    },
    /// The entity does not do what was asked of it.
    #[error("{0}")]
    NotAllowed(String),
    /// The entity has consumers, which rule out what was asked.
    #[error("'{0}' is in use by another consumer")]
    InUse(String),
    /// The entity has messages, which rule out what was asked.
    #[error("'{name}' is not empty: {count} messages would go with it")]
    NotEmpty {
        /// Its name.
        name: String,
        /// Its messages and dead letters, and those of its children.
        count: u64,
    },
    /// A length limit leaves no room for the message.
    #[error("queue '{queue}' is full: {limit}")]
    Full {
        /// The queue's name.
        queue: String,
        /// The limit, with its value.
        limit: String,
    },
    /// The request is over one of the router's own bounds.
    #[error("{0}")]
    OverLimit(String),
    /// The message is not validly encoded.
    #[error("the message is malformed: {0}")]
    Malformed(String),
}

/// The data directory cannot be used, or can no longer be.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// The directory cannot be created, read or written.
    #[error("cannot use the data directory {}: {cause}", path.display())]
    Directory {
        /// The data directory.
        path: PathBuf,
        /// What the operating system said.
        cause: String,
    },
    /// Another process has the directory open.
    #[error("the data directory {} is in use by another node", .0.display())]
    InUse(PathBuf),
    /// The directory was written in a format that this version does not know.
    #[error("{} says '{}', and this version reads the format '{known}'", path.join("format").display(), found.escape_debug())]
    Format {
        /// The data directory.
        path: PathBuf,
        /// The format that it records.
        found: String,
        /// The format that this version reads.
        known: &'static str,
    },
    /// A restore into the directory failed, or was interrupted.
    #[error("a restore into the data directory {} did not finish: restore again, or remove the directory", .0.display())]
    PartlyRestored(PathBuf),
    /// A node without a cluster was given the directory of a member.
    #[error("the data directory {} belongs to a member of a cluster: start it with its [cluster] section, or run `amqp10 store detach` to take it out for good", .0.display())]
    Member(PathBuf),
    /// The cluster did not confirm a batch, or sent one that cannot be read.
    #[error("replication failed: {0}")]
    Replication(String),
    /// The store is being closed.
    #[error("the node is stopping")]
    Stopping,
    /// A restore would overwrite what is there.
    #[error("{} is not empty: restore into a new or empty directory", .0.display())]
    NotEmpty(PathBuf),
    /// What is being restored is no checkpoint.
    #[error("this is not a backup of a node: {0}")]
    NoCheckpoint(String),
    /// A read, write or sync failed, or RocksDB found damage.
    #[error("storage failed: {0}")]
    Database(String),
    /// A write found the disk full.
    #[error("storage failed: {0}")]
    NoRoom(String),
    /// A record passed its checksum, but makes no sense.
    #[error("the data directory holds a damaged {0} record")]
    Damaged(&'static str),
}
