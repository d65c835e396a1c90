//! Gemini CLI's BeforeAgent hook.

fn main() {
    gemini_shadow::hook::run(gemini_shadow::wire::HookEvent::BeforeAgent);
}
