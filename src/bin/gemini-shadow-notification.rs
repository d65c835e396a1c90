//! Gemini CLI's Notification hook.

fn main() {
    gemini_shadow::hook::run(gemini_shadow::wire::HookEvent::Notification);
}
