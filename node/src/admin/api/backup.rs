//! A backup of the running node.

/// Download a backup
#[utoipa::path(get, path = "/api/v1/backup", tag = "node", responses((status = 200)))]
pub(super) async fn download() {}
