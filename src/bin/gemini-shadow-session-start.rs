//! Gemini CLI's SessionStart hook.

fn main() {
    gemini_shadow::hook::run(gemini_shadow::wire::HookEvent::SessionStart);
}
