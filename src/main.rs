fn main() -> std::process::ExitCode {
    hartfuzz::cli::main()
}
