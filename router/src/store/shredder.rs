//! Freeing deleted files a little at a time.
//!
//! On a file system that trims as it frees, removing a table file holds up every sync for tens of milliseconds,
//! and a compaction removes many at once. A file that is open is freed only as it is cut short.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Instant;

const STEP_BYTES: u64 = 2 << 20;
/// Any more are freed at once, as RocksDB does.
const MOST_FILES: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Shredder(Vec<File>);

impl Shredder {
    /// Opens files that may be about to go, in place of any earlier ones.
    pub(super) fn hold(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.0 =
            paths.filter_map(|path| File::options().write(true).open(path).ok()).take(MOST_FILES).collect();
    }

    /// Frees those that have gone. RocksDB removes a file only once nothing reads it, and one that a checkpoint
    /// shares still has a name. It leaves the disk to others for half of the time.
    pub(super) fn shred(&mut self, should_stop: impl Fn() -> bool) {
        for file in self.0.extract_if(.., |file| file.metadata().is_ok_and(|it| it.nlink() == 0)) {
            let mut length = file.metadata().map_or(0, |it| it.len());
            while length > 0 && !should_stop() {
                let began = Instant::now();
                length = length.saturating_sub(STEP_BYTES);
                // What cannot be cut is freed when it is closed.
                let _ = file.set_len(length);
                std::thread::sleep(began.elapsed());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_file_with_no_name_left_is_cut() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let paths = ["kept", "linked", "gone"].map(|name| folder.path().join(name));
        paths.iter().try_for_each(|path| fs::write(path, "data"))?;
        let (files, mut shredder) = (paths.each_ref().map(File::open), Shredder::default());
        shredder.hold(paths.iter().cloned());
        fs::hard_link(&paths[1], folder.path().join("backup"))?;
        paths[1..].iter().try_for_each(fs::remove_file)?;
        shredder.shred(|| false);
        assert_eq!(
            files.map(|file| file.and_then(|it| it.metadata()).map(|it| it.len()).ok()),
            [4, 4, 0].map(Some)
        );
        Ok(())
    }
}
