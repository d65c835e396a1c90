//! What the seven hook executables share. A hook only carries Gemini's input to the daemon and prints the answer.
//!
//! Gemini lets a call go on when its hook crashes or says nothing, so every way out passes through [`finish`].

use std::io::Write;

use crate::gemini::output::Output;
use crate::gemini::{launch, tools};
use crate::platform;
use crate::wire::{HookEvent, HookRequest};

/// A hook's `main`. On glibc it bypasses Rust's start-up, which reads the process's memory map and so costs a tenth of
/// the whole run. The executable must set `no_main` under the same condition.
#[macro_export]
macro_rules! hook_main {
    ($event:ident) => {
        #[cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), unsafe(no_mangle))]
        fn main() {
            $crate::hook::run($crate::wire::HookEvent::$event)
        }
    };
}

pub fn run(event: HookEvent) -> ! {
    #[cfg(unix)]
    platform::survive_closed_pipes();
    std::panic::set_hook(Box::new(move |panic| {
        fail(event, &[], &format!("the hook crashed: {}", panic.payload_as_str().unwrap_or("no reason given")))
    }));
    let request = HookRequest::read(event, parent(), std::io::stdin().lock());
    let mut request = request.unwrap_or_else(|error| fail(event, &[], &format!("{error:#}")));
    match request.send() {
        Ok(output) => finish(&output),
        Err(error) => fail(event, request.payload(), &format!("{error:#}")),
    }
}

/// A shell that stays between us and Gemini passes its own parent's number.
fn parent() -> u32 {
    std::env::args_os().nth(1).and_then(|pid| pid.to_str()?.parse().ok()).unwrap_or_else(platform::hook_parent)
}

fn fail(event: HookEvent, payload: &[u8], cause: &str) -> ! {
    let gated = event == HookEvent::BeforeTool && !tools::names_unasked_tool(payload);
    let output = if gated {
        Output::hand_back(cause, launch::above(parent()).is_some_and(|gemini| gemini.headless))
    } else {
        Output::tell_desk(cause)
    };
    let output = serde_json::to_string(&output);
    finish(output.as_deref().unwrap_or(r#"{"decision":"deny","reason":"Gemini Shadow failed"}"#))
}

/// The same JSON in ASCII, which no code page changes should PowerShell decode it on the way.
#[cfg(windows)]
fn in_ascii(json: &str) -> String {
    let escape = |unit: u16| if unit < 0x80 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    json.encode_utf16().map(escape).collect()
}

fn finish(output: &str) -> ! {
    #[cfg(windows)]
    let output = in_ascii(output);
    let written = writeln!(std::io::stdout(), "{output}");
    // Exit code 2 with some text blocks the call.
    if written.is_err() {
        let _ = writeln!(std::io::stderr(), "Gemini Shadow could not write its answer");
    }
    std::process::exit(if written.is_ok() { 0 } else { 2 })
}
