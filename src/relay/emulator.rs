//! A copy of Gemini's screen. Output is only collected as it passes, and emulated when it pauses.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

/// Past this, with no pause, only the end of the output is kept. It alone fills the screen many times over.
const MAX_BACKLOG: usize = 1 << 20;
const KEPT_OF_BURST: usize = 128 << 10;

#[derive(Clone, Default)]
pub struct Backlog(Arc<Mutex<Collected>>);

#[derive(Default)]
struct Collected {
    bytes: Vec<u8>,
    last_output: Option<Instant>,
}

impl Backlog {
    /// Returns whether these are the first bytes since the last look.
    pub fn add(&self, output: &[u8]) -> bool {
        let mut collected = self.0.lock();
        let was_empty = collected.bytes.is_empty();
        if collected.bytes.len() > MAX_BACKLOG {
            let excess = collected.bytes.len() - KEPT_OF_BURST;
            collected.bytes.drain(..excess);
        }
        collected.bytes.extend_from_slice(output);
        collected.last_output = Some(Instant::now());
        was_empty
    }

    /// When output last came, if any is still to be emulated.
    pub fn unread_since(&self) -> Option<Instant> {
        let collected = self.0.lock();
        collected.last_output.filter(|_| !collected.bytes.is_empty())
    }
}

pub struct Emulator {
    parser: vt100::Parser<Extras>,
    pub backlog: Backlog,
}

#[derive(Default)]
struct Extras {
    title: String,
    /// Between the marks that bracket a redraw.
    in_frame: bool,
}

impl vt100::Callbacks for Extras {
    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into_owned();
    }

    fn unhandled_csi(
        &mut self,
        _: &mut vt100::Screen,
        mark: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        if mark == Some(b'?') && parameters == [[2026]] && matches!(action, 'h' | 'l') {
            self.in_frame = action == 'h';
        }
    }
}

impl Emulator {
    pub fn new((rows, columns): (u16, u16), backlog: Backlog) -> Self {
        Self { parser: vt100::Parser::new_with_callbacks(cells(rows), cells(columns), 0, Extras::default()), backlog }
    }

    /// Returns whether there was anything new.
    pub fn catch_up(&mut self) -> bool {
        let bytes = std::mem::take(&mut self.backlog.0.lock().bytes);
        self.parser.process(&bytes);
        !bytes.is_empty()
    }

    pub fn resize(&mut self, (rows, columns): (u16, u16)) {
        self.parser.set_size(cells(rows), cells(columns));
    }

    pub fn is_mid_frame(&self) -> bool {
        self.parser.callbacks().in_frame
    }

    pub fn title(&self) -> &str {
        &self.parser.callbacks().title
    }

    pub fn rows(&self) -> Vec<String> {
        let screen = self.parser.screen();
        screen.rows(0, screen.size().1.get()).collect()
    }

    /// What undoes the modes that a Gemini which died has left switched on.
    pub fn reset_sequence(&self) -> String {
        let leave = if self.parser.screen().alternate_screen() { "\x1b[?1049l" } else { "" };
        let modes = "\x1b[?2026l\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?7h\x1b[?25h";
        format!("{leave}{modes}\x1b[<u\x1b[>4;0m\x1b[0m")
    }
}

/// A terminal that reports no size is taken to be large, as its lines then wrap where Gemini wrapped them.
fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(if count == 0 { 200 } else { count.clamp(2, 1000) }).unwrap_or(NonZeroU16::MIN)
}
