//! Chat commands that run one of Gemini's own subcommands.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::{Operator, Output, chat};
use crate::feed;
use crate::gemini::subcommand::{Ending, Printed, Subcommand};
use crate::hub::commands::Reply;
use crate::text::{self, Block};

pub const DELETE_SESSION: &str = "--delete-session";
const TIMEOUT: Duration = Duration::from_secs(30);

impl Operator {
    /// The whole argument is one word.
    pub(super) fn manage(self: &Arc<Self>, chat: i64, words: &'static [&str], argument: Option<&str>) -> Result<Reply> {
        // Such as `--consent`, which would answer for the user.
        ensure!(argument.is_none_or(|it| !it.starts_with('-')), "the argument may not start with a dash");
        let (operator, folder) = (self.clone(), self.folder(chat)?);
        let argument =
            argument.map(|it| if it.starts_with('~') { self.locate(it).display().to_string() } else { it.into() });
        self.in_background(chat, async move {
            let event = |entry: feed::Entry| entry.with("chat", chat).with("command", words.join(" "));
            event(feed::info("gemini_command_start")).emit();
            let began = Instant::now();
            let result = operator.run_gemini(chat, &folder, words, argument.as_deref()).await;
            let entry = result
                .as_ref()
                .err()
                .map_or_else(|| feed::info("gemini_command_done"), |error| feed::error("gemini_command_error", error));
            event(entry).with("duration_ms", began.elapsed().as_millis() as u64).emit();
            Ok(Output::Reply(match result?.as_str() {
                "" => Reply::text("Done. Gemini printed nothing."),
                printed => Reply::of(vec![Block::Code { language: "", text: text::safe_prose(printed) }]),
            }))
        })
    }

    /// For a command that takes a while, and answers when it is done.
    pub(super) fn in_background(
        self: &Arc<Self>,
        chat: i64,
        work: impl Future<Output = Result<Output>> + Send + 'static,
    ) -> Result<Reply> {
        let place = self.errands.clone().try_acquire_owned().ok();
        let place = place.context("too many commands are still running; wait for them, or answer their cards")?;
        let operator = self.clone();
        self.work.spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            let output = work.await.unwrap_or_else(|error| {
                Output::Reply(Reply::of(vec![
                    Block::Text("Not done.".into()),
                    super::field("Cause", chat::cause(&error)),
                ]))
            });
            drop(place);
            operator.emit(chat, output);
        }));
        Ok(Reply::default())
    }

    pub(super) fn command_timeout(&self) -> Duration {
        TIMEOUT.min(self.hub.config().operator.turn_timeout)
    }

    async fn run_gemini(&self, chat: i64, folder: &Path, words: &[&str], argument: Option<&str>) -> Result<String> {
        // Gemini reads an unknown id that starts with digits as a number in its list, and deletes that session.
        if let ([DELETE_SESSION], Some(id)) = (words, argument.filter(|id| id.parse::<u32>().is_err())) {
            let listing = self.run_subcommand(chat, folder, &["--list-sessions"]).await?;
            let is_listed = listing.lines().any(|line| line.ends_with(&format!(" [{id}]")));
            ensure!(is_listed, "this folder has no such session; /sessions lists them");
        }
        let printed = self.run_subcommand(chat, folder, &[words, argument.as_slice()].concat()).await?;
        if argument.is_some() {
            self.outdate_sessions();
        }
        Ok(printed)
    }

    async fn run_subcommand(&self, chat: i64, folder: &Path, words: &[&str]) -> Result<String> {
        let (surroundings, _) = self.surroundings(folder)?;
        let process = surroundings.start(&self.gemini(&surroundings)?, words)?;
        let mut command = Subcommand::new(process, self.command_timeout());
        if !matches!(words, ["skills", _, _]) {
            command = command.without_input();
        }
        let printed = self.advance_with_consent(chat, folder, &mut command).await;
        command.process.end().await;
        let printed = printed?;
        if printed.ending == Ending::Failure {
            bail!("Gemini failed: {}", text::safe_preview(&printed.all(), 800));
        }
        Ok(printed.all())
    }

    async fn advance_with_consent(&self, chat: i64, folder: &Path, command: &mut Subcommand) -> Result<Printed> {
        let printed = command.advance().await?;
        if printed.ending != Ending::Question {
            return Ok(printed);
        }
        self.give_up_stamps(&command.process).await;
        let terms = Block::Code { language: "", text: text::safe_code(&printed.all()) };
        self.confirm(&(chat::name(chat) + chat::ASIDE), folder, "Add this skill?", vec![terms])
            .await
            .context("no skill was added")?;
        command.consent().await?;
        command.advance().await
    }
}
