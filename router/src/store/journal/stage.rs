//! The memory from which the journal is written.
//!
//! It is one huge page where the system has them. A write past the page cache is then one run of memory for the
//! disk, which was measured to take under half as long as the same bytes in scattered pages.

use std::io;

use memmap2::MmapMut;

/// A huge page on the usual machines, and the most that one write takes.
pub(super) const STAGE: usize = 2 << 20;

pub(super) struct Stage {
    /// Twice as much, to find an aligned part in. The rest is never touched.
    map: MmapMut,
    pub(super) is_huge: bool,
}

#[cfg(target_os = "linux")]
fn ask_for_huge_page(map: &MmapMut) -> bool {
    let modes = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    modes.is_ok_and(|it| !it.contains("[never]")) && map.advise(memmap2::Advice::HugePage).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_page(_: &MmapMut) -> bool {
    false
}

impl Stage {
    pub(super) fn new() -> io::Result<Self> {
        let map = MmapMut::map_anon(2 * STAGE)?;
        Ok(Self { is_huge: ask_for_huge_page(&map), map })
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        let start = self.map.as_ptr().addr().wrapping_neg() % STAGE;
        &mut self.map[start..][..STAGE]
    }
}
