//! `amqp10 user`: help with the `[[user]]` tables of a configuration file.

use std::error::Error;
use std::io::{self, IsTerminal, Read, Write};

use crate::auth::hash_password;

const MAX_PASSWORD_BYTES: usize = 1024;

/// Prepare users for the configuration file
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Read a password from the terminal or from standard input, and print its `password_hash`
    Hash,
}

pub(super) fn run(Args { command: Command::Hash }: Args) -> Result<(), Box<dyn Error>> {
    let input = if io::stdin().is_terminal() { ask_twice()?.into_bytes() } else { read_input()? };
    writeln!(io::stdout(), "{}", hash_password(password_in(&input)?))?;
    Ok(())
}

fn ask_twice() -> Result<String, Box<dyn Error>> {
    let password = rpassword::prompt_password("Password: ")?;
    if rpassword::prompt_password("Again: ")? != password {
        return Err("the two passwords differ".into());
    }
    Ok(password)
}

fn read_input() -> io::Result<Vec<u8>> {
    // Room for a line ending, and for one byte that shows the input to be too long.
    let mut input = Vec::new();
    io::stdin().take(MAX_PASSWORD_BYTES as u64 + 3).read_to_end(&mut input)?;
    Ok(input)
}

fn password_in(input: &[u8]) -> Result<&str, String> {
    let line = input.strip_suffix(b"\r\n").or(input.strip_suffix(b"\n")).unwrap_or(input);
    let fault = match str::from_utf8(line) {
        _ if line.len() > MAX_PASSWORD_BYTES => &format!("is over {MAX_PASSWORD_BYTES} bytes"),
        Err(_) => "is not UTF-8",
        Ok("") => "is empty",
        Ok(text) if text.contains(['\n', '\r']) => "has more than one line",
        Ok(text) if text.contains('\0') => "holds a NUL, which no login can carry",
        Ok(text) => return Ok(text),
    };
    Err(format!("the password {fault}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_password_is_one_line_without_its_ending() {
        for input in [" a b ", " a b \n", " a b \r\n"] {
            assert_eq!(password_in(input.as_bytes()), Ok(" a b "));
        }
        for (input, fault) in [
            (&b"\n"[..], "empty"),
            (b"a\nb\n", "one line"),
            (b"a\0", "NUL"),
            (b"\xff", "UTF-8"),
            (&[b'a'; 1025], "over 1024"),
        ] {
            assert!(password_in(input).unwrap_err().contains(fault), "{fault}");
        }
    }
}
