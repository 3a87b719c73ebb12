//! The numeric descriptors of the standard's described types.

/// `amqp:open:list`
pub const OPEN: u64 = 0x10;
/// `amqp:begin:list`
pub const BEGIN: u64 = 0x11;
/// `amqp:attach:list`
pub const ATTACH: u64 = 0x12;
/// `amqp:flow:list`
pub const FLOW: u64 = 0x13;
/// `amqp:transfer:list`
pub const TRANSFER: u64 = 0x14;
/// `amqp:disposition:list`
pub const DISPOSITION: u64 = 0x15;
/// `amqp:detach:list`
pub const DETACH: u64 = 0x16;
/// `amqp:end:list`
pub const END: u64 = 0x17;
/// `amqp:close:list`
pub const CLOSE: u64 = 0x18;
/// `amqp:error:list`
pub const ERROR: u64 = 0x1d;
/// `amqp:received:list`
pub const RECEIVED: u64 = 0x23;
/// `amqp:accepted:list`
pub const ACCEPTED: u64 = 0x24;
/// `amqp:rejected:list`
pub const REJECTED: u64 = 0x25;
/// `amqp:released:list`
pub const RELEASED: u64 = 0x26;
/// `amqp:modified:list`
pub const MODIFIED: u64 = 0x27;
/// `amqp:source:list`
pub const SOURCE: u64 = 0x28;
/// `amqp:target:list`
pub const TARGET: u64 = 0x29;
/// `amqp:delete-on-close:list`
pub const DELETE_ON_CLOSE: u64 = 0x2b;
/// `amqp:delete-on-no-links:list`
pub const DELETE_ON_NO_LINKS: u64 = 0x2c;
/// `amqp:delete-on-no-messages:list`
pub const DELETE_ON_NO_MESSAGES: u64 = 0x2d;
/// `amqp:delete-on-no-links-or-messages:list`
pub const DELETE_ON_NO_LINKS_OR_MESSAGES: u64 = 0x2e;
/// `amqp:coordinator:list`
pub const COORDINATOR: u64 = 0x30;
/// `amqp:declare:list`
pub const DECLARE: u64 = 0x31;
/// `amqp:discharge:list`
pub const DISCHARGE: u64 = 0x32;
/// `amqp:declared:list`
pub const DECLARED: u64 = 0x33;
/// `amqp:transactional-state:list`
pub const TRANSACTIONAL_STATE: u64 = 0x34;
/// `amqp:sasl-mechanisms:list`
pub const SASL_MECHANISMS: u64 = 0x40;
/// `amqp:sasl-init:list`
pub const SASL_INIT: u64 = 0x41;
/// `amqp:sasl-challenge:list`
pub const SASL_CHALLENGE: u64 = 0x42;
/// `amqp:sasl-response:list`
pub const SASL_RESPONSE: u64 = 0x43;
/// `amqp:sasl-outcome:list`
pub const SASL_OUTCOME: u64 = 0x44;
/// `amqp:header:list`
pub const HEADER: u64 = 0x70;
/// `amqp:delivery-annotations:map`
pub const DELIVERY_ANNOTATIONS: u64 = 0x71;
/// `amqp:message-annotations:map`
pub const MESSAGE_ANNOTATIONS: u64 = 0x72;
/// `amqp:properties:list`
pub const PROPERTIES: u64 = 0x73;
/// `amqp:application-properties:map`
pub const APPLICATION_PROPERTIES: u64 = 0x74;
/// `amqp:data:binary`
pub const DATA: u64 = 0x75;
/// `amqp:amqp-sequence:list`
pub const AMQP_SEQUENCE: u64 = 0x76;
/// `amqp:amqp-value:*`
pub const AMQP_VALUE: u64 = 0x77;
/// `amqp:footer:map`
pub const FOOTER: u64 = 0x78;

/// The numeric form of one of the standard's symbolic descriptors.
pub fn from_symbol(symbol: &str) -> Option<u64> {
    Some(match symbol {
        "amqp:open:list" => OPEN,
        "amqp:begin:list" => BEGIN,
        "amqp:attach:list" => ATTACH,
        "amqp:flow:list" => FLOW,
        "amqp:transfer:list" => TRANSFER,
        "amqp:disposition:list" => DISPOSITION,
        "amqp:detach:list" => DETACH,
        "amqp:end:list" => END,
        "amqp:close:list" => CLOSE,
        "amqp:error:list" => ERROR,
        "amqp:received:list" => RECEIVED,
        "amqp:accepted:list" => ACCEPTED,
        "amqp:rejected:list" => REJECTED,
        "amqp:released:list" => RELEASED,
        "amqp:modified:list" => MODIFIED,
        "amqp:source:list" => SOURCE,
        "amqp:target:list" => TARGET,
        "amqp:delete-on-close:list" => DELETE_ON_CLOSE,
        "amqp:delete-on-no-links:list" => DELETE_ON_NO_LINKS,
        "amqp:delete-on-no-messages:list" => DELETE_ON_NO_MESSAGES,
        "amqp:delete-on-no-links-or-messages:list" => DELETE_ON_NO_LINKS_OR_MESSAGES,
        "amqp:coordinator:list" => COORDINATOR,
        "amqp:declare:list" => DECLARE,
        "amqp:discharge:list" => DISCHARGE,
        "amqp:declared:list" => DECLARED,
        "amqp:transactional-state:list" => TRANSACTIONAL_STATE,
        "amqp:sasl-mechanisms:list" => SASL_MECHANISMS,
        "amqp:sasl-init:list" => SASL_INIT,
        "amqp:sasl-challenge:list" => SASL_CHALLENGE,
        "amqp:sasl-response:list" => SASL_RESPONSE,
        "amqp:sasl-outcome:list" => SASL_OUTCOME,
        "amqp:header:list" => HEADER,
        "amqp:delivery-annotations:map" => DELIVERY_ANNOTATIONS,
        "amqp:message-annotations:map" => MESSAGE_ANNOTATIONS,
        "amqp:properties:list" => PROPERTIES,
        "amqp:application-properties:map" => APPLICATION_PROPERTIES,
        "amqp:data:binary" => DATA,
        "amqp:amqp-sequence:list" => AMQP_SEQUENCE,
        "amqp:amqp-value:*" => AMQP_VALUE,
        "amqp:footer:map" => FOOTER,
        _ => return None,
    })
}
