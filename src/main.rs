fn main() -> std::process::ExitCode {
    claude_state::cmd::main()
}
