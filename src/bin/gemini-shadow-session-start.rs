//! Gemini CLI's SessionStart hook.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

gemini_shadow::hook_main!(SessionStart);
