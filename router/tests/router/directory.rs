//! Data directories that must not be opened.

use std::fs;

use amqp10_router::StoreError;
use tempfile::TempDir;

use crate::harness::{Rig, open};

#[test]
fn directory_in_use_is_refused() {
    let rig = Rig::new();
    assert!(matches!(open(rig.directory()), Err(StoreError::InUse(path)) if path == rig.directory()));
}

#[test]
fn unknown_format_is_refused_and_left_alone() {
    let directory = TempDir::new().unwrap();
    let format = directory.path().join("format");
    fs::write(&format, "amqp10 99\n").unwrap();
    assert!(matches!(open(directory.path()), Err(StoreError::Format { found, .. }) if found == "amqp10 99"));
    assert_eq!(fs::read_to_string(format).unwrap(), "amqp10 99\n");
    assert!(!directory.path().join("db").exists());
}

#[test]
fn missing_database_is_damage_and_not_a_fresh_start() {
    let directory = TempDir::new().unwrap();
    drop(open(directory.path()).unwrap());
    fs::remove_dir_all(directory.path().join("db")).unwrap();
    assert!(matches!(open(directory.path()), Err(StoreError::Database(_))));
}
