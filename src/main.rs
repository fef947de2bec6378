fn main() -> std::process::ExitCode {
    filterscope::main()
}
