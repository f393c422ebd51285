//! Makes the program start sooner: the hook's run is mostly its start.

use std::process::{Command, Stdio};

fn var(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn main() {
    println!("cargo::rerun-if-changed=hook.ld");
    if !var("TARGET").ends_with("-linux-gnu") {
        return;
    }
    if !var("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        // The unwinder is then no shared library to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    // The hook's functions then share a few pages, and each page costs a fault.
    let script = format!("-T{}/hook.ld", var("CARGO_MANIFEST_DIR"));
    if var("PROFILE") == "release" && lld_takes(&script) {
        println!("cargo::rustc-link-arg-bins={script}");
    }
}

/// Links an empty program. GNU ld takes minutes over the script, so one flag is lld's alone.
fn lld_takes(argument: &str) -> bool {
    let (source, linker) = (format!("{}/empty.rs", var("OUT_DIR")), var("RUSTC_LINKER"));
    let mut rustc = Command::new(var("RUSTC"));
    rustc.args([&source, "--target", &var("TARGET"), "--out-dir", &var("OUT_DIR")]);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args((!linker.is_empty()).then(|| format!("-Clinker={linker}")));
    rustc.args(["-Clink-arg=-Wl,--no-warn-symbol-ordering", &format!("-Clink-arg={argument}")]);
    std::fs::write(&source, "fn main() {}").is_ok()
        && rustc.stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}
