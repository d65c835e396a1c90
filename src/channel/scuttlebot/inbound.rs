//! What a presence does with the messages that it hears.

use anyhow::{Context, Result, ensure};

use super::audience::{Role, Speech};
use super::presence::Presence;
use super::subject::Subject;
use crate::channel::irc::board;
use crate::feed;
use crate::hub::commands::{self, Reply};
use crate::hub::{Control, Person};
use crate::irc::{Heard, names};
use crate::text::{self, Block};

const MAX_CHANNELS: usize = 32;
const HELP: &str = "Mention me to steer the session. Commands: /join #CHANNEL, /part #CHANNEL, /channels, /pending, \
    and under gemini-relay /stop and /screen.";

impl Presence {
    pub async fn hear(&mut self, heard: &Heard) {
        let (account, nick) = (self.account.clone(), self.board.nick.clone());
        let (speech, Some(channel)) = (Speech::of(heard, account.settings.transport), &heard.channel) else { return };
        if names::is_service(speech.sender) || speech.sender.eq_ignore_ascii_case(&account.nick) {
            return;
        }
        if speech.role(&account.settings) == Role::Operator {
            self.handoffs.refill(channel);
        }
        let is_named = [&nick, &account.nick].iter().any(|nick| names::mentions(speech.text, nick));
        let group = speech.group(&account.nick, &account.settings.agent_type);
        if !is_named && group.is_none() && !self.board.is_answered_by(speech.text) {
            return;
        }
        let addresses = [Some(nick.as_str()), Some(&account.nick), group.map(|group| &group[1..])];
        let message = addresses.into_iter().flatten().find_map(|name| names::addressed(speech.text, name));

        let reply = match self.present_role(&speech) {
            Role::Stranger(why) if is_named && message.is_some() => {
                return self.strangers.turn_away(speech.sender, channel, &self.client.outbox, why);
            }
            Role::Agent if is_named && self.handoffs.take(channel, account.settings.handoff_budget) => {
                // No reply, which the other agent might take for a new message.
                feed::or_report("scuttlebot_error", self.steer(channel, &speech, None, true).await);
                return;
            }
            Role::Stranger(_) | Role::Agent => return,
            Role::Operator => {
                self.obey(channel, &speech, message.unwrap_or(speech.text), group.filter(|_| !is_named)).await
            }
        };
        let channels = account.channels();
        let target = channels.iter().find(|joined| *joined == channel).unwrap_or(&channels[0]);
        board::reply(&self.client.outbox, target, &nick, reply.unwrap_or_else(|error| Reply::refusal(&error)));
    }

    /// By the settings as they are now, so that someone taken off the list is not obeyed once more.
    fn present_role(&self, speech: &Speech) -> Role {
        let settings = self.subject.settings(&self.hub).ok().flatten();
        if settings.as_ref() != Some(&self.account.settings) {
            self.outdated.notify_one();
        }
        settings.map_or(Role::Stranger("my settings are off or need fixing"), |settings| speech.role(&settings))
    }

    /// `message` is what follows the address. `group` is given if only a group was mentioned.
    async fn obey(&mut self, channel: &str, speech: &Speech<'_>, message: &str, group: Option<&str>) -> Result<Reply> {
        let person = Person::new(speech.sender, if speech.is_proven { "on IRC" } else { "in scuttlebot's chat" });
        let is_for_another =
            group.is_some() && commands::parse_answer(message).is_some() && !self.board.is_answered_by(message);
        if is_for_another || self.board.take_answer(message, &person, channel) {
            return Ok(Reply::default());
        }
        let command = commands::parse(message);
        Ok(match command.as_ref().map(|(name, argument)| (name.as_str(), *argument)) {
            Some((name @ ("join" | "part"), argument)) => Reply::text(self.change_channels(argument, name == "join")?),
            Some(("channels", "")) => Reply::text(format!("channels: {}", self.account.channels().join(", "))),
            Some(("help", "")) => Reply::text(HELP),
            Some(("pending", "")) if self.board.show_all(channel) => Reply::default(),
            Some(("pending", "")) => Reply::text("Nothing is waiting for an answer."),
            Some(("stop", "")) => Reply::text(self.subject.control(&self.hub, Control::Stop).await?),
            Some(("screen", "")) => {
                let screen = self.subject.control(&self.hub, Control::Screen).await?;
                Reply::of(vec![Block::Quote(text::redact_output(&screen).into_owned())])
            }
            _ => {
                let response = self.steer(channel, speech, group, false).await?;
                // A whole fleet need not confirm.
                if group.is_some() { Reply::default() } else { Reply::text(response) }
            }
        })
    }

    async fn steer(&self, channel: &str, speech: &Speech<'_>, group: Option<&str>, is_agent: bool) -> Result<String> {
        let text = match (group, &self.subject) {
            // At its prompt, Gemini would take `@all` for files to attach.
            (Some(group), Subject::Terminal(_)) => speech.text.replace(group, &format!("\\{group}")),
            _ => speech.text.to_owned(),
        };
        let instruction = self.subject.instruction(channel, speech.sender, &text, is_agent);
        let control = if self.account.settings.interrupts { Control::SayNow } else { Control::Say };
        self.subject.control(&self.hub, control(instruction)).await
    }

    fn change_channels(&mut self, name: &str, joins: bool) -> Result<String> {
        let channel = names::channel(name).context("name one channel, such as #ops")?;
        let present = self.account.channels();
        if joins {
            ensure!(present.len() < MAX_CHANNELS, "a session is in at most {MAX_CHANNELS} channels");
        } else {
            ensure!(channel != present[0], "{channel} is the control channel, which cannot be left");
            ensure!(present.contains(&channel), "this session is not in {channel}");
            self.board.forget(&channel);
        }
        self.account.save(|saved| {
            saved.moves.insert(channel.clone(), joins);
            // What is said while we are away is not for us.
            saved.cursors.retain(|name, _| joins || *name != channel);
        });
        self.client.channels.send_replace(self.account.channels());
        feed::or_report("scuttlebot_error", self.write_state_file());
        let account = self.account.clone();
        tokio::spawn(async move { account.report_channels().await });
        Ok(format!("{} {channel}", if joins { "joined" } else { "parted" }))
    }
}
