//! Keeps the code that only start-up runs from counting as memory in use.

#![expect(unsafe_code, reason = "pages are unmapped through a C function")]

/// Takes the code that only start-up runs out of the resident set, with the neighbours that the kernel mapped along
/// with it. The pages stay in the page cache, and those that run again are mapped again.
pub(crate) fn unmap() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let code =
        maps.lines().filter(|line| line.contains(" r-xp ") && line.contains(" /")).filter_map(|line| {
            let (start, end) = line.split_once(' ')?.0.split_once('-')?;
            Some((usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?))
        });
    for (start, end) in code {
        // SAFETY: the range is a file's code, which nothing writes to, so it reads the same afterwards.
        unsafe { libc::madvise(start as *mut libc::c_void, end - start, libc::MADV_DONTNEED) };
    }
}
