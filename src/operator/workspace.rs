//! The folder in which a chat works, and the user's leave to run Gemini there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Operator, field};
use crate::config::{self, Install};
use crate::gemini::program::Surroundings;
use crate::gemini::trust;
use crate::hub::commands::{Button, Reply};
use crate::text::{self, Block};
use crate::{platform, policy};

const TRUSTED: &str = "operator:trusted";
const HOLDS_TOKEN: &str = "⚠ The bot's own settings are inside this folder, where Gemini can read them unasked.";

impl Operator {
    /// A path from the settings. A relative one starts at the env file, else where the daemon was started.
    pub(super) fn locate(&self, path: &str) -> PathBuf {
        let (config, home) = (self.hub.config(), self.paths.home());
        let base = config.operator.env_file.as_deref().and_then(Path::parent).or(self.started_in.as_deref());
        config::locate(path, home, base.unwrap_or(home))
    }

    pub(super) fn folder(&self, chat: i64) -> Result<PathBuf> {
        let chosen = self.memory(chat)?.folder;
        let configured = || self.hub.config().operator.folder.as_ref().map(|folder| self.locate(folder));
        let started_in = || self.started_in.clone().filter(|folder| !self.holds_token(folder));
        let folder = match chosen.or_else(configured).or_else(started_in) {
            Some(folder) => folder,
            None => {
                let scratch = Install::load(&self.paths)?.state_dir.join("scratch");
                platform::create_private_folder(&scratch).context("cannot make a folder to work in")?;
                scratch
            }
        };
        Ok(policy::resolve(self.paths.home(), &folder))
    }

    fn holds_token(&self, folder: &Path) -> bool {
        let files = [Some(self.paths.config()), self.hub.config().operator.env_file.clone()];
        files.iter().flatten().any(|file| policy::resolve(folder, file).starts_with(folder))
    }

    /// Also says whether the folder is trusted: `None` if the user has never said.
    pub(super) fn surroundings(&self, folder: &Path) -> Result<(Surroundings, Option<bool>)> {
        ensure!(folder.is_dir(), "the folder {} does not exist; /project chooses another", folder.display());
        let settings = &self.hub.config().operator;
        let mut surroundings = Surroundings::new(settings, &Install::load(&self.paths)?, self.paths.home(), folder);
        let mut trusted = trust::of(&surroundings)?;
        if trusted.is_none() && (settings.trust_every_folder || self.was_trusted_here(folder)?) {
            surroundings.variables.insert(trust::VARIABLE.into(), "true".into());
            trusted = Some(true);
        }
        Ok((surroundings, trusted))
    }

    fn was_trusted_here(&self, folder: &Path) -> Result<bool> {
        Ok(self.hub.store.note::<String>(TRUSTED, &folder.to_string_lossy())?.is_some())
    }

    /// Asks first, if the user has never said whether the folder is trusted.
    pub(super) async fn trusted_surroundings(&self, asker: &str, folder: &Path) -> Result<Surroundings> {
        if let (surroundings, Some(true)) = self.surroundings(folder)? {
            return Ok(surroundings);
        }
        // Tasks that start together ask once.
        let question = self.trust_questions.lock().entry(folder.into()).or_default().clone();
        let _asking = question.lock().await;
        match self.surroundings(folder)?.1 {
            Some(true) => {}
            Some(false) => bail!("Gemini is set not to trust {}; /project chooses another folder", folder.display()),
            None => {
                let mut details = vec![
                    field("Folder", folder.to_string_lossy()),
                    Block::Text(
                        "Gemini loads a trusted folder's settings, hooks and MCP servers, which can run programs. \
                         This counts for the bot only. /project chooses another folder."
                            .into(),
                    ),
                ];
                details.extend(self.holds_token(folder).then(|| Block::Text(HOLDS_TOKEN.into())));
                let approver = self.confirm(asker, folder, "Trust this folder?", details).await;
                let approver = approver.context("the folder is not trusted, so Gemini was not started")?;
                self.hub.store.put_note(TRUSTED, &folder.to_string_lossy(), &approver, None)?;
            }
        }
        Ok(self.surroundings(folder)?.0)
    }

    pub(super) fn gemini(&self, surroundings: &Surroundings) -> Result<PathBuf> {
        let found = match self.hub.config().operator.command.as_deref() {
            None | Some("gemini") => (surroundings.find(Path::new("gemini")))
                .or(Install::load(&self.paths)?.gemini.filter(|recorded| recorded.exists())),
            Some(path) if path.contains(std::path::is_separator) => surroundings.find(&self.locate(path)),
            Some(name) => surroundings.find(Path::new(name)),
        };
        found.context("Gemini CLI was not found. Install it and run `gemini-shadow setup`, or check GEMINI_CLI_COMMAND")
    }

    pub(super) fn choose_project(&self, chat: i64, path: &str) -> Result<Reply> {
        let present = self.folder(chat)?;
        if path.is_empty() {
            return self.offer_projects(&present);
        }
        let folder = policy::resolve(&present, &config::locate(path, self.paths.home(), &present));
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let moves = folder != present;
        self.remember(chat, |memory| {
            memory.folder = Some(folder.clone());
            memory.session.take_if(|_| moves);
        })?;
        let mut blocks = vec![field("This chat works in", folder.to_string_lossy())];
        blocks.extend(moves.then(|| Block::Text("Your next message starts a new session there.".into())));
        blocks.extend(self.holds_token(&folder).then(|| Block::Text(HOLDS_TOKEN.into())));
        Ok(Reply::of(blocks))
    }

    fn offer_projects(&self, present: &Path) -> Result<Reply> {
        let mut folders: Vec<PathBuf> = self.hub.sessions().iter().map(|session| session.cwd.clone()).collect();
        folders.extend(self.hub.store.notes::<String>(TRUSTED)?.into_iter().map(|(folder, _)| folder.into()));
        folders.retain(|folder| folder != present && folder.is_dir());
        folders.sort();
        folders.dedup();
        let button = |folder: &PathBuf| Button {
            label: text::preview(&folder.to_string_lossy(), 60),
            command: format!("/project {}", folder.display()),
        };
        let advice = Block::Text("To work somewhere else, send /project and the folder's path.".into());
        let blocks = vec![field("This chat works in", present.to_string_lossy()), advice];
        Ok(Reply { buttons: folders.iter().map(button).collect(), ..Reply::of(blocks) })
    }

    pub(super) fn untrust(&self, chat: i64) -> Result<Reply> {
        let folder = self.folder(chat)?;
        ensure!(self.was_trusted_here(&folder)?, "this folder was never trusted from a chat");
        self.hub.store.remove_note(TRUSTED, &folder.to_string_lossy())?;
        self.outdate_sessions();
        Ok(Reply::of(vec![field("No longer trusted", folder.to_string_lossy())]))
    }
}
