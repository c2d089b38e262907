fn main() -> std::process::ExitCode {
    clustergen::cli::main()
}
