//! Tells the chats what sessions are doing.

use std::collections::{HashMap, VecDeque};

use super::Bot;
use super::chat::{Message, Subject};
use super::live::LiveMessage;
use crate::hub::{Mode, Notice, Session, SessionKind};
use crate::text::{self, Block};

const ACTIVITY_LINES: usize = 12;

#[derive(Default)]
pub struct Notices {
    /// The running turn of each session that has changed something.
    activity: HashMap<String, Activity>,
}

#[derive(Default)]
struct Activity {
    calls: usize,
    latest: VecDeque<String>,
    messages: Vec<LiveMessage>,
}

impl Notices {
    pub fn show(&mut self, bot: &Bot, session: &Session, notice: Notice) {
        if matches!(notice, Notice::Prompt(_) | Notice::Reply(_) | Notice::Ended) {
            self.activity.remove(&session.id);
        }
        // Whoever is at the desk sees it all there, and the bot's own sessions speak for themselves.
        if session.kind == SessionKind::Bot || bot.link.hub.mode() != Mode::Away {
            return;
        }
        let subject = Subject { session: Some(session.id.clone()), request: None };
        match notice {
            // Reads alone are not worth a message.
            Notice::Activity { line, changes } if changes || self.activity.contains_key(&session.id) => {
                self.activity.entry(session.id.clone()).or_default().add(bot, session, subject, line);
            }
            notice => {
                let Some(blocks) = notice.blocks(session) else { return };
                let silent = matches!(notice, Notice::Started | Notice::Ended);
                bot.tell_everyone(Message { silent, subject, ..Message::of(blocks) });
            }
        }
    }
}

impl Activity {
    fn add(&mut self, bot: &Bot, session: &Session, subject: Subject, line: String) {
        self.calls += 1;
        if self.latest.len() == ACTIVITY_LINES {
            self.latest.pop_front();
        }
        self.latest.push_back(line);
        let title = format!("Activity: {}", text::counted(self.calls, "tool call"));
        let lines = Block::Code { language: "", text: self.latest.make_contiguous().join("\n") };
        let blocks = vec![Block::Title(title), session.heading(), lines];
        self.messages.iter().for_each(|message| message.set(blocks.clone()));
        if self.messages.is_empty() {
            let post = |chat| LiveMessage::post(&bot.tasks, chat, subject.clone(), blocks.clone());
            self.messages = bot.chats.values().cloned().map(post).collect();
        }
    }
}
