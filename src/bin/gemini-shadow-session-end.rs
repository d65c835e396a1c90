//! Gemini CLI's SessionEnd hook.

fn main() {
    gemini_shadow::hook::run(gemini_shadow::wire::HookEvent::SessionEnd);
}
