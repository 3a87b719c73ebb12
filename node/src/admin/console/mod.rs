//! The web console, whose files are inside the binary. They are served as they are written, and hold no
//! secret: all that the console shows, it gets from the API with its user's login.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::{MethodRouter, get};

use super::Readiness;

/// Gives the path and the text of each file.
macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!($path))),*] };
}

/// Each adds itself to the console, and to the menu in this order.
const PAGES: &[(&str, &str)] = files![
    "pages/overview.js",
    "pages/entities.js",
    "pages/entity.js",
    "pages/messages.js",
    "pages/message.js",
    "pages/topology.js",
    "pages/connections.js",
    "pages/connection.js",
    "pages/peers.js",
    "pages/cluster.js",
];

const OTHER_FILES: &[(&str, &str)] = files![
    "api.js",
    "decode.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "json.js",
    "main.js",
    "patch.js",
    "refresh.js",
    "router.js",
    "samples.js",
    "components/attention.js",
    "components/bindings.js",
    "components/body.js",
    "components/chart.js",
    "components/controls.js",
    "components/diagram.js",
    "components/dialog.js",
    "components/entity.js",
    "components/icons.js",
    "components/layout.js",
    "components/links.js",
    "components/login.js",
    "components/publish.js",
    "components/rewind.js",
    "components/sidebar.js",
    "components/sweep.js",
    "components/table.js",
    "styles/base.css",
    "styles/content.css",
    "styles/controls.css",
    "styles/figures.css",
    "styles/shell.css",
    "styles/tables.css",
];

/// Names and bodies come from any client. Should one ever be taken for markup, it can run and fetch nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) fn routes() -> Router<Readiness> {
    let script =
        |(path, _): &(&str, &str)| format!(r#"<script type="module" src="console/{path}"></script>"#);
    let scripts = PAGES.iter().map(script).collect::<Vec<_>>().join("\n");
    let index = include_str!("index.html").replace("<!-- pages -->", &scripts);
    let routes = Router::new().route("/", file("index.html", index.into()));
    PAGES.iter().chain(OTHER_FILES).fold(routes, |routes, &(path, text)| {
        routes.route(&format!("/console/{path}"), file(path, text.into()))
    })
}

fn file(path: &str, content: Bytes) -> MethodRouter<Readiness> {
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // After an upgrade, old modules must not be mixed with new ones.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    get((headers, content))
}
