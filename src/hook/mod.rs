//! What the seven hook executables share. A hook only carries Gemini's input to the daemon and prints the answer.
//!
//! Gemini lets a call go on when its hook crashes or says nothing, so every way out passes through [`finish`].

use std::io::{Read, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use crate::gemini::output::Output;
use crate::gemini::{launch, tools};
use crate::paths::Paths;
use crate::platform;
use crate::wire::{Body, HookCall, HookEvent, client, frame};

/// Kept where the panic handler can see it.
static INPUT: OnceLock<Vec<u8>> = OnceLock::new();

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
        finish(&failure(event, &format!("the hook crashed: {}", panic.payload_as_str().unwrap_or("no reason given"))))
    }));
    match ask_daemon(event) {
        Ok(output) => finish(&output),
        Err(error) => finish(&failure(event, &format!("{error:#}"))),
    }
}

fn ask_daemon(event: HookEvent) -> Result<String> {
    let input = read_input()?;
    ensure!(!input.trim_ascii().is_empty(), "the hook's input is empty");
    let payload = serde_json::from_slice(input).context("the hook's input is not valid JSON")?;
    Ok(client::ask_for_json(&Paths::from_home()?, &Body::Hook(HookCall { event, parent: parent(), payload }))?.0)
}

fn read_input() -> Result<&'static [u8]> {
    let mut input = Vec::with_capacity(4096);
    let mut stdin = std::io::stdin().lock().take(frame::MAX_BYTES as u64 + 1);
    stdin.read_to_end(&mut input).context("cannot read the hook's input")?;
    ensure!(input.len() <= frame::MAX_BYTES, "the hook's input is over the limit of {} MB", frame::MAX_BYTES >> 20);
    Ok(INPUT.get_or_init(|| input))
}

/// A shell that stays between us and Gemini passes its own parent's number.
fn parent() -> u32 {
    std::env::args_os().nth(1).and_then(|pid| pid.to_str()?.parse().ok()).unwrap_or_else(platform::hook_parent)
}

fn failure(event: HookEvent, cause: &str) -> String {
    let gated = event == HookEvent::BeforeTool && !INPUT.get().is_some_and(|input| tools::names_unasked_tool(input));
    let output = if gated {
        Output::hand_back(cause, launch::above(parent()).is_some_and(|gemini| gemini.headless))
    } else {
        Output::tell_desk(cause)
    };
    serde_json::to_string(&output).unwrap_or_else(|_| r#"{"decision":"deny","reason":"Gemini Shadow failed"}"#.into())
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
