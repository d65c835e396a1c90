//! Gemini CLI's AfterTool hook.

fn main() {
    gemini_shadow::hook::run(gemini_shadow::wire::HookEvent::AfterTool);
}
