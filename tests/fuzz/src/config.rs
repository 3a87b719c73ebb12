//! The config readers.

use std::path::{Component, Path};

use amqp10_node::fuzzing::{read_azure_config, read_rabbitmq_definitions, read_toml};
use toml::de::{DeTable, DeValue};

use crate::{own_path, own_text};

/// Takes UTF-8 only. The JSON readers share the code for other encodings.
pub(crate) fn toml(bytes: &[u8]) -> bool {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains(['\0', '\u{feff}'])) else {
        return false;
    };
    let is_confined = DeTable::parse(text).map_or(true, |document| is_confined(document.get_ref()));
    is_confined && is_valid(read_toml(bytes, &own_path("seeds/files")))
}

/// Whether it names no variable, and no string of it, taken as a path, leaves its folder.
fn is_confined(table: &DeTable<'_>) -> bool {
    fn stays(value: &DeValue<'_>) -> bool {
        match value {
            DeValue::String(text) => {
                Path::new(&**text).components().all(|part| matches!(part, Component::Normal(_)))
            }
            DeValue::Array(items) => items.iter().all(|item| stays(item.get_ref())),
            DeValue::Table(table) => is_confined(table),
            _ => true,
        }
    }
    table.iter().all(|(key, value)| key.get_ref() != "env" && stays(value.get_ref()))
}

pub(crate) fn azure(bytes: &[u8]) -> bool {
    is_valid(read_azure_config(bytes))
}

pub(crate) fn rabbitmq(bytes: &[u8]) -> bool {
    is_valid(read_rabbitmq_definitions(bytes))
}

/// A refusal names a line and a cause.
fn is_valid(verdict: Result<(), String>) -> bool {
    let Err(refusal) = verdict else { return true };
    let parts: Vec<_> = refusal.splitn(3, ':').collect();
    assert!(
        matches!(parts[..], [_, line, cause] if line.parse::<u32>().is_ok() && cause.len() > 1),
        "{refusal}"
    );
    false
}

/// Short inputs run faster, so each paragraph of the file is a seed.
pub(crate) fn toml_seeds() -> Vec<Vec<u8>> {
    own_text("seeds/toml_config.toml").split("\n\n").map(Vec::from).collect()
}

/// Each paragraph of the file, and the first in UTF-16 too.
pub(crate) fn json_seeds(file: &str) -> Vec<Vec<u8>> {
    let text = own_text(&format!("seeds/{file}"));
    let wide = text.split("\n\n").take(1).map(|it| it.encode_utf16().flat_map(u16::to_le_bytes).collect());
    text.split("\n\n").map(Vec::from).chain(wide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_cannot_name_a_file_outside_its_folder() {
        let user = |file: &str| format!("[[user]]\nname = 'a'\npassword = {{ file = '{file}' }}");
        assert!(toml(user("secret.txt").as_bytes()));
        for same_file in ["../files/secret.txt", own_path("seeds/files/secret.txt").to_str().unwrap()] {
            assert!(!toml(user(same_file).as_bytes()), "{same_file}");
        }
    }
}
