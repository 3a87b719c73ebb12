//! `/metrics`, for Prometheus. Nothing is kept between scrapes: each reads the router's own counts.
//!
//! A new family is one call to a [`Page`](page::Page). A new subject is a [`Section`], added in [`gather`].

mod choice;
mod entities;
mod node;
mod page;
mod peers;

use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use self::choice::Choice;
use self::page::Section;
use super::Readiness;
use super::caller::{Caller, Login, off_thread};
use super::problem::Problem;

/// A disk that is slower than this is one more reason to answer.
const SYNC_PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn routes() -> Router<Readiness> {
    Router::new().route("/metrics", get(scrape))
}

async fn scrape(login: Login) -> Result<impl IntoResponse, Problem> {
    let (callers, text) = off_thread(move || {
        let callers = login.in_each_host();
        let text = page::render(gather(&login, &callers));
        (callers, text)
    })
    .await?;
    if callers.is_empty() {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this login has no rights in any virtual host"));
    }
    let text = text.map_err(|cause| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
    // Prometheus takes any fall for a reset to zero, so it must not see a count that a crash could take back.
    let all_synced = async {
        for caller in &callers {
            caller.synced().await;
        }
    };
    let _ = tokio::time::timeout(SYNC_PATIENCE, all_synced).await;
    Ok(([(header::CONTENT_TYPE, page::CONTENT_TYPE), (header::CACHE_CONTROL, "no-store")], text))
}

fn gather(login: &Login, callers: &[Caller]) -> Vec<Box<dyn Section>> {
    let mut choice = Choice::new(login.shared.limits.metric_entities);
    for caller in callers {
        choice.offer_all(&caller.host_name, caller.survey());
    }
    let mut sections: Vec<Box<dyn Section>> =
        vec![Box::new(choice.finish()), Box::new(peers::Peers::read(callers))];
    if callers.iter().any(|caller| caller.guard.may_monitor()) {
        sections.push(Box::new(node::Node::read(&login.shared)));
    }
    sections
}
