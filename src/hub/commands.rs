//! The chat commands, the same on every channel that carries text.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use chrono::Local;

use super::{Answer, Card, Control, Hub, Instruction, Mode, Person, Session, SessionKind};
use crate::store::Speaker;
use crate::text::{self, Block};

const HISTORY_LINES: u32 = 12;
const RULES_PER_PAGE: usize = 20;

pub struct Command {
    pub name: &'static str,
    pub arguments: &'static str,
    pub help: &'static str,
}

pub const COMMANDS: &[Command] = &[
    Command { name: "status", arguments: "", help: "Sessions, channels and mode" },
    Command { name: "pending", arguments: "", help: "Show the waiting requests again" },
    Command { name: "history", arguments: "[SESSION]", help: "A session's latest prompts and replies" },
    Command { name: "say", arguments: "[SESSION] TEXT", help: "Send a message to a terminal session" },
    Command { name: "interrupt", arguments: "[SESSION] TEXT", help: "Stop the turn, then send a message" },
    Command { name: "stop", arguments: "[SESSION]", help: "Interrupt a turn" },
    Command { name: "screen", arguments: "[SESSION]", help: "Show the screen of a gemini-relay session" },
    Command { name: "rules", arguments: "[PAGE]", help: "List the Always Allow rules" },
    Command { name: "revoke", arguments: "RULE", help: "Remove a rule" },
    Command { name: "desk", arguments: "[DURATION]", help: "Leave approvals to Gemini's own terminal" },
    Command { name: "away", arguments: "", help: "Send approvals here again" },
    Command { name: "help", arguments: "", help: "List the commands" },
];

/// Who sent a command, and the session that their message answers, if any.
pub struct Sender {
    pub person: Person,
    pub session: Option<String>,
}

#[derive(Default)]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub buttons: Vec<Button>,
    /// Requests to show again, each with its choices.
    pub cards: Vec<Arc<Card>>,
    /// The session that a message in answer to this reply is for.
    pub session: Option<String>,
}

/// A command on offer. A channel without buttons prints the command.
pub struct Button {
    pub label: String,
    pub command: String,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(vec![Block::Text(text.into())])
    }

    pub fn of(blocks: Vec<Block>) -> Self {
        Self { blocks, ..Self::default() }
    }

    pub fn refusal(error: &anyhow::Error) -> Self {
        Self::text(format!("Not done: {}.", text::safe_preview(&format!("{error:#}"), 600)))
    }
}

/// The lower-case name and the argument of `/name@bot argument`.
pub fn parse(message: &str) -> Option<(String, &str)> {
    let (word, argument) = first_word(message.trim().strip_prefix('/')?);
    let name = word.split('@').next()?;
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then(|| (name.to_ascii_lowercase(), argument))
}

/// Runs a command. Any other text steers a session.
pub async fn run(hub: &Arc<Hub>, sender: &Sender, message: &str) -> Reply {
    let result = match parse(message) {
        Some((name, argument)) => command(hub, sender, &name, argument).await,
        None => for_session(hub, sender, "say", None, message.trim()).await,
    };
    result.unwrap_or_else(|error| Reply::refusal(&error))
}

pub fn help<'a>(commands: impl IntoIterator<Item = &'a Command>) -> Vec<Block> {
    let line = |command: &Command| {
        let usage = format!("/{} {}", command.name, command.arguments);
        Block::Text(format!("{}: {}", usage.trim_end(), command.help))
    };
    commands.into_iter().map(line).collect()
}

async fn command(hub: &Arc<Hub>, sender: &Sender, name: &str, argument: &str) -> Result<Reply> {
    let person = &sender.person;
    // The hub's announcement confirms a change of rule or mode, so those need no reply.
    match name {
        "help" | "start" => Ok(Reply::of(help(COMMANDS))),
        "status" => Ok(Reply::of(hub.status().blocks())),
        "pending" => Ok(match hub.pending() {
            cards if cards.is_empty() => Reply::text("Nothing is waiting for an answer."),
            cards => Reply { cards, ..Reply::default() },
        }),
        "history" => history(hub, sender, argument),
        "rules" => rules(hub, argument),
        "revoke" => {
            let id = argument.parse().ok().context("give a rule's number, as /rules shows it")?;
            hub.revoke_rule(id, person).map(|_| Reply::default())
        }
        "desk" => {
            let stay = (!argument.is_empty()).then(|| Mode::parse_stay(argument)).transpose()?;
            hub.set_mode(Mode::desk_for(stay)?, person).map(|()| Reply::default())
        }
        "away" => hub.set_mode(Mode::Away, person).map(|()| Reply::default()),
        "say" | "interrupt" | "stop" | "screen" => {
            let (word, rest) = first_word(argument);
            // A picker's button says `session:ID`, so that a session which has ended is not taken for text.
            match (word.strip_prefix("session:"), terminals(hub).into_iter().find(|session| session.label == word)) {
                (_, Some(session)) => for_session(hub, sender, name, Some(&session.id), rest).await,
                (Some(id), _) => for_session(hub, sender, name, Some(id), rest).await,
                _ => for_session(hub, sender, name, None, argument).await,
            }
        }
        _ => bail!("there is no command /{}; /help lists them", text::preview(name, 40)),
    }
}

/// Reads `approve ID`, `always ID`, `deny ID reason`, `desk ID` or `answer ID text`, for channels without buttons.
pub fn parse_answer(message: &str) -> Option<(&str, Answer)> {
    let (verb, rest) = first_word(message.trim());
    let (id, rest) = first_word(rest);
    let answer = match (verb.trim_start_matches('/').to_ascii_lowercase().as_str(), rest) {
        ("approve", "") => Answer::Approve,
        ("always", "") => Answer::Always,
        ("desk", "") => Answer::Desk,
        ("deny", reason) => Answer::Deny(Some(reason.to_owned())),
        ("answer", reply) => Answer::Reply(reply.to_owned()),
        _ => return None,
    };
    Card::could_be_id(id).then_some((id, answer))
}

/// The sessions that run in someone's terminal.
pub fn terminals(hub: &Hub) -> Vec<Arc<Session>> {
    hub.sessions().into_iter().filter(|session| session.kind != SessionKind::Bot).collect()
}

async fn for_session(hub: &Hub, sender: &Sender, name: &str, named: Option<&str>, text: &str) -> Result<Reply> {
    let control = match (name, text) {
        ("say" | "interrupt", "") => bail!("give the message too: /{name} [SESSION] TEXT"),
        ("say", _) => Control::Say(Instruction::new(&sender.person, text)),
        ("interrupt", _) => Control::SayNow(Instruction::new(&sender.person, text)),
        ("stop", "") => Control::Stop,
        ("screen", "") => Control::Screen,
        _ => bail!("there is no such session; /status lists them"),
    };
    let sessions = terminals(hub);
    let session = match (named.or(sender.session.as_deref()), sessions.as_slice()) {
        (Some(id), _) => sessions.iter().find(|session| session.id == id).context("that session has ended")?,
        (None, []) => bail!("no Gemini session is running in a terminal"),
        (None, [only]) => only,
        (None, _) => {
            let button = |session: &Arc<Session>| Button {
                label: session.short_name(),
                command: format!("/{name} session:{} {text}", session.id).trim_end().to_owned(),
            };
            return Ok(Reply { buttons: sessions.iter().map(button).collect(), ..Reply::text("For which session?") });
        }
    };
    let shows_screen = matches!(control, Control::Screen);
    let response = hub.control(session, control).await?;
    let response = if shows_screen {
        Block::Code { language: "", text: text::safe_prose(&response) }
    } else {
        Block::Text(response)
    };
    Ok(Reply { session: Some(session.id.clone()), ..Reply::of(vec![session.heading(), response]) })
}

fn history(hub: &Hub, sender: &Sender, argument: &str) -> Result<Reply> {
    let wanted = if argument.is_empty() { sender.session.as_deref().unwrap_or_default() } else { argument };
    let Some(session) = hub.store.latest_session_in_history(wanted)? else {
        return Ok(Reply::text(format!(
            "No history. Prompts and replies are kept for {} days.",
            hub.config().history_days
        )));
    };
    let mut blocks = vec![Block::Title(format!("History of session {}", Session::label_of(&session)))];
    for line in hub.store.history(&session, HISTORY_LINES)? {
        let speaker = if line.speaker == Speaker::User { "You" } else { "Gemini" };
        blocks.push(Block::Text(format!("{speaker}, {}", line.at.with_timezone(&Local).format("%a %H:%M"))));
        blocks.push(Block::Quote(line.text));
    }
    Ok(Reply { session: Some(session), ..Reply::of(blocks) })
}

fn rules(hub: &Hub, argument: &str) -> Result<Reply> {
    let mut rules = hub.store.rules(None)?;
    if rules.is_empty() {
        return Ok(Reply::text("No rules yet. Always Allow on a card makes one."));
    }
    rules.reverse();
    let pages = rules.len().div_ceil(RULES_PER_PAGE);
    let page = argument.parse().unwrap_or(1).clamp(1, pages);
    let mut reply = Reply::of(vec![Block::Title(format!("Rules, newest first (page {page} of {pages})"))]);
    for rule in rules.iter().skip((page - 1) * RULES_PER_PAGE).take(RULES_PER_PAGE) {
        let project = text::visible_line(&rule.project.file_name().unwrap_or_default().to_string_lossy());
        let value = format!("{} · {project}", text::preview(&rule.to_string(), 140));
        reply.blocks.push(Block::Code { language: "", text: value });
        reply.buttons.push(Button { label: format!("Revoke {}", rule.id), command: format!("/revoke {}", rule.id) });
    }
    if page < pages {
        reply.buttons.push(Button { label: "Older rules".into(), command: format!("/rules {}", page + 1) });
    }
    Ok(reply)
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
