//! Masks the secrets that a client may put where a name belongs, as in an address that is a whole URL.

use std::borrow::Cow;
use std::sync::LazyLock;

use fancy_regex::Regex;

/// A URL's password, a SAS token's signature, a connection string's key, and a JWT. The groups are kept.
const SECRETS: &str = concat!(
    r#"(://[^ "/:@\[]*:)[^ "/]+(@)"#,
    r#"|([?& ]sig=|SharedAccessKey=)[^ "'&;\\]+"#,
    r"|eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_.-]*",
);

static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(SECRETS).expect("the pattern is fixed"));

pub(super) fn mask(text: &str) -> Cow<'_, str> {
    // Most text has none of these, and so a short command never compiles the pattern.
    if !["@", "sig=", "SharedAccessKey=", "eyJ"].iter().any(|sign| text.contains(sign)) {
        return text.into();
    }
    PATTERN.try_replacen(text, 0, "${1}${3}***${2}").unwrap_or(Cow::Borrowed("***"))
}
