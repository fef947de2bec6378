fn main() -> std::process::ExitCode {
    filterscope::board_main()
}
