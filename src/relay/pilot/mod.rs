//! Decides when the relay may type, and what. It does no I/O and reads no clock, so races can be played out in tests.

mod dialog;
mod messages;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use self::dialog::Tracked;
use self::messages::Messages;
use super::desk::{Desk, Key};
use crate::gemini::screen::Screen;
use crate::text;
use crate::wire::relay::{Order, Report};

/// Someone is typing until this long after their last key.
const TYPING_PAUSE: Duration = Duration::from_millis(1000);
/// Gemini reads an Enter that follows other input too closely as part of a paste, and an Esc as the start of a key.
const KEY_SPACING: Duration = Duration::from_millis(90);
/// How long a dialog that nobody told us of is given to appear, before the screen is trusted again.
const DOUBT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Pilot {
    dialog: Option<Tracked>,
    messages: Messages,
    doubt_until: Option<Instant>,
    pub effects: Effects,
}

/// For the caller to carry out.
#[derive(Default)]
pub struct Effects {
    pub keys: String,
    pub reports: Vec<(u64, Report)>,
}

/// One look at the terminal. The desk cannot type while it lasts.
pub struct Moment<'a> {
    pub now: Instant,
    pub screen: &'a Screen,
    /// When the screen last became what it is.
    pub since: Instant,
    /// When anything on it was last drawn.
    pub drawn: Instant,
    pub desk: &'a mut Desk,
    /// Whether keys would reach Gemini, and not some program that it has started.
    pub gemini_in_front: bool,
}

impl Moment<'_> {
    fn has_been_steady(&self, span: Duration) -> bool {
        self.now >= self.since + span
    }

    /// At the prompt, Enter or Esc is the end of the typing.
    fn someone_types(&self) -> bool {
        let at_prompt = matches!(self.screen, Screen::Prompt { empty: true, .. });
        self.desk.is_pasting()
            || self.desk.last_input.is_some_and(|at| self.now < at + Duration::from_millis(15))
            || self.desk.last_key.is_some_and(|(at, key)| {
                let is_over = at_prompt && self.since > at && matches!(key, Key::Enter | Key::Escape);
                self.now < at + TYPING_PAUSE && !is_over
            })
    }

    fn may_type(&self) -> bool {
        self.gemini_in_front && !self.someone_types()
    }
}

impl Pilot {
    pub fn order(&mut self, number: u64, order: Order, moment: &mut Moment) {
        match order {
            Order::Expect { dialog, memo } => self.dialog = Some(Tracked::new(number, dialog, memo, moment.now)),
            Order::Queued => self.dialog.iter_mut().for_each(|dialog| dialog.memo = None),
            Order::Press { steps, by_person } => {
                if let Some(dialog) = self.dialog.as_mut().filter(|dialog| dialog.number == number) {
                    dialog.press(steps, by_person);
                }
            }
            Order::Unexpected => {
                self.effects.reports.extend(self.dialog.take().map(|dialog| (dialog.number, Report::Unrecognised)));
                self.doubt_until = Some(moment.now + DOUBT);
            }
            Order::Say { text, interrupt } => {
                let response = self.messages.say(&text, interrupt, self.dialog.is_some(), moment);
                self.effects.reports.push((number, Report::Done(response)));
            }
            Order::Stop => {
                let response = self.messages.stop(self.dialog.is_some(), moment);
                self.effects.reports.push((number, Report::Done(response)));
            }
            Order::AwaitIdle => self.messages.awaiting_idle.push(number),
            Order::Screen | Order::Goodbye => {}
        }
    }

    pub fn look(&mut self, moment: &mut Moment) {
        let keys = std::mem::take(&mut moment.desk.unread);
        let in_doubt = self.doubt_until.is_some_and(|until| moment.now < until);
        if let Some(dialog) = &mut self.dialog {
            let may_appear = !in_doubt && !self.messages.is_typing();
            if let Some(ending) = dialog.look(moment, &keys, may_appear, &mut self.effects) {
                if ending == Report::Unrecognised {
                    self.doubt_until = Some(moment.now + DOUBT);
                }
                self.effects.reports.push((dialog.number, ending));
                self.dialog = None;
            }
        }
        let dialog_may_come = in_doubt || self.dialog.is_some();
        self.messages.look(moment, dialog_may_come, &mut self.effects);
    }

    /// Whether time alone could lead to something. If not, the next output, key or order is soon enough.
    pub fn is_waiting_on_time(&self) -> bool {
        self.dialog.as_ref().is_some_and(Tracked::is_waiting_on_time) || self.messages.has_work()
    }

    pub fn is_watching(&self) -> bool {
        self.dialog.is_some() || self.messages.has_work()
    }

    /// The daemon is gone, and with it the hold on every Notification hook.
    pub fn lose_daemon(&mut self, moment: &Moment) {
        self.dialog.take_if(|dialog| !dialog.orphan(moment));
        self.messages.awaiting_idle.clear();
        self.doubt_until = Some(moment.now + DOUBT);
    }

    /// The dialog that a new daemon can take over, if it is beyond doubt the same one.
    pub fn open_dialog(&mut self, moment: &mut Moment) -> Option<(u64, String)> {
        self.look(moment);
        self.dialog.take_if(|dialog| !dialog.is_as_it_was_left(moment));
        self.dialog.as_ref().and_then(|dialog| Some((dialog.number, dialog.memo.clone()?)))
    }

    /// A new daemon is attached, and hears of the open dialog afresh.
    pub fn gain_daemon(&mut self) {
        self.dialog.iter_mut().for_each(Tracked::adopt);
    }

    pub fn unsaid(self) -> Vec<String> {
        self.messages.queue.into()
    }
}

/// Control characters go first, so that the text cannot end the paste or act as keys.
fn paste(words: &str) -> String {
    format!("\x1b[200~{}\x1b[201~", text::without_controls(words))
}
