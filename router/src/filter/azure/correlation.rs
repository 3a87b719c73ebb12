//! Correlation filters.

use serde::{Deserialize, Serialize};

use super::names::{Name, System};
use super::types::{check_size, constants};
use crate::filter::expression::{Expression, Field};
use crate::filter::scalar::{Comparison, Scalar};
use crate::filter::{FilterError, Literal};

/// Matches when every field that is set is equal. A value of another type is unequal, and no error.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Correlation {
    /// `sys.CorrelationId`.
    pub correlation_id: Option<String>,
    /// `sys.MessageId`.
    pub message_id: Option<String>,
    /// `sys.To`.
    pub to: Option<String>,
    /// `sys.ReplyTo`.
    pub reply_to: Option<String>,
    /// `sys.Label`.
    pub subject: Option<String>,
    /// `sys.SessionId`.
    pub group_id: Option<String>,
    /// `sys.ReplyToSessionId`.
    pub reply_to_group_id: Option<String>,
    /// `sys.ContentType`.
    pub content_type: Option<String>,
    /// Application properties. Their names ignore case.
    pub properties: Vec<(String, Literal)>,
}

impl Correlation {
    pub(in crate::filter) fn compile(&self) -> Result<Expression, FilterError> {
        let fields = [
            (System::CorrelationId, &self.correlation_id),
            (System::MessageId, &self.message_id),
            (System::To, &self.to),
            (System::ReplyTo, &self.reply_to),
            (System::Label, &self.subject),
            (System::SessionId, &self.group_id),
            (System::ReplyToSessionId, &self.reply_to_group_id),
            (System::ContentType, &self.content_type),
        ];
        check_size(fields.iter().filter_map(|(_, text)| text.as_ref()).map(String::len).sum())?;
        let fields = fields
            .into_iter()
            .filter_map(|(system, text)| Some((Name::System(system), Scalar::Text(text.clone()?.into()))));
        let properties =
            constants(&self.properties)?.into_iter().map(|(name, value)| (Name::User(name.into()), value));
        let equal = |(name, value): (Name, Scalar<'static>)| {
            let field = Expression::Field(Field::Azure(name));
            Expression::Compare(Box::new(field), Comparison::Equal, Box::new(value.into()))
        };
        Ok(Expression::And(fields.chain(properties).map(equal).collect()))
    }
}
