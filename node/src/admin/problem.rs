//! A request that is not carried out, as a status and a cause in JSON.

use std::fmt::Display;

use amqp10_router::Refusal;
use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::model::ErrorBody;

#[derive(Debug)]
pub(super) struct Problem {
    pub(super) status: StatusCode,
    pub(super) cause: String,
    /// How to log in.
    pub(super) challenge: Option<&'static str>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, cause: cause.to_string(), challenge: None }
    }

    pub(super) fn bad_request(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub(super) fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }

    pub(super) fn not_found(cause: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound(_) | Refusal::Deleted(_) | Refusal::NoMessage { .. } => StatusCode::NOT_FOUND,
            Refusal::Denied(_) => StatusCode::FORBIDDEN,
            Refusal::BadName { .. } | Refusal::NotAllowed(_) | Refusal::Malformed(_) => {
                StatusCode::BAD_REQUEST
            }
            Refusal::Exists(_)
            | Refusal::Disabled(_)
            | Refusal::LockLost
            | Refusal::GroupHeld(_)
            | Refusal::GroupLost
            | Refusal::InUse(_)
            | Refusal::NotEmpty { .. }
            | Refusal::Full { .. }
            | Refusal::OverLimit(_) => StatusCode::CONFLICT,
        };
        Self::new(status, refusal)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge = self.challenge.map(|scheme| [(header::WWW_AUTHENTICATE, scheme)]);
        (self.status, challenge, Json(ErrorBody { error: self.cause })).into_response()
    }
}
