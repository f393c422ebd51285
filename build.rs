//! Makes the program start sooner: the hook's run is mostly its start.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let var = |name| std::env::var(name).unwrap_or_default();
    let is_dynamic_glibc = var("TARGET").ends_with("-linux-gnu")
        && !var("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if is_dynamic_glibc {
        // No relocations to apply, and one shared library fewer to load.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
