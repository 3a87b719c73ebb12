//! `tls`, in a `[[listener]]` or in `[http]`.

use std::path::{Path, PathBuf};

use super::{Mistake, Table, value};

/// PEM files, which are read when the node starts or reloads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TlsFiles {
    /// The node's certificate, and then those that lead from it towards a root.
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
    /// The authorities that may vouch for a client.
    pub(crate) client_ca: Option<PathBuf>,
}

impl TlsFiles {
    /// Relative paths start at `folder`.
    pub(super) fn read(outer: &mut Table<'_>, folder: &Path) -> Result<Option<Self>, Mistake> {
        let table = outer.table("tls").map_err(|mistake| Mistake {
            complaint: r#"`tls`: expected { certificate = "FILE", key = "FILE" }"#.to_owned(),
            ..mistake
        })?;
        let Some(mut table) = table else { return Ok(None) };
        let mut path = |key| table.get(key, |it| value::string(it).map(|path| folder.join(path)));
        let (certificate, key, client_ca) = (path("certificate")?, path("key")?, path("client_ca")?);
        table.refuse_other_keys()?;
        Ok(Some(Self {
            certificate: certificate.ok_or_else(|| table.lacks("certificate"))?,
            key: key.ok_or_else(|| table.lacks("key"))?,
            client_ca,
        }))
    }
}
