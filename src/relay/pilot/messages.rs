//! Types messages from the phone: only at an empty prompt, while Gemini is idle and nobody else is typing.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Effects, KEY_SPACING, Moment, paste};
use crate::gemini::screen::Screen;
use crate::text;
use crate::wire::relay::Report;

const MAX_QUEUED: usize = 50;
/// Between two steps of a turn Gemini can look idle for a moment.
const IDLE: Duration = Duration::from_millis(250);
/// How long Gemini gets to show a paste, or to start on it.
const SLOW: Duration = Duration::from_secs(8);
/// Gemini takes a second Esc within half a second as a command of its own.
const BETWEEN_ESCAPES: Duration = Duration::from_millis(800);

#[derive(Default)]
pub(super) struct Messages {
    pub queue: VecDeque<String>,
    pub awaiting_idle: Vec<u64>,
    typing: Option<(Typing, Instant)>,
    wants_stop: bool,
    last_escape: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum Typing {
    Pasted,
    /// This many times.
    Entered(u32),
}

impl Typing {
    /// A Gemini that is slow to get over a paste takes the Enter as a line break. That shows as a redraw which leaves
    /// the text in place.
    fn is_due_an_enter(self, at: Instant, moment: &Moment) -> bool {
        let calm = match self {
            Self::Pasted => KEY_SPACING,
            Self::Entered(..3) => 8 * KEY_SPACING,
            Self::Entered(_) => return false,
        };
        // A screen that never rests must not keep the first Enter back.
        let has_rested = moment.now > moment.drawn + calm || self == Self::Pasted && moment.has_been_steady(8 * calm);
        moment.gemini_in_front && moment.drawn > at && has_rested
    }
}

impl Messages {
    pub fn say(&mut self, words: &str, interrupt: bool, has_dialog: bool, moment: &Moment) -> Result<String, String> {
        if self.queue.len() >= MAX_QUEUED {
            return Err(format!("{MAX_QUEUED} messages already wait for this session"));
        }
        let response = match moment.screen {
            _ if has_dialog => {
                "Queued. Gemini waits on a request; the message is typed once that and the turn are over."
            }
            Screen::Dialog(_) | Screen::Unknown => "Queued. Gemini is not at its prompt; /screen shows where it is.",
            Screen::Prompt { busy: true, .. } if interrupt => {
                self.wants_stop = true;
                "Interrupting the turn, to start a new one with your message."
            }
            Screen::Prompt { empty: false, .. } => {
                "Queued. There is a draft at the desk; the message is typed after it."
            }
            Screen::Prompt { busy: false, .. } if self.typing.is_none() && self.queue.is_empty() => {
                "Starting a turn with your message."
            }
            Screen::Prompt { .. } => "Queued. It is typed when the turn ends; /interrupt would stop the turn for it.",
        };
        self.queue.push_back(as_text(words));
        Ok(response.into())
    }

    pub fn stop(&mut self, has_dialog: bool, moment: &Moment) -> Result<String, String> {
        match moment.screen {
            Screen::Prompt { busy: false, .. } if !has_dialog => Ok("Gemini is idle; there is nothing to stop.".into()),
            Screen::Dialog(_) | Screen::Unknown if !has_dialog => {
                Err("the screen is not recognised, so no key was sent; /screen shows it".into())
            }
            _ => {
                self.wants_stop = true;
                Ok("Interrupting the turn.".into())
            }
        }
    }

    pub fn is_typing(&self) -> bool {
        self.typing.is_some()
    }

    pub fn has_work(&self) -> bool {
        !self.queue.is_empty() || !self.awaiting_idle.is_empty() || self.typing.is_some() || self.wants_stop
    }

    pub fn look(&mut self, moment: &mut Moment, dialog_may_come: bool, effects: &mut Effects) {
        let now = moment.now;
        match (self.typing, moment.screen) {
            (Some((Typing::Entered(_), _)), Screen::Prompt { empty: true, .. } | Screen::Dialog(_)) => {
                (self.typing, moment.desk.hold_until) = (None, None);
            }
            (Some((typing, at)), Screen::Prompt { empty: false, .. }) if typing.is_due_an_enter(at, moment) => {
                effects.keys += "\r";
                let count = if let Typing::Entered(count) = typing { count + 1 } else { 1 };
                (self.typing, moment.desk.hold_until) = (Some((Typing::Entered(count), now)), Some(now + SLOW));
            }
            // The text may be lost or left as a draft. An Enter now could land anywhere.
            (Some((_, at)), _) if now > at + SLOW => self.typing = None,
            (None, &Screen::Prompt { empty, busy }) if !dialog_may_come => self.at_prompt(empty, busy, moment, effects),
            _ => {}
        }
    }

    fn at_prompt(&mut self, empty: bool, busy: bool, moment: &mut Moment, effects: &mut Effects) {
        let now = moment.now;
        if self.last_escape.is_some_and(|at| now < at + BETWEEN_ESCAPES) || !moment.has_been_steady(IDLE) {
            return;
        }
        if busy {
            if self.wants_stop && moment.may_type() {
                effects.keys += "\x1b";
                (self.wants_stop, self.last_escape, moment.desk.hold_until) =
                    (false, Some(now), Some(now + KEY_SPACING));
            }
            return;
        }
        self.wants_stop = false;
        effects.reports.extend(self.awaiting_idle.drain(..).map(|number| (number, Report::Done(Ok(String::new())))));
        if empty && moment.may_type() && !self.queue.is_empty() {
            effects.keys += &paste(&self.queue.drain(..).collect::<Vec<_>>().join("\n"));
            (self.typing, moment.desk.hold_until) = (Some((Typing::Pasted, now)), Some(now + SLOW));
        }
    }
}

/// Keeps Gemini from reading the message as a command, and its Enter from being taken as a line break or a completion.
fn as_text(words: &str) -> String {
    let words = text::without_controls(words);
    let words = words.trim();
    let is_command = words.starts_with(['/', '!', '\u{feff}']) || ["exit", "quit"].contains(&words);
    let needs_gap =
        words.ends_with('\\') || words.rsplit(char::is_whitespace).next().is_some_and(|last| last.contains('@'));
    format!("{}{words}{}", if is_command { "Message: " } else { "" }, if needs_gap { " " } else { "" })
}
