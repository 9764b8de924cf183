//! Says what to install, where the linker would only report a missing library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let system_linux = cfg!(feature = "system") && std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux");
    if system_linux && pkg_config::Config::new().cargo_metadata(false).probe("openblas").is_err() {
        println!(
            "cargo::error=OpenBLAS was not found. Install it and pkg-config (on Debian or Ubuntu: `apt-get install \
             libopenblas-dev pkg-config`), or use the `ndarray-blas-source` feature to compile it."
        );
    }
}
