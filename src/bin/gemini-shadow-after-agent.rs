//! Gemini CLI's AfterAgent hook.

fn main() {
    gemini_shadow::hook::run(gemini_shadow::wire::HookEvent::AfterAgent);
}
