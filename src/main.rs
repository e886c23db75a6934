fn main() -> std::process::ExitCode {
    fatscope::run_command_line()
}
