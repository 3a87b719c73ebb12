//! Lets `src/checksum.rs` take the place of a function in a static RocksDB. In a shared one it does so anyway.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-bins=-Wl,--allow-multiple-definition");
    }
}
