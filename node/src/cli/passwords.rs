//! Keeps the password of a URL out of complaints, which may quote a URL that was put in the wrong place.

use std::env;

/// `text`, without the passwords of any URLs among the arguments and variables of this process.
pub(super) fn hide(text: &str) -> String {
    let variables = env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AMQP10_"));
    let inputs = env::args_os().chain(variables.map(|(_, value)| value));
    inputs.fold(text.to_owned(), |text, input| hide_that_of(&input.to_string_lossy(), text))
}

fn hide_that_of(url: &str, text: String) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let Some((_, password)) = rest.rsplit_once('@').and_then(|(login, _)| login.split_once(':')) else {
        return text;
    };
    let quoted = format!("{password:?}");
    [password, &quoted[1..quoted.len() - 1]]
        .iter()
        .fold(text, |text, spelling| text.replace(&format!(":{spelling}@"), ":***@"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_password_is_hidden() {
        for (input, text, want) in [
            ("amqp://ann:s3:@t@host", "no 'amqp://ann:s3:@t@host'", "no 'amqp://ann:***@host'"),
            ("--listen=ann:a\"b@host", r#""ann:a\"b@host" is bad"#, r#""ann:***@host" is bad"#),
            ("amqp://ann@host:1", "amqp://ann@host:1", "amqp://ann@host:1"),
        ] {
            assert_eq!(hide_that_of(input, text.to_owned()), want);
        }
    }
}
