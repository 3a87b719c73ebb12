//! Freeing files a little at a time.
//!
//! On a file system that trims as it frees, removing a table file holds up every sync for tens of milliseconds,
//! and a compaction removes many at once. A file that is open is freed only as it is cut short.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const STEP_BYTES: u64 = 2 << 20;
/// A step that took longer has waited for something else, such as a lock.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
/// Any more are freed at once, as RocksDB does.
const MOST_FILES: usize = 256;

/// Has `cut` free some bytes for as long as it returns true. It leaves the disk to others for half of the time.
pub(super) fn free_in_steps<E>(mut cut: impl FnMut(u64) -> Result<bool, E>) -> Result<(), E> {
    loop {
        let began = Instant::now();
        let has_more = cut(STEP_BYTES)?;
        std::thread::sleep(began.elapsed().min(LONGEST_PAUSE));
        if !has_more {
            return Ok(());
        }
    }
}

fn length(file: &File) -> u64 {
    file.metadata().map_or(0, |it| it.len())
}

#[derive(Debug, Default)]
pub(super) struct Shredder(Vec<File>);

impl Shredder {
    /// Opens files that may be about to go, in place of any earlier ones. They keep their space until they are
    /// shredded, so none is held unless twice as much is free.
    pub(super) fn hold(&mut self, paths: impl Iterator<Item = PathBuf>, free_bytes: u64) {
        self.0 =
            paths.filter_map(|path| File::options().write(true).open(path).ok()).take(MOST_FILES).collect();
        if self.0.iter().map(length).sum::<u64>() > free_bytes / 2 {
            self.0.clear();
        }
    }

    /// Frees those that have gone. RocksDB removes a file only once nothing reads it, and one that a checkpoint
    /// shares still has a name.
    pub(super) fn shred(&mut self, should_stop: impl Fn() -> bool) {
        for file in self.0.extract_if(.., |file| file.metadata().is_ok_and(|it| it.nlink() == 0)) {
            let mut length = length(&file);
            // What cannot be cut is freed when it is closed.
            let _ = free_in_steps(|bytes| {
                length = length.saturating_sub(bytes);
                file.set_len(length).map(|()| length > 0 && !should_stop())
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_file_with_no_name_left_is_cut_and_only_with_room_to_spare() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        let paths = ["kept", "linked", "gone"].map(|name| folder.path().join(name));
        paths.iter().try_for_each(|path| fs::write(path, "data"))?;
        let (files, mut shredder) = (paths.each_ref().map(File::open), Shredder::default());
        shredder.hold(paths.iter().cloned(), 23);
        assert!(shredder.0.is_empty(), "they would take over half of the free space");
        shredder.hold(paths.iter().cloned(), 24);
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
