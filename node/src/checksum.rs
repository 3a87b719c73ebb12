//! CRC-32C for the write-ahead log of a member's `raft/`, by the processor's own instructions where it has them.
//!
//! RocksDB chooses its CRC when it is compiled. A portable build, such as conda-forge's or that of a plain
//! `cargo install`, uses tables, which take half of a write's time with large messages. The linker prefers
//! this function to RocksDB's own, and the sums are the same. A RocksDB that renamed its own would only be slower.

#![expect(unsafe_code, reason = "RocksDB calls it by name, with a pointer and a length")]

/// `uint32_t rocksdb::crc32c::Extend(uint32_t, const char*, size_t)`
///
/// # Safety
///
/// Unless `length` is zero, `data` must point to that many bytes.
#[unsafe(export_name = "_ZN7rocksdb6crc32c6ExtendEjPKcm")]
unsafe extern "C" fn extend(crc: u32, data: *const u8, length: usize) -> u32 {
    if length == 0 {
        return crc;
    }
    crc32c::crc32c_append(crc, unsafe { std::slice::from_raw_parts(data, length) })
}
