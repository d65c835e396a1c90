//! The operator's commands, each with what it does. The hub's own complete the menu.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Input, Operator, about};
use crate::hub::commands::{self, Command, Reply};
use crate::text::{self, Block};

enum Action {
    /// Gets the command's argument.
    Run(fn(&Arc<Operator>, &Input, &str) -> Result<Reply>),
    /// Gemini's own subcommand, which the argument follows.
    Gemini(&'static [&'static str]),
}

use Action::{Gemini, Run};

const fn command(name: &'static str, arguments: &'static str, help: &'static str) -> Command {
    Command { name, arguments, help }
}

/// An argument in brackets may be left out.
#[rustfmt::skip]
static COMMANDS: &[(Command, Action)] = &[
    (command("start", "", "Say hello"), Run(|operator, input, _| operator.greet(input.chat))),
    (command("reset", "", "Start this chat's session afresh"), Run(|operator, input, _| operator.reset(input.chat))),
    (command("project", "[FOLDER]", "Show or choose this chat's folder"), Run(|operator, input, path| operator.choose_project(input.chat, path))),
    (command("untrust", "", "Take back your trust in this chat's folder"), Run(|operator, input, _| operator.untrust(input.chat))),
    (command("to", "[SESSION]", "Send plain messages to a terminal, or to this chat's session"), Run(|operator, input, name| operator.choose_target(input.chat, name))),
    (command("diff", "", "Show the changes in the working tree"), Run(|operator, input, _| operator.diff(input))),
    (command("task", "PROMPT", "Run a prompt in the background"), Run(|operator, input, text| operator.queue_task(input.chat, text))),
    (command("tasks", "", "List this chat's newest tasks"), Run(|operator, input, _| Ok(operator.list_tasks(input.chat)))),
    (command("task_status", "ID", "Show a task"), Run(|operator, input, id| operator.task_status(input.chat, id))),
    (command("cancel", "[ID]", "Cancel a task, or this chat's turn"), Run(|operator, input, id| operator.cancel(input, id))),
    (command("stop_all", "", "Cancel all of this chat's tasks, and its turn"), Run(|operator, input, _| Ok(operator.stop_all(input.chat)))),
    (command("pause", "", "Start no more tasks, in any chat"), Run(|operator, _, _| operator.pause(true))),
    (command("resume", "", "Start waiting tasks again"), Run(|operator, _, _| operator.pause(false))),
    (command("workers", "", "Show running and waiting tasks, and their limits"), Run(|operator, input, _| Ok(Reply::of(operator.workers(input.chat))))),
    (command("subagents", "", "Show the subagents seen in this chat's tasks"), Run(|operator, input, _| Ok(operator.list_subagents(input.chat)))),
    (command("tools", "", "Show the configured tools and extensions"), Run(|operator, _, _| Ok(operator.tools()))),
    (command("plan", "", "Explain how the bot works"), Run(|_, _, _| Ok(about::plan()))),
    (command("sessions", "", "List Gemini's saved sessions of this folder"), Gemini(&["--list-sessions"])),
    (command("delete_session", "ID-OR-NUMBER", "Delete a saved session"), Gemini(&[super::manage::DELETE_SESSION])),
    (command("mcp", "", "List Gemini's MCP servers"), Gemini(&["mcp", "list"])),
    (command("extensions", "", "List Gemini's extensions"), Gemini(&["extensions", "list"])),
    (command("skills", "", "List Gemini's skills"), Gemini(&["skills", "list"])),
    (command("skill_link", "PATH", "Link a skill from a folder"), Gemini(&["skills", "link"])),
    (command("skill_install", "GIT-URL-OR-PATH", "Install a skill"), Gemini(&["skills", "install"])),
    (command("skill_enable", "NAME", "Switch a skill on"), Gemini(&["skills", "enable"])),
    (command("skill_disable", "NAME", "Switch a skill off"), Gemini(&["skills", "disable"])),
    (command("skill_uninstall", "NAME", "Remove a skill"), Gemini(&["skills", "uninstall"])),
];

/// Every command that a chat with the operator takes.
pub fn menu() -> impl Iterator<Item = &'static Command> {
    commands::COMMANDS.iter().chain(COMMANDS.iter().map(|(command, _)| command))
}

impl Operator {
    /// `None` leaves the command to the hub.
    pub(super) fn command(self: &Arc<Self>, input: &Input, name: &str, argument: &str) -> Result<Option<Reply>> {
        let Some((command, action)) = COMMANDS.iter().find(|(command, _)| command.name == name) else {
            return Ok(match name {
                "help" => Some(Reply::of(commands::help(menu()))),
                "status" => Some(Reply::of([self.hub.status().blocks(), self.status(input.chat)?].concat())),
                "stop" => self.stop_own_work(input, argument)?,
                _ => None,
            });
        };
        let needs_argument = command.arguments.starts_with(|first: char| first != '[');
        ensure!(!needs_argument || !argument.is_empty(), "the usage is /{name} {}", command.arguments);
        match action {
            Run(run) => run(self, input, argument),
            Gemini(words) => self.manage(input.chat, words, Some(argument).filter(|_| needs_argument)),
        }
        .map(Some)
    }

    fn greet(&self, chat: i64) -> Result<Reply> {
        let greeting = "Send a message, a photo, a voice note or a document, and Gemini answers. What it wants to run \
                        comes here for your approval. /help lists the commands.";
        Ok(Reply::of(vec![
            Block::Title("Gemini Shadow".into()),
            Block::Text(greeting.into()),
            self.describe_target(chat)?,
        ]))
    }

    fn cancel(&self, input: &Input, id: &str) -> Result<Reply> {
        let replied_to = input.sender.session.as_deref().filter(|id| super::board::number_of(id).is_some());
        match Some(id).filter(|id| !id.is_empty()).or(replied_to) {
            Some(id) => self.cancel_task(&self.task(input.chat, id)?).map(|()| Reply::default()),
            None => {
                ensure!(self.unanswered(input.chat) > 0, "no turn is running; for a task, the usage is /cancel ID");
                Ok(self.stop_chat(input.chat))
            }
        }
    }

    fn stop_all(&self, chat: i64) -> Reply {
        let turn = if self.stop_turns(chat) > 0 { ", and this chat's turn" } else { "" };
        let count = self.cancel_all(chat);
        Reply::text(format!("Cancelling {}{turn}.", text::counted(count, "task")))
    }
}
