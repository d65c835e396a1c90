//! The IRC channel: one nick for the whole daemon, obeying the accounts on its allowlist.

pub(super) mod board;
mod card;
pub(super) mod strangers;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use self::board::{Board, Rules};
use self::strangers::Strangers;
use crate::config;
use crate::hub::commands::{self, Reply, Sender};
use crate::hub::{Event, Events, Hub, Link, Mode, Notice, Person, Session, SessionKind};
use crate::irc::{self, Client, Heard, Lane, Outbox, names};

const MAX_NOTICE_LINES: usize = 12;
const MAX_WAITING_COMMANDS: usize = 64;
const FAREWELL: Duration = Duration::from_millis(1500);

struct Channel {
    hub: Arc<Hub>,
    operators: Vec<String>,
    outbox: Arc<Outbox>,
    board: Board,
    strangers: Strangers,
    commands: Commands,
}

pub async fn run(settings: config::Irc, link: Link, events: &mut Events) -> Result<()> {
    let config::Irc { connection, channels, operators, max_card_lines, patience } = settings;
    let (hub, nick) = (link.hub.clone(), connection.nick.clone());
    let mut client = Client::start(connection, channels.clone());
    let outbox = client.outbox.clone();
    let standing_fault = operators.is_empty().then(|| config::Irc::NO_OPERATORS.to_owned());
    let rules = Rules { channels, operators: operators.clone(), max_card_lines, patience, standing_fault };
    let mut channel = Channel {
        board: Board::new(link, outbox.clone(), nick, rules),
        commands: Commands::start(outbox.clone()),
        strangers: Strangers::default(),
        hub,
        operators,
        outbox,
    };
    loop {
        tokio::select! {
            event = events.next() => match event {
                Some(event) => channel.show(&event),
                None => break,
            },
            event = client.next() => {
                channel.board.follow_chat(&event);
                if let irc::Event::Heard(heard) = event {
                    channel.hear(&heard);
                }
            }
            () = channel.board.watch_outage() => {}
        }
    }
    client.close(FAREWELL).await;
    Ok(())
}

impl Channel {
    fn show(&mut self, event: &Event) {
        match event {
            Event::Announcement(blocks) => {
                self.board.tell(Lane::Replies, &board::bounded(blocks.to_vec(), MAX_NOTICE_LINES));
            }
            // Whoever is at the desk sees it all there, and the bot's own sessions are private chats.
            Event::Notice(session, notice) if session.kind != SessionKind::Bot && self.hub.mode() == Mode::Away => {
                self.board.tell(Lane::Notices, &describe(session, notice));
            }
            _ => {}
        }
        self.board.follow_hub(event);
    }

    fn hear(&mut self, heard: &Heard) {
        let nick = &self.board.nick.clone();
        let addressed = names::addressed(&heard.text, nick);
        let is_bare_answer = self.board.is_answered_by(&heard.text);
        if heard.channel.is_some() && !is_bare_answer && !names::mentions(&heard.text, nick) {
            return;
        }
        let Some(account) = heard.account.as_ref().filter(|account| names::is_listed(account, &self.operators)) else {
            let why = match heard.account {
                _ if self.operators.is_empty() => config::Irc::NO_OPERATORS,
                Some(_) => "that account is not among `irc.operators`",
                None => "a nick proves nothing; log in to an operator's account",
            };
            // Talk about us needs no reply.
            if addressed.is_some() || is_bare_answer || heard.channel.is_none() {
                self.strangers.turn_away(&heard.nick, heard.origin(), &self.outbox, why);
            }
            return;
        };
        let (person, message) = (Person::new(account, "on IRC"), as_command(addressed.unwrap_or(&heard.text)));
        let is_pending = commands::parse(&message).is_some_and(|(name, _)| name == "pending");
        if self.board.take_answer(&message, &person, heard.origin())
            || is_pending && self.board.show_all(heard.origin())
        {
            return;
        }
        let hub = self.hub.clone();
        self.commands.run(heard.origin(), nick, async move {
            let reply = commands::run(&hub, &Sender { person, session: None }, &message).await;
            if reply.session.as_deref().is_some_and(crate::operator::is_own) {
                return commands::Reply::text(
                    "That is a private chat with the bot. Name a terminal session, as /status lists them.",
                );
            }
            reply
        });
    }
}

/// IRC programs keep a leading `/` for themselves, so `!status` is `/status` too.
fn as_command(message: &str) -> String {
    let slashed = message.strip_prefix('!').map(|rest| format!("/{rest}"));
    let is_known = |text: &String| {
        commands::parse(text).is_some_and(|(name, _)| commands::COMMANDS.iter().any(|command| command.name == name))
    };
    slashed.filter(is_known).unwrap_or_else(|| message.to_owned())
}

fn describe(session: &Session, notice: &Notice) -> String {
    let label = format!("[{} · {}]", session.project_name(), session.label);
    match (notice, notice.blocks(session)) {
        (Notice::Activity { line, .. }, _) => format!("{label} {line}"),
        (_, Some(mut blocks)) => {
            blocks.retain(|block| *block != session.heading());
            format!("{label} {}", board::bounded(blocks, MAX_NOTICE_LINES))
        }
        (_, None) => String::new(),
    }
}

type Work = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;

/// Runs commands one after another, so that messages keep their order while no verdict waits behind them.
struct Commands {
    outbox: Arc<Outbox>,
    queue: mpsc::Sender<Work>,
    _worker: AbortOnDropHandle<()>,
}

impl Commands {
    fn start(outbox: Arc<Outbox>) -> Self {
        let (queue, mut waiting) = mpsc::channel::<Work>(MAX_WAITING_COMMANDS);
        let worker = tokio::spawn(async move {
            while let Some(work) = waiting.recv().await {
                work.await;
            }
        });
        Self { outbox, queue, _worker: AbortOnDropHandle::new(worker) }
    }

    /// The reply goes to `origin`.
    fn run(&self, origin: &str, nick: &str, command: impl Future<Output = Reply> + Send + 'static) {
        let (outbox, target, nick) = (self.outbox.clone(), origin.to_owned(), nick.to_owned());
        let work = async move { board::reply(&outbox, &target, &nick, command.await) };
        if self.queue.try_send(Box::pin(work)).is_err() {
            self.outbox.say(Lane::Replies, origin, "Not done: too many messages are waiting; send it again later.");
        }
    }
}
