//! `/metrics`, for Prometheus. Nothing is kept between scrapes: each reads the router's own counts.
//!
//! A new family is one call to a [`Page`](page::Page). A new subject is a [`Section`], added in [`gather`].

mod choice;
mod cluster;
mod entities;
mod node;
mod page;
mod peers;
mod process;

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use self::choice::Choice;
use self::page::Section;
use self::process::Process;
use super::Readiness;
use super::caller::{Caller, Login, Visitor, off_thread};
use super::model::ClusterStatus;
use super::problem::Problem;

/// A disk that is slower than this is one more reason to answer.
const SYNC_PATIENCE: Duration = Duration::from_secs(1);

type Sections = Vec<Box<dyn Section>>;

pub(super) fn routes() -> Router<Readiness> {
    Router::new().route("/metrics", get(scrape))
}

async fn scrape(State(readiness): State<Readiness>, visitor: Visitor) -> Result<impl IntoResponse, Problem> {
    let process = Process { started: readiness.started() };
    let mut sections = Sections::new();
    let may_monitor = visitor.may_monitor();
    if let Some(cluster) = visitor.base.cluster.as_ref().filter(|_| may_monitor) {
        sections.push(Box::new(ClusterStatus::from(cluster.status())));
    }
    let text = match visitor.into_login() {
        Some(login) => with_router(login, process, sections).await?,
        // A login that sees nothing here is not refused, or the member would seem to be down.
        None => {
            if may_monitor {
                sections.push(Box::new(process));
            }
            page::render(sections).map_err(Problem::internal)?
        }
    };
    Ok(([(header::CONTENT_TYPE, page::CONTENT_TYPE), (header::CACHE_CONTROL, "no-store")], text))
}

async fn with_router(login: Login, process: Process, mut sections: Sections) -> Result<String, Problem> {
    let (callers, text) = off_thread(move || {
        let callers = login.in_each_host();
        sections.extend(gather(&login, &callers, process));
        (callers, page::render(sections))
    })
    .await?;
    if callers.is_empty() {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this login has no rights in any virtual host"));
    }
    let text = text.map_err(Problem::internal)?;
    // Prometheus takes any fall for a reset to zero, so it must not see a count that a crash could take back.
    let all_synced = async {
        for caller in &callers {
            caller.synced().await;
        }
    };
    let _ = tokio::time::timeout(SYNC_PATIENCE, all_synced).await;
    Ok(text)
}

fn gather(login: &Login, callers: &[Caller], process: Process) -> Sections {
    let mut choice = Choice::new(login.shared.limits.metric_entities);
    for caller in callers {
        choice.offer_all(&caller.host_name, caller.survey());
    }
    let mut sections: Sections = vec![Box::new(choice.finish()), Box::new(peers::Peers::read(callers))];
    if callers.iter().any(|caller| caller.guard.may_monitor()) {
        sections.push(Box::new(node::Node::read(&login.shared)));
        sections.push(Box::new(process));
    }
    sections
}
