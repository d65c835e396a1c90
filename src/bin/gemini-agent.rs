//! A bot that lives in IRC and answers with a Gemini model.

fn main() -> std::process::ExitCode {
    gemini_shadow::cli::exit_code("gemini-agent", gemini_shadow::agent::run())
}
