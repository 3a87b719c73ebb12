//! The standard's error conditions (§2.8.15 to §2.8.18, §4.5.8).

/// A fault of the sender of the error, not of its peer.
pub const INTERNAL_ERROR: &str = "amqp:internal-error";
/// The peer named an entity that does not exist.
pub const NOT_FOUND: &str = "amqp:not-found";
/// The peer lacks permission.
pub const UNAUTHORIZED_ACCESS: &str = "amqp:unauthorized-access";
/// The peer's bytes could not be decoded.
pub const DECODE_ERROR: &str = "amqp:decode-error";
/// The peer went over its allowance.
pub const RESOURCE_LIMIT_EXCEEDED: &str = "amqp:resource-limit-exceeded";
/// The peer used a frame in a way that the standard forbids.
pub const NOT_ALLOWED: &str = "amqp:not-allowed";
/// A field holds a value that cannot be acted on.
pub const INVALID_FIELD: &str = "amqp:invalid-field";
/// The peer asked for something unsupported.
pub const NOT_IMPLEMENTED: &str = "amqp:not-implemented";
/// Another client holds the entity.
pub const RESOURCE_LOCKED: &str = "amqp:resource-locked";
/// The request depends on something that is not so.
pub const PRECONDITION_FAILED: &str = "amqp:precondition-failed";
/// The entity in use has been deleted.
pub const RESOURCE_DELETED: &str = "amqp:resource-deleted";
/// The frame is not allowed in the present state.
pub const ILLEGAL_STATE: &str = "amqp:illegal-state";
/// A performative does not fit in the agreed frame size.
pub const FRAME_SIZE_TOO_SMALL: &str = "amqp:frame-size-too-small";
/// The connection was closed on purpose; the client may try again later.
pub const CONNECTION_FORCED: &str = "amqp:connection:forced";
/// The bytes do not form a valid frame.
pub const FRAMING_ERROR: &str = "amqp:connection:framing-error";
/// The container is elsewhere; the error's info says where.
pub const CONNECTION_REDIRECT: &str = "amqp:connection:redirect";
/// The peer sent more transfers than the session's window allows.
pub const WINDOW_VIOLATION: &str = "amqp:session:window-violation";
/// The peer used a link that was detached with an error.
pub const ERRANT_LINK: &str = "amqp:session:errant-link";
/// An attach named a handle that is attached already.
pub const HANDLE_IN_USE: &str = "amqp:session:handle-in-use";
/// A frame named a handle that is not attached.
pub const UNATTACHED_HANDLE: &str = "amqp:session:unattached-handle";
/// The link was detached on purpose.
pub const DETACH_FORCED: &str = "amqp:link:detach-forced";
/// The peer sent more messages than it had credit for.
pub const TRANSFER_LIMIT_EXCEEDED: &str = "amqp:link:transfer-limit-exceeded";
/// The message is larger than the link allows.
pub const MESSAGE_SIZE_EXCEEDED: &str = "amqp:link:message-size-exceeded";
/// The node is elsewhere; the error's info says where.
pub const LINK_REDIRECT: &str = "amqp:link:redirect";
/// The link has been attached elsewhere.
pub const STOLEN: &str = "amqp:link:stolen";
/// No such transaction exists.
pub const TRANSACTION_UNKNOWN_ID: &str = "amqp:transaction:unknown-id";
/// The transaction was rolled back.
pub const TRANSACTION_ROLLBACK: &str = "amqp:transaction:rollback";
/// The transaction took too long.
pub const TRANSACTION_TIMEOUT: &str = "amqp:transaction:timeout";
