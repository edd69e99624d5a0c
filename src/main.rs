fn main() -> std::process::ExitCode {
    perfgate::main()
}
