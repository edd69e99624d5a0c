// Not in the library, since a program can have only one allocator.
#[cfg(target_os = "linux")]
#[path = "sys/memory.rs"]
mod memory;

fn main() -> std::process::ExitCode {
    perfgate::main()
}
