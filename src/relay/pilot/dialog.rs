//! Follows one dialog from before it appears until it is gone.
//!
//! The daemon lets a dialog through only when told that none is on the screen, and one at a time. That is what makes
//! it certain which call a dialog is about; comparing its text is a second check.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Effects, KEY_SPACING, Moment, paste};
use crate::gemini::screen::{Dialog, Screen};
use crate::relay::desk;
use crate::wire::relay::{Closer, Expected, Key, Report, Step};

/// Gemini draws a dialog a moment before it listens for keys.
const SETTLE: Duration = Duration::from_millis(100);
/// How long a screen may be strange before it counts as unrecognised.
const STRANGE: Duration = Duration::from_secs(3);
/// How long a busy Gemini gets to show a dialog or act on a key.
const SLOW: Duration = Duration::from_secs(10);
/// A person's reaction time: an answer typed this soon after the dialog closed was meant for it.
const REACTION: Duration = Duration::from_millis(400);

pub(super) struct Tracked {
    pub number: u64,
    /// `None` once other dialogs are held behind this one: they would all appear if the daemon died.
    pub memo: Option<String>,
    expected: Expected,
    phase: Phase,
    /// When the phase began, or a key was last sent to the dialog.
    progress: Instant,
    /// The dialog as last seen.
    seen: Option<Dialog>,
    is_reported: bool,
    steps: VecDeque<Step>,
    by_person: bool,
    has_pressed: bool,
    /// What a key from the desk is about to do.
    desk_answer: Option<Closer>,
    /// The dialog as it was when the daemon went away.
    left_as: Option<Screen>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Held,
    LetThrough,
    Open,
}

impl Tracked {
    pub fn new(number: u64, expected: Expected, memo: String, now: Instant) -> Self {
        Self {
            number,
            memo: Some(memo),
            expected,
            phase: Phase::Held,
            progress: now,
            seen: None,
            is_reported: false,
            steps: VecDeque::new(),
            by_person: false,
            has_pressed: false,
            desk_answer: None,
            left_as: None,
        }
    }

    pub fn press(&mut self, steps: Vec<Step>, by_person: bool) {
        if !self.has_pressed {
            (self.steps, self.by_person) = (steps.into(), by_person);
        }
    }

    /// Returns the last report, once there is nothing more to follow.
    pub fn look(
        &mut self,
        moment: &mut Moment,
        keys: &[desk::Key],
        may_appear: bool,
        effects: &mut Effects,
    ) -> Option<Report> {
        match (self.phase, moment.screen) {
            // Held back during typing, where a space or an Enter would answer it unread.
            (Phase::Held, Screen::Prompt { .. }) => {
                let answers_are_dropped = moment.desk.drop_answers_until.is_some_and(|until| moment.now < until);
                if may_appear && !moment.someone_types() && !answers_are_dropped {
                    (self.phase, self.progress) = (Phase::LetThrough, moment.now);
                    effects.reports.push((self.number, Report::Ready));
                }
                None
            }
            (Phase::LetThrough, Screen::Prompt { busy, .. }) => {
                // The desk may have answered between two looks.
                self.desk_answer = self.desk_answer.or((!keys.is_empty()).then_some(Closer::Desk));
                let patience = if *busy && self.desk_answer.is_none() { 3 * SLOW } else { STRANGE };
                (moment.now > self.progress + patience).then_some(Report::Unrecognised)
            }
            (Phase::Open, Screen::Prompt { .. }) => {
                self.note_keys(keys, moment.now);
                moment.has_been_steady(SETTLE).then(|| self.close(moment))
            }
            (Phase::LetThrough | Phase::Open, Screen::Dialog(dialog)) if dialog.is(&self.expected) => {
                if self.phase == Phase::LetThrough {
                    (self.phase, self.progress, self.desk_answer) = (Phase::Open, moment.now, None);
                    self.seen = Some(dialog.clone());
                }
                self.note_keys(keys, moment.now);
                self.attend(dialog, moment, effects)
            }
            _ => {
                self.note_keys(keys, moment.now);
                (moment.now > self.progress.max(moment.since) + STRANGE).then_some(Report::Unrecognised)
            }
        }
    }

    fn close(&self, moment: &mut Moment) -> Report {
        if !self.has_pressed {
            return Report::Closed(self.desk_answer.unwrap_or(Closer::Desk));
        }
        moment.desk.drop_answers_until = self.by_person.then(|| moment.since + REACTION);
        Report::Closed(if self.steps.is_empty() { Closer::Relay } else { Closer::Desk })
    }

    fn note_keys(&mut self, keys: &[desk::Key], now: Instant) {
        if !keys.is_empty() && self.left_as.is_some() {
            self.memo = None;
        }
        let Some(seen) = self.seen.as_ref().filter(|_| self.desk_answer.is_none()) else { return };
        self.desk_answer = keys.iter().find_map(|&key| meaning(key, seen, &self.expected));
        if self.desk_answer.is_some() {
            self.progress = now;
        }
    }

    fn attend(&mut self, dialog: &Dialog, moment: &mut Moment, effects: &mut Effects) -> Option<Report> {
        self.seen = Some(dialog.clone());
        let is_overdue = moment.now > self.progress + SLOW;
        match self.desk_answer {
            // Half an answer at the desk leaves the dialog in a state that our keys do not fit.
            Some(Closer::Desk) => return Some(Report::Closed(Closer::Desk)),
            Some(_) => return is_overdue.then_some(Report::Unrecognised),
            None if self.has_pressed && is_overdue => {
                moment.desk.drop_answers_until = None;
                return Some(Report::Unrecognised);
            }
            None => {}
        }
        if !moment.has_been_steady(SETTLE) || self.left_as.is_some() {
            return None;
        }
        if !std::mem::replace(&mut self.is_reported, true) {
            effects.reports.push((self.number, Report::Shown { warning: dialog.warning() }));
        }
        let step = self.steps.front()?;
        let last_key_has_worked = moment.since > self.progress && moment.now > self.progress + KEY_SPACING;
        if !moment.may_type() || self.has_pressed && !last_key_has_worked {
            return None;
        }
        let Some(keys) = keys_for(step, dialog) else {
            return (!self.has_pressed).then_some(Report::Unrecognised);
        };
        effects.keys += &keys;
        self.steps.pop_front();
        (self.has_pressed, self.progress) = (true, moment.now);
        moment.desk.hold_until = Some(moment.now + KEY_SPACING);
        moment.desk.drop_answers_until = Some(moment.now + SLOW);
        None
    }

    pub fn is_waiting_on_time(&self) -> bool {
        let rests = self.phase == Phase::Open && self.is_reported && self.steps.is_empty();
        !rests || self.has_pressed || self.desk_answer.is_some()
    }

    /// Returns whether a new daemon could take the dialog over.
    pub fn orphan(&mut self, moment: &Moment) -> bool {
        self.steps.clear();
        self.left_as.get_or_insert_with(|| moment.screen.clone());
        self.phase == Phase::Open && self.memo.is_some() && !self.has_pressed && self.desk_answer.is_none()
    }

    pub fn is_as_it_was_left(&self, moment: &Moment) -> bool {
        self.memo.is_some() && self.left_as.as_ref() == Some(moment.screen)
    }

    pub fn adopt(&mut self) {
        (self.left_as, self.is_reported) = (None, false);
    }
}

/// What a key from the desk does to the dialog, if it does more than move about in it.
fn meaning(key: desk::Key, dialog: &Dialog, expected: &Expected) -> Option<Closer> {
    let choices = dialog.choices();
    let chosen = match key {
        desk::Key::Escape => return Some(Closer::DeskDenied),
        _ if *expected == Expected::Questions => return Some(Closer::Desk),
        desk::Key::Digit(number) => choices.iter().find(|choice| choice.number == number),
        desk::Key::Enter | desk::Key::Space => choices.iter().find(|choice| choice.selected),
        // In a plan's dialog it may be the start of feedback.
        desk::Key::Other => return (*expected == Expected::Plan).then_some(Closer::Desk),
    };
    Some(match chosen?.label.split([' ', ',']).next() {
        Some("Allow" | "Yes") => Closer::DeskApproved,
        Some("No") => Closer::DeskDenied,
        _ => Closer::Desk,
    })
}

fn keys_for(step: &Step, dialog: &Dialog) -> Option<String> {
    if !dialog.shows(&step.shows) {
        return None;
    }
    Some(match &step.key {
        Key::Option(label) => {
            dialog.choices().iter().find(|choice| choice.label.starts_with(label))?.number.to_string()
        }
        Key::Digit(number) => number.to_string(),
        Key::Paste(words) => paste(words),
        Key::Enter => "\r".into(),
        Key::Escape => "\x1b".into(),
    })
}
