//! Gemini CLI's BeforeTool hook.

fn main() {
    gemini_shadow::hook::run(gemini_shadow::wire::HookEvent::BeforeTool);
}
