fn main() -> std::process::ExitCode {
    podgate::main()
}
