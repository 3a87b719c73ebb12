//! The sections that are not imported. An entry is named, but never quoted, since it may hold a secret.

use super::reader::File;
use crate::config::Mistake;
use crate::config::json::{Object, text};

/// The section, what an entry is, and the keys that tell it from the others.
const SECTIONS: [(&str, &str, &[&str]); 2] = [
    ("parameters", "parameter", &["name", "component", "vhost"]),
    ("global_parameters", "global parameter", &["name"]),
];

pub(super) fn warn(top: &mut Object<'_>, file: &File) -> Result<(), Mistake> {
    for (section, noun, keys) in SECTIONS {
        for mut entry in top.objects(section)? {
            let mut subject = noun.to_owned();
            for key in keys {
                match entry.get(key, text)? {
                    Some(name) if *key == "name" => subject.push_str(&format!(" {name:?}")),
                    Some(name) => subject.push_str(&format!(", {key} {name:?}")),
                    None => {}
                }
            }
            entry.subject = subject;
            file.origin(&entry, keys[0]).warn(format_args!("skipped, since `{section}` is not imported"));
        }
    }
    Ok(())
}
