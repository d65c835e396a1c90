//! The daemon and the commands that manage it.

fn main() -> std::process::ExitCode {
    gemini_shadow::cli::main()
}
