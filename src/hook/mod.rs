//! What the seven hook executables share. A hook only carries Gemini's input to the daemon and prints the answer.
//!
//! Gemini lets a call go on when its hook crashes or says nothing, so every way out passes through [`finish`].

use std::io::{Read, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;

use crate::gemini::output::Output;
use crate::gemini::{launch, tools};
use crate::paths::Paths;
use crate::platform;
use crate::wire::{Body, HookCall, HookEvent, client, frame};

/// Kept where the panic handler can see it.
static INPUT: OnceLock<Vec<u8>> = OnceLock::new();

pub fn run(event: HookEvent) -> ! {
    std::panic::set_hook(Box::new(move |panic| {
        finish(&failure(event, &format!("the hook crashed: {}", panic.payload_as_str().unwrap_or("no reason given"))))
    }));
    match ask_daemon(event) {
        Ok(output) => finish(output.get()),
        Err(error) => finish(&failure(event, &format!("{error:#}"))),
    }
}

fn ask_daemon(event: HookEvent) -> Result<Box<RawValue>> {
    let input = read_input()?;
    ensure!(!input.trim_ascii().is_empty(), "the hook's input is empty");
    let payload = serde_json::from_slice(input).context("the hook's input is not valid JSON")?;
    Ok(client::ask(&Paths::from_home()?, &Body::Hook(HookCall { event, parent: parent(), payload }))?.0)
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
    std::env::args_os().nth(1).and_then(|pid| pid.to_str()?.parse().ok()).unwrap_or_else(platform::parent_id)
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

fn finish(output: &str) -> ! {
    let written = writeln!(std::io::stdout(), "{output}");
    // Exit code 2 with some text blocks the call.
    if written.is_err() {
        let _ = writeln!(std::io::stderr(), "Gemini Shadow could not write its answer");
    }
    std::process::exit(if written.is_ok() { 0 } else { 2 })
}
