//! One prompt and its answer, for a chat or for a task.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use super::progress::Progress;
use super::session::Worker;
use super::{Operator, Output, field};
use crate::feed;
use crate::gemini::acp::{Event, Part, Update};
use crate::text::{self, Block};

/// A turn that is over sooner sends nothing but its answer.
const QUIET_START: Duration = Duration::from_millis(400);
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
const TYPING_EVERY: Duration = Duration::from_secs(4);
/// A process that shares a terminal's stamp is replaced by one that does not.
const START_ATTEMPTS: usize = 3;
const MAX_ANSWER_BYTES: usize = 8 << 20;

pub struct Turn<'a> {
    pub chat: i64,
    pub task: Option<&'a str>,
    /// Whether it continues the chat's session, rather than one of its own.
    pub in_chat: bool,
    pub folder: &'a Path,
    pub text: &'a str,
    /// What goes with the text, such as a photo.
    pub extras: Vec<Part>,
    pub cancel: &'a CancellationToken,
}

impl Turn<'_> {
    fn title(&self) -> String {
        self.task.map_or_else(|| "Gemini".into(), |id| format!("Task {id}"))
    }

    fn event(&self, entry: feed::Entry) -> feed::Entry {
        self.task.iter().fold(entry.with("chat", self.chat), |entry, id| entry.with("id", *id))
    }
}

impl Operator {
    /// Returns the answer, or `None` if the turn was cancelled. `slot` keeps the worker, unless the turn went wrong.
    pub(super) async fn run_turn(&self, slot: &mut Option<Worker>, mut turn: Turn<'_>) -> Option<Result<String>> {
        let (began, mut progress) = (Instant::now(), Progress::default());
        if turn.in_chat {
            self.dismiss(slot.take_if(|worker| !self.serves_chat(worker, turn.chat, turn.folder))).await;
        }
        let cancel = turn.cancel;
        let ending = cancel.run_until_cancelled(self.attempt(slot, &mut turn, &mut progress)).await;
        progress.finish(&turn.title());
        let entry = match &ending {
            Some(Ok(())) => feed::info("gemini_done").with("chars", progress.answer.chars().count()),
            Some(Err(error)) => feed::error("gemini_error", error),
            None => feed::info("gemini_cancelled"),
        };
        turn.event(entry).with("duration_ms", began.elapsed().as_millis() as u64).emit();
        match (&ending, slot.as_ref()) {
            (Some(Ok(())), Some(worker)) => {
                self.note_working(worker, false);
                self.hub.end_turn(&worker.session, &progress.answer);
            }
            _ => self.dismiss(slot.take()).await,
        }
        if matches!(ending, Some(Err(_))) && !progress.answer.trim().is_empty() {
            let heading = Block::Text(format!("{} got this far:", turn.title()));
            self.tell(turn.chat, vec![heading, super::chat::answer_block(&progress.answer)]);
        }
        Some(ending?.map(|()| progress.answer))
    }

    async fn attempt(&self, slot: &mut Option<Worker>, turn: &mut Turn<'_>, progress: &mut Progress) -> Result<()> {
        let config = self.hub.config();
        let settings = &config.operator;
        let resumes = settings.resume_sessions && self.continues_chat(turn)?;
        let resume = self.memory(turn.chat)?.session.filter(|_| resumes);
        (turn.event(feed::info("gemini_start")).with("user", turn.chat).with("output", "acp"))
            .with("session", if resume.is_some() { "present" } else { "new" })
            .with("prompt_chars", turn.text.chars().count())
            .content("preview", turn.text)
            .emit();
        let worker = match slot {
            Some(worker) => worker,
            None => self.start_worker(slot, turn, resume.as_deref()).await?,
        };
        self.note_working(worker, true);
        self.hub.begin_turn(&worker.session, turn.text);
        // Gemini would take text that starts with `/` or `$` for one of its own commands.
        let mut prompt = vec![Part::Text(format!("User: {}", turn.text))];
        prompt.append(&mut turn.extras);
        prompt.push(Part::Text(format!(
            "\n\n(Standing instructions: {} Your answer is shown in Telegram, so use only simple Markdown.)",
            settings.instruction
        )));
        let limit = if turn.task.is_some() { settings.task_timeout } else { settings.turn_timeout };
        self.converse(worker, turn, &prompt, limit, progress).await
    }

    async fn start_worker<'a>(
        &self,
        slot: &'a mut Option<Worker>,
        turn: &Turn<'_>,
        resume: Option<&str>,
    ) -> Result<&'a mut Worker> {
        let name = turn.task.filter(|_| !turn.in_chat).map_or_else(|| super::chat::name(turn.chat), str::to_owned);
        let mut attempts = 1..START_ATTEMPTS;
        let lost = loop {
            let worker = slot.insert(self.hire(&name, turn.folder).await?);
            self.show_typing(turn);
            let lost = self.open(worker, resume).await?;
            if !self.hinders_a_terminal(worker) || attempts.next().is_none() {
                break lost;
            }
            self.dismiss(slot.take()).await;
        };
        let worker = slot.as_mut().context("Gemini was not started")?;
        if let Some(cause) = lost {
            let notice = Block::Text("Gemini could not resume this chat's session, so a new one begins.".into());
            self.tell(turn.chat, vec![notice, field("Cause", text::preview(&cause, 120))]);
        }
        if self.continues_chat(turn)? {
            self.remember(turn.chat, |memory| memory.session = Some(worker.agent.session.clone()))?;
        }
        Ok(worker)
    }

    /// Not if the chat has moved to another folder since the turn was queued.
    fn continues_chat(&self, turn: &Turn) -> Result<bool> {
        Ok(turn.in_chat && self.folder(turn.chat)? == turn.folder)
    }

    async fn converse(
        &self,
        worker: &mut Worker,
        turn: &Turn<'_>,
        prompt: &[Part],
        limit: Duration,
        progress: &mut Progress,
    ) -> Result<()> {
        let overdue = || {
            let variable = if turn.task.is_some() { "GEMINI_TASK_TIMEOUT_MS" } else { "GEMINI_TIMEOUT_MS" };
            anyhow!("Gemini did not finish within {} ({variable}), and was stopped", humantime::format_duration(limit))
        };
        let (agent, session) = (&mut worker.agent, &worker.session);
        let mut deadline = Instant::now() + limit;
        let [mut typing, mut showing] = [TYPING_EVERY, PROGRESS_EVERY].map(|period| {
            let mut ticks = interval_at(Instant::now() + QUIET_START, period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        let shows_progress = self.hub.config().operator.shows_progress;
        timeout_at(deadline, agent.prompt(prompt)).await.map_err(|_| overdue())??;
        loop {
            let received = tokio::select! {
                received = agent.receive() => received,
                () = sleep_until(deadline) => return Err(overdue()),
                _ = typing.tick() => {
                    self.show_typing(turn);
                    continue;
                }
                _ = showing.tick(), if shows_progress => {
                    progress.show(self, turn.chat, session, &turn.title());
                    continue;
                }
            };
            match agent.interpret(received).await? {
                Some(Event::Update(update)) => self.note_update(turn, update, progress)?,
                Some(Event::Permission(permission)) => {
                    let asked = Instant::now();
                    self.decide(agent, session, *permission).await?;
                    deadline += asked.elapsed();
                }
                Some(Event::Done(None)) => return Ok(()),
                Some(Event::Done(Some(cause))) => bail!("the turn was cut short: {cause}"),
                None => {}
            }
        }
    }

    fn note_update(&self, turn: &Turn, update: Update, progress: &mut Progress) -> Result<()> {
        match update {
            Update::Text { text, retry } => {
                progress.add_text(&text, retry);
                ensure!(progress.answer.len() <= MAX_ANSWER_BYTES, "the answer is over {} MB", MAX_ANSWER_BYTES >> 20);
                return Ok(());
            }
            Update::ToolStart { tool, line, subagent } => {
                turn.event(feed::info("tool_start")).with("name", &*tool).emit();
                subagent.iter().for_each(|name| turn.event(feed::info("subagent")).with("name", &**name).emit());
                progress.start_tool(&tool, line, subagent.as_deref());
            }
            Update::ToolEnd { tool, success } => {
                turn.event(feed::info("tool_end")).with("name", &*tool).with("success", success).emit();
                progress.end_tool(&tool, success);
            }
        }
        if let Some(id) = turn.task
            && let Some(task) = self.board.lock().get_mut(id)
        {
            task.usage.clone_from(&progress.usage);
        }
        Ok(())
    }

    fn show_typing(&self, turn: &Turn) {
        if turn.task.is_none() {
            self.emit(turn.chat, Output::Typing);
        }
    }
}
