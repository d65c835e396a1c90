//! Decides whether a message is for the chat's own session or for a terminal.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{Input, Operator, board, chat, field};
use crate::hub::Session;
use crate::hub::commands::{self, Button, Reply};
use crate::text::Block;

/// What `/to` and `/stop` call the chat's own session.
const OWN: &str = "chat";

impl Operator {
    /// Returns at once, with what to tell the sender. Longer work answers through the outbox.
    pub async fn receive(self: &Arc<Self>, mut input: Input) -> Reply {
        match self.take(&mut input) {
            Ok(Some(reply)) => reply,
            Ok(None) => commands::run(&self.hub, &input.sender, &input.text).await,
            Err(error) => Reply::refusal(&error),
        }
    }

    /// `None` leaves it to the hub, with the terminal that it is for, if that is known.
    fn take(self: &Arc<Self>, input: &mut Input) -> Result<Option<Reply>> {
        ensure!(!self.stopping.is_cancelled(), "the daemon is stopping");
        let replies_to_own = input.sender.session.as_deref().is_some_and(is_own);
        if let Some((name, argument)) = commands::parse(&input.text) {
            ensure!(input.attachment.is_none(), "a command takes no file; send the file with plain words");
            let reply = self.command(input, &name, argument)?;
            if name != "history" && (replies_to_own || input.sender.session.is_none()) {
                input.sender.session = self.memory(input.chat)?.target;
            }
            return Ok(reply);
        }
        if input.sender.session.is_none() {
            input.sender.session = self.living_target(input.chat)?;
        }
        if input.sender.session.is_some() && !replies_to_own {
            ensure!(
                input.attachment.is_none(),
                "a terminal session takes text only; files go to this chat's own session"
            );
            return Ok(None);
        }
        let task = input.sender.session.as_ref().and_then(|id| self.task(input.chat, id).ok());
        let context = task.map(|task| {
            let result = task.response.or(task.error).unwrap_or_default();
            format!("\n\n(This is about the background task {:?}. It is {}. {result})", task.text, task.state.word())
        });
        self.chat(input.chat, input.text.clone(), context, input.attachment.take()).map(Some)
    }

    /// A message that was meant for a terminal goes nowhere else.
    fn living_target(&self, chat: i64) -> Result<Option<String>> {
        let Some(target) = self.memory(chat)?.target else { return Ok(None) };
        if self.terminal(&target).is_none() {
            self.remember(chat, |memory| memory.target = None)?;
            bail!("that terminal session has ended. From now on, messages go to this chat's own session");
        }
        Ok(Some(target))
    }

    pub(super) fn terminal(&self, name: &str) -> Option<Arc<Session>> {
        commands::terminals(&self.hub).into_iter().find(|session| session.id == name || session.label == name)
    }

    pub(super) fn describe_target(&self, chat: i64) -> Result<Block> {
        let target = match self.memory(chat)?.target.map(|id| self.terminal(&id)) {
            Some(Some(terminal)) => format!("the terminal session {}", terminal.short_name()),
            Some(None) => "a terminal session that has ended".into(),
            None => "this chat's own session".into(),
        };
        Ok(field("Plain messages go to", target))
    }

    pub(super) fn choose_target(&self, chat: i64, name: &str) -> Result<Reply> {
        let target = match name.trim_start_matches("session:") {
            "" => return Ok(Reply { buttons: self.picker("to"), ..Reply::of(vec![self.describe_target(chat)?]) }),
            own if own.eq_ignore_ascii_case(OWN) => None,
            name => {
                Some(self.terminal(name).context("no such terminal session is running; /to lists them")?.id.clone())
            }
        };
        let way_back = target.as_ref().map(|_| Block::Text(format!("Send /to {OWN} to switch back.")));
        self.remember(chat, |memory| memory.target = target)?;
        Ok(Reply::of(std::iter::once(self.describe_target(chat)?).chain(way_back).collect()))
    }

    fn picker(&self, command: &str) -> Vec<Button> {
        let own = Button { label: "This chat's own session".into(), command: format!("/{command} {OWN}") };
        let button =
            |it: Arc<Session>| Button { label: it.short_name(), command: format!("/{command} session:{}", it.id) };
        std::iter::once(own).chain(commands::terminals(&self.hub).into_iter().map(button)).collect()
    }

    /// `/stop`, unless it is meant for a terminal.
    pub(super) fn stop_own_work(&self, input: &Input, argument: &str) -> Result<Option<Reply>> {
        let chat = input.chat;
        let named = Some(argument).filter(|name| !name.is_empty()).or(input.sender.session.as_deref());
        let is_working = self.unanswered(chat) > 0;
        Ok(match named {
            Some(id) if board::number_of(id).is_some() => {
                self.cancel_task(&self.task(chat, id)?)?;
                Some(Reply::default())
            }
            Some(name) if name == OWN || name == chat::name(chat) => Some(self.stop_chat(chat)),
            None if is_working && self.memory(chat)?.target.is_some() => {
                Some(Reply { buttons: self.picker("stop"), ..Reply::text("For which session?") })
            }
            None if is_working || commands::terminals(&self.hub).is_empty() => Some(self.stop_chat(chat)),
            _ => None,
        })
    }
}

/// Whether the id is that of a chat's session or a task.
pub fn is_own(session: &str) -> bool {
    let session = session.strip_suffix(chat::ASIDE).unwrap_or(session);
    board::number_of(session).is_some() || session.strip_prefix("chat-").is_some_and(|id| id.parse::<i64>().is_ok())
}
