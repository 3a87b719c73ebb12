//! The fuzz targets, as plain functions that panic at a fault. See docs/testing.md.

mod codec;
mod config;
mod connection;
mod filters;

use std::fs;
use std::path::{Path, PathBuf};

/// With no sanitizer, libFuzzer cannot watch allocations. Beyond this much, one fails and the run ends.
#[cfg(fuzzing)]
#[global_allocator]
static ALLOCATOR: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, 256 << 20);

/// The whole of a binary: it runs the target that has its name.
#[macro_export]
macro_rules! main {
    () => {
        static TARGET: std::sync::LazyLock<&$crate::Target> =
            std::sync::LazyLock::new(|| $crate::Target::named(env!("CARGO_BIN_NAME")));

        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(init: TARGET.write_seeds(), |input: &[u8]| {
            (TARGET.run)(input);
        });

        #[cfg(not(fuzzing))]
        fn main() {
            TARGET.replay(std::env::args_os().skip(1).map(Into::into));
        }
    };
}

/// What one binary of `cargo fuzz` runs.
pub struct Target {
    /// That of its binary, and of its folder in `findings/`.
    name: &'static str,
    /// Says whether the input was valid.
    pub run: fn(&[u8]) -> bool,
    /// Valid inputs, to start from.
    seeds: fn() -> Vec<Vec<u8>>,
}

const TARGETS: [Target; 9] = [
    Target { name: "codec", run: codec::run, seeds: codec::seeds },
    Target { name: "connection", run: connection::run, seeds: connection::seeds },
    Target { name: "jms_selector", run: filters::jms_selector, seeds: filters::jms_seeds },
    Target { name: "azure_sql", run: filters::azure_sql, seeds: || filters::seeds("azure_sql.txt") },
    Target { name: "rabbitmq_sql", run: filters::rabbitmq_sql, seeds: || filters::seeds("rabbitmq_sql.txt") },
    Target { name: "map_filters", run: filters::maps, seeds: filters::map_seeds },
    Target { name: "toml_config", run: config::toml, seeds: config::toml_seeds },
    Target { name: "azure_config", run: config::azure, seeds: || config::json_seeds("azure_config.json") },
    Target {
        name: "rabbitmq_definitions",
        run: config::rabbitmq,
        seeds: || config::json_seeds("rabbitmq_definitions.json"),
    },
];

impl Target {
    /// Panics if there is none.
    pub fn named(name: &str) -> &'static Self {
        TARGETS.iter().find(|target| target.name == name).expect("each binary has a target of its name")
    }

    /// Runs it on each file.
    pub fn replay(&self, files: impl Iterator<Item = PathBuf>) {
        for file in files {
            println!("{}", file.display());
            (self.run)(&fs::read(file).expect("read an input"));
        }
    }

    /// Adds the seeds to the corpus that `FUZZ_CORPUS` names, if it is set.
    pub fn write_seeds(&self) {
        let Some(corpus) = std::env::var_os("FUZZ_CORPUS").map(PathBuf::from) else { return };
        for (index, seed) in (self.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).expect("write a seed");
        }
    }
}

/// `path` is relative to this crate.
fn own_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn own_text(path: &str) -> String {
    fs::read_to_string(own_path(path)).unwrap_or_else(|cause| panic!("cannot read {path}: {cause}"))
}

/// The lines of a file, less comments and blank ones.
fn rows(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_is_valid() {
        for target in &TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{}", target.name);
            for seed in seeds {
                assert!((target.run)(&seed), "{}: {}", target.name, seed.escape_ascii());
            }
        }
    }

    #[test]
    fn no_finding_comes_back() {
        for folder in fs::read_dir(own_path("findings")).unwrap().map(Result::unwrap) {
            let target = Target::named(folder.file_name().to_str().unwrap());
            target.replay(fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()));
        }
    }
}
