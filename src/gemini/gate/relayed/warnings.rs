//! Gemini's own security warnings. They are read off the screen, but a card that goes out before its dialog has
//! appeared can only carry the ones that we foresee.

use crate::gemini::call::ToolCall;
use crate::hub::Caveat;
use crate::text;

/// The heading of the warning that Gemini will put in this call's dialog, where that is known beforehand.
pub fn foreseen_warning(call: &ToolCall, has_edited_build_file: bool) -> Option<&'static str> {
    if call.edits_build_file() {
        return Some("CRITICAL SECURITY WARNING: Build File Modification");
    }
    (has_edited_build_file && call.runs_build()).then_some("CAUTION: Build Configuration Was Recently Modified")
}

/// Whether the dialog's warning is the foreseen one, with no other after it.
pub fn was_foreseen(foreseen: Option<&str>, warning: &str) -> bool {
    let rest = foreseen.and_then(|heading| warning.strip_prefix(heading));
    rest.is_some_and(|rest| !["warning:", "caution:"].iter().any(|word| rest.to_lowercase().contains(word)))
}

pub fn gemini_says(warning: &str) -> Caveat {
    Caveat::Warning(format!("Gemini says: {}", text::preview(&text::safe_line(warning), 1200)))
}
