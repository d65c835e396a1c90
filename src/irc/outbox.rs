//! The lines that wait to be sent, the most urgent first.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::wrap;

/// Beyond this a lane loses its oldest lines. Cards lose none: they leave with their request.
const MAX_LINES_IN_LANE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Cards,
    Replies,
    Notices,
}

#[derive(Debug)]
pub struct Line {
    pub target: String,
    /// Fits on an IRC line, and has no control characters.
    pub text: String,
    pub tag: Option<Arc<str>>,
    /// Whether it ends the text that it came with.
    pub is_last: bool,
}

#[derive(Default)]
pub struct Outbox {
    lanes: Mutex<[VecDeque<Line>; 3]>,
    filled: Notify,
    closed: CancellationToken,
}

impl Outbox {
    /// Queues any text, split so that nothing of it is lost.
    pub fn say(&self, lane: Lane, target: &str, text: &str) {
        self.push(lane, target, text, None);
    }

    /// Like [`Outbox::say`], with a tag by which it can be withdrawn. A copy that still waits whole or in part stays.
    pub fn show(&self, tag: &str, target: &str, text: &str) {
        let is_copy = |line: &Line| line.target == target && line.tag.as_deref() == Some(tag);
        if !self.lanes.lock()[Lane::Cards as usize].iter().any(is_copy) {
            self.push(Lane::Cards, target, text, Some(tag.into()));
        }
    }

    fn push(&self, lane: Lane, target: &str, text: &str, tag: Option<Arc<str>>) {
        let texts = wrap::exactly(text, wrap::width_for(target));
        let (count, queue) = (texts.len(), &mut self.lanes.lock()[lane as usize]);
        let line = |(index, text)| Line { target: target.into(), text, tag: tag.clone(), is_last: index + 1 == count };
        queue.extend(texts.into_iter().enumerate().map(line));
        if lane != Lane::Cards {
            queue.drain(..queue.len().saturating_sub(MAX_LINES_IN_LANE));
        }
        self.filled.notify_one();
    }

    /// Returns a line that could not be sent to the front, unless it is part of a card.
    pub fn put_back(&self, line: Line) {
        if line.tag.is_none() {
            self.lanes.lock()[Lane::Replies as usize].push_front(line);
        }
    }

    pub fn withdraw(&self, applies: impl Fn(&Line) -> bool) {
        self.lanes.lock().iter_mut().for_each(|lane| lane.retain(|line| !applies(line)));
    }

    pub fn waiting(&self) -> usize {
        self.lanes.lock().iter().map(VecDeque::len).sum()
    }

    /// The next line whose target can be reached; `None` once there is none and the outbox is closed. Safe to cancel.
    pub async fn next(&self, is_reachable: impl Fn(&str) -> bool) -> Option<Line> {
        loop {
            let take =
                |lane: &mut VecDeque<Line>| lane.remove(lane.iter().position(|line| is_reachable(&line.target))?);
            let line = self.lanes.lock().iter_mut().find_map(take);
            if line.is_some() || self.closed.is_cancelled() {
                return line;
            }
            self.closed.run_until_cancelled(self.filled.notified()).await;
        }
    }

    pub(super) fn close(&self) {
        self.closed.cancel();
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn cards_go_first_and_once_and_an_unreachable_target_holds_nothing_up() {
        let outbox = Outbox::default();
        outbox.say(Lane::Notices, "#a", "notice");
        outbox.say(Lane::Replies, "#gone", "stuck");
        outbox.say(Lane::Replies, "#a", "reply");
        for tag in ["one", "one", "two"] {
            outbox.show(tag, "#a", &format!("{tag}\nend"));
        }
        outbox.withdraw(|line| line.tag.as_deref() == Some("two"));
        outbox.close();
        let mut sent = Vec::new();
        while let Some(line) = outbox.next(|target| target == "#a").await {
            sent.push(line.text);
        }
        assert_eq!(sent, ["one", "end", "reply", "notice"]);
    }
}
