//! Makes the program start sooner: the hook's run is mostly its start.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let var = |name| std::env::var(name).unwrap_or_default();
    if var("TARGET").ends_with("-linux-gnu")
        && !var("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
    {
        // The unwinder is then no shared library to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
