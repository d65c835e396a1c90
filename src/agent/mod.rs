//! `gemini-agent`: a bot that lives in IRC and answers with a model. It has no tools, and needs no daemon.

mod history;
mod model;
mod options;
mod rate;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::task::JoinSet;

use self::history::History;
use self::model::Model;
pub use self::options::Options;
use self::rate::{Rate, Turn};
use crate::config::Variables;
use crate::irc::{Client, Event, Heard, Lane, Outbox, names, wrap};
use crate::{http, platform, text};

const FAREWELL: Duration = Duration::from_secs(2);

struct Agent {
    nick: String,
    outbox: Arc<Outbox>,
    model: Arc<Model>,
    history: History,
    rate: Rate,
    max_lines: usize,
    asked: JoinSet<(Question, Result<String>)>,
}

struct Question {
    conversation: String,
    /// Where the answer goes, and what it starts with.
    target: String,
    address: String,
}

pub fn run() -> Result<ExitCode> {
    let runtime = platform::runtime()?;
    let result = runtime.block_on(serve(Options::of_this_process(), Variables::of_this_process()));
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

async fn serve(options: Options, variables: Variables) -> Result<()> {
    let mut termination = std::pin::pin!(platform::termination()?);
    let (settings, channels, source) = (options.irc(&variables)?, options.channels()?, options.source(&variables)?);
    let model = Arc::new(Model { http: http::client(None).await?, source, timeout: options.timeout() });
    let nick = settings.nick.clone();
    let mut client = Client::start(settings, channels);
    let mut agent = Agent {
        nick,
        outbox: client.outbox.clone(),
        model,
        history: History::default(),
        rate: Rate::new(options.replies_per_minute.into()),
        max_lines: options.max_lines.into(),
        asked: JoinSet::new(),
    };
    let mut has_been_up = false;
    loop {
        tokio::select! {
            () = &mut termination => break,
            Some(Ok((question, reply))) = agent.asked.join_next() => agent.answer(&question, reply),
            event = client.next() => match event {
                Event::Heard(heard) => agent.hear(&heard),
                Event::Named(nick) => (agent.nick, has_been_up) = (nick, true),
                Event::Joined(channel) => log(&format!("joined {channel} as {}", agent.nick)),
                Event::Down { cause, rejected: true, .. } if !has_been_up => bail!(cause),
                Event::Down { cause, .. } => log(&format!("{cause}; trying again")),
                Event::Out { cause, .. } | Event::Muted { cause, .. } => log(&cause),
                Event::Arrived { .. } | Event::Sent { .. } | Event::Alive => {}
            },
        }
    }
    client.close(FAREWELL).await;
    Ok(())
}

impl Agent {
    fn hear(&mut self, heard: &Heard) {
        let (sender, text) = heard.bridged().unwrap_or((&heard.nick, &heard.text));
        // With the account in it, whoever takes a nick later does not inherit its conversation.
        let peer = || format!("{} {}", heard.nick.to_ascii_lowercase(), heard.account.as_deref().unwrap_or_default());
        let conversation = heard.channel.clone().unwrap_or_else(peer);
        self.history.add(&conversation, "User", sender, text);

        let is_bot = names::is_agent(sender) || names::is_service(sender) || sender.eq_ignore_ascii_case(&self.nick);
        if is_bot || heard.channel.is_some() && !names::mentions(text, &self.nick) {
            return;
        }
        let address = if heard.channel.is_some() { format!("{sender}: ") } else { String::new() };
        let question = Question { conversation, target: heard.origin().to_owned(), address };
        match self.rate.take(sender, Instant::now()) {
            Turn::Granted => {
                let (model, prompt) = (self.model.clone(), self.history.prompt(&question.conversation, &self.nick));
                self.asked.spawn(async move { (question, model.complete(&prompt).await) });
            }
            Turn::Refused { is_news: true } => _ = self.say(&question, "Too many questions; ask again in a minute."),
            Turn::Refused { is_news: false } => {}
        }
    }

    /// The cause of a failure goes to the log only: a channel is no place for it.
    fn answer(&mut self, question: &Question, reply: Result<String>) {
        match reply {
            Ok(reply) => {
                let said = self.say(question, reply.trim());
                self.history.add(&question.conversation, "Assistant", &self.nick, &said);
            }
            Err(error) => {
                log(&format!("no reply for {}: {error:#}", question.target));
                self.say(question, "Sorry, I got no answer from the model. My log says why.");
            }
        }
    }

    /// Returns as much of the text as was said.
    fn say(&self, question: &Question, text: &str) -> String {
        let width = wrap::width_for(&question.target) - question.address.len();
        let said = wrap::at_most(wrap::exactly(text, width), self.max_lines, "[reply truncated]");
        self.outbox.say(Lane::Replies, &question.target, &format!("{}{said}", question.address));
        said
    }
}

fn log(line: &str) {
    let _ = writeln!(std::io::stderr(), "gemini-agent: {}", text::safe_preview(line, 600));
}
