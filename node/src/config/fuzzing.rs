//! Lets `tests/fuzz` give each reader a file's contents. No password is hashed.

use std::path::Path;

use super::user::Drafts;
use super::{Config, ConfigError, Definitions, Source, azure, entity, rabbitmq, text};

const NAME: &str = "input";

/// Reads a `--config` file, and those that it names, as if it were in `folder`.
pub fn read_toml(bytes: &[u8], folder: &Path) -> Result<(), String> {
    read(bytes, |file| {
        let (config, _) = file.locate(Config::parse(&file.text, folder))?;
        file.locate(entity::check_forwards(&config.entities, &[]))?;
        file.locate(entity::check_feeds(&config.entities, &[]))
    })
}

/// Reads an `--azure-config` file.
pub fn read_azure_config(bytes: &[u8]) -> Result<(), String> {
    read(bytes, |file| file.locate(entity::check_forwards(&file.read_json(azure::read)?, &[])))
}

/// Reads a `--rabbitmq-definitions` file.
pub fn read_rabbitmq_definitions(bytes: &[u8]) -> Result<(), String> {
    read(bytes, |file| {
        let mut definitions = Definitions::default();
        file.read_json(|document| rabbitmq::read(document, file.path, &file.text, &mut definitions))?;
        definitions.move_users_to(&mut Drafts::new())
    })
}

fn read(bytes: &[u8], reader: impl FnOnce(&Source<'_>) -> Result<(), ConfigError>) -> Result<(), String> {
    let path = Path::new(NAME);
    text::of_bytes(path, bytes).and_then(|text| reader(&Source { path, text })).map_err(|it| it.to_string())
}
