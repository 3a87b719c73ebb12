//! Messages as JSON, for the API and the commands.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub(crate) struct Message {}
