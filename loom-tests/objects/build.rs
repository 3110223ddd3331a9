//! Makes the objects' `sync` module choose loom's primitives, in this package only.

fn main() {
    println!("cargo::rustc-cfg=loom");
    println!("cargo::rerun-if-changed=build.rs");
}
