//! Runs Gemini CLI in a terminal that the phone can reach.

fn main() -> std::process::ExitCode {
    gemini_shadow::cli::exit_code("gemini-relay", gemini_shadow::relay::run())
}
