//! The `pyweft` command.

#![forbid(unsafe_code)]

mod cli;

#[global_allocator]
static ALLOCATOR: pyweft::Allocator = pyweft::Allocator(std::alloc::System);

fn main() -> std::process::ExitCode {
    cli::main()
}
