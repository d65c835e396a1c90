//! A hook's request. Gemini's input may hold a whole file, so it is read straight into the frame and never copied.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;

use super::{Body, HookCall, HookEvent, Request, client, frame};
use crate::paths::Paths;

/// The payload comes last in each of the three objects around it.
const CLOSING: &[u8] = b"}}}";

pub struct HookRequest {
    frame: Vec<u8>,
    payload: Range<usize>,
}

impl HookRequest {
    pub fn read(event: HookEvent, parent: u32, input: impl Read) -> Result<Self> {
        let blank = Body::Hook(HookCall { event, parent, payload: RawValue::NULL });
        let mut frame = frame::encode(&Request::new(blank), frame::MAX_BYTES)?;
        frame.truncate(frame.len() - CLOSING.len() - RawValue::NULL.get().len());
        frame.reserve(4096);

        let start = frame.len();
        let length = input.take(frame::MAX_BYTES as u64 + 1).read_to_end(&mut frame);
        let length = length.context("cannot read the hook's input")?;
        ensure!(length <= frame::MAX_BYTES, "the hook's input is over the limit of {} MB", frame::MAX_BYTES >> 20);
        ensure!(!frame[start..].trim_ascii().is_empty(), "the hook's input is empty");
        // Anything but one whole value could change the request around it.
        serde_json::from_slice::<&RawValue>(&frame[start..]).context("the hook's input is not valid JSON")?;

        frame.extend(CLOSING);
        frame::write_length(&mut frame, frame::MAX_BYTES)?;
        Ok(Self { frame, payload: start..start + length })
    }

    /// Returns what the hook is to print.
    pub fn send(&mut self) -> Result<String> {
        Ok(client::send(&Paths::from_home()?, &mut self.frame)?.0)
    }

    /// Empty once a long answer has taken its place.
    pub fn payload(&self) -> &[u8] {
        self.frame.get(self.payload.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frame_is_the_one_that_encoding_gives_and_no_input_reaches_outside_its_place() {
        let (event, parent, input) = (HookEvent::AfterTool, 7, r#"{"a": ["}}}"]}"#);
        let call = HookCall { event, parent, payload: serde_json::from_str(input).unwrap() };
        let request = HookRequest::read(event, parent, input.as_bytes()).unwrap();
        assert_eq!(request.frame, frame::encode(&Request::new(Body::Hook(call)), frame::MAX_BYTES).unwrap());
        assert_eq!(request.payload(), input.as_bytes());
        assert!(HookRequest::read(event, parent, &br#"{},"more":1"#[..]).is_err());
    }
}
