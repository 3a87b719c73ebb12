//! Errors and their conditions.

use fe2o3_amqp_types::definitions::{self as theirs, ErrorCondition};
use fe2o3_amqp_types::primitives::Symbol;

use super::convert::{Convert, conversions, same_fields};
use crate::{AmqpError, Fields};

impl AmqpError {
    /// An error with no info, whose condition is one of fe2o3's enums and so cannot be misspelt.
    pub fn standard(condition: impl Into<ErrorCondition>, description: impl Into<String>) -> Self {
        Self::new(symbol_of(condition.into()), description)
    }

    /// The condition as an enum. One that the standard does not define is `Custom`.
    pub fn fe2o3_condition(&self) -> ErrorCondition {
        condition_of(&self.condition)
    }
}

same_fields!(AmqpError <=> theirs::Error: condition, description, info);

conversions! {
    String => ErrorCondition, |symbol| condition_of(&symbol);
    ErrorCondition => String, |condition| symbol_of(condition);
    Fields => Option<Box<theirs::Fields>>, |info| {
        Convert::<Option<theirs::Fields>>::convert(info)?.map(Box::new)
    };
    Option<Box<theirs::Fields>> => Fields, |info| info.map(|info| *info).convert()?;
}

fn symbol_of(condition: ErrorCondition) -> String {
    let symbol = match condition {
        ErrorCondition::AmqpError(condition) => Symbol::from(&condition),
        ErrorCondition::ConnectionError(condition) => Symbol::from(&condition),
        ErrorCondition::SessionError(condition) => Symbol::from(&condition),
        ErrorCondition::LinkError(condition) => Symbol::from(&condition),
        ErrorCondition::TransactionError(condition) => Symbol::from(&condition),
        ErrorCondition::Custom(symbol) => symbol,
    };
    symbol.0
}

fn condition_of(symbol: &str) -> ErrorCondition {
    symbol
        .try_into()
        .map(ErrorCondition::AmqpError)
        .or_else(|_| symbol.try_into().map(ErrorCondition::ConnectionError))
        .or_else(|_| symbol.try_into().map(ErrorCondition::SessionError))
        .or_else(|_| symbol.try_into().map(ErrorCondition::LinkError))
        .or_else(|_| symbol.try_into().map(ErrorCondition::TransactionError))
        .unwrap_or_else(|_| ErrorCondition::Custom(symbol.into()))
}
