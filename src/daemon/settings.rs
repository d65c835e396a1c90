//! Puts a changed config into effect, and tells the phone when it changes who decides.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use notify::{RecursiveMode, Watcher};

use super::{Daemon, Ending};
use crate::config::{Config, Variables};
use crate::feed;
use crate::text::{self, Block};

/// Editors save in several steps.
const SETTLE: Duration = Duration::from_millis(100);

pub(super) struct Source {
    variables: Variables,
    /// `None` before the first load.
    loaded: Option<Fingerprint>,
}

/// Times of creation and change, and size. `None` for a missing file.
type Fingerprint = Option<(Option<SystemTime>, Option<SystemTime>, u64)>;

impl Source {
    pub fn new(variables: Variables) -> Self {
        Self { variables, loaded: None }
    }
}

impl Daemon {
    /// Cheap when nothing has changed. Every request calls it, so none is judged by settings that are out of date.
    pub(super) fn refresh_settings(&self) {
        let path = self.paths.config();
        let look = || path.metadata().ok().map(|file| (file.created().ok(), file.modified().ok(), file.len()));
        let mut source = self.settings.lock();
        // Some editors move the file away while they save. Taking that for "no settings" would switch the gate off.
        let fingerprint = look().or_else(|| {
            source.loaded.flatten()?;
            std::thread::sleep(SETTLE);
            look()
        });
        let previous = source.loaded.replace(fingerprint);
        if previous == Some(fingerprint) {
            return;
        }
        let config = match Config::load(&path, &source.variables) {
            Ok(config) => Arc::new(config),
            Err(error) => return self.report_fault(&error),
        };
        feed::configure(config.feed);
        // The channels that ran until now are the ones to tell; at a start, those are the new ones.
        let had_channel = self.hub.has_channel(None);
        if had_channel {
            feed::or_report("store_error", self.announce_authority(&config));
        }
        self.hub.configure(Ok(config.clone()));
        self.shared.operator.follow_settings();
        self.channels.lock().apply(&config, &self.hub, &self.shared);
        if !had_channel {
            feed::or_report("store_error", self.announce_authority(&config));
        }
        if previous.is_some() {
            self.prune();
        }
        feed::info("config_loaded").with("channels", self.hub.channels(None).join(",")).emit();
    }

    fn report_fault(&self, error: &anyhow::Error) {
        let fault = text::safe_preview(&format!("{error:#}"), 600);
        if self.hub.config_fault().as_ref() != Some(&fault) {
            feed::error("config_error", &fault).emit();
            let details = vec![Block::Code { language: "", text: fault.clone() }];
            self.hub.announce("⚠ every call is left to the desk until the config is fixed", details);
        }
        self.hub.configure(Err(fault));
    }

    fn announce_authority(&self, config: &Config) -> Result<()> {
        let (now, store) = (config.authority(), &self.hub.store);
        let before: Option<Vec<String>> = store.note("daemon", "authority")?;
        if before.as_ref() == Some(&now) {
            return Ok(());
        }
        if let Some(before) = before.filter(|before| !before.is_empty()) {
            let gone = before.iter().filter(|line| !now.contains(line)).map(|line| format!("No longer: {line}"));
            let new = now.iter().filter(|line| !before.contains(line)).map(|line| format!("Now: {line}"));
            let text = gone.chain(new).map(|line| text::visible_line(&line)).collect::<Vec<_>>().join("\n");
            self.hub
                .announce("the config changed an allowlist or what is gated", vec![Block::Code { language: "", text }]);
        }
        store.put_note("daemon", "authority", &now, None)
    }

    /// Follows the config between requests, and ends a daemon whose socket has been removed: nobody could reach it.
    pub(super) async fn watch_files(self: Arc<Self>) {
        let changed = Arc::new(tokio::sync::Notify::new());
        let (config, socket) = (self.paths.config(), self.paths.socket());
        let files = [config.canonicalize().unwrap_or(config.clone()), config, socket.clone()];
        let watch = || {
            let (changed, names) = (changed.clone(), files.clone().map(|file| file.file_name().map(ToOwned::to_owned)));
            let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                let is_ours = |path: &Path| names.iter().any(|name| name.as_deref() == path.file_name());
                if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(|path| is_ours(path))) {
                    changed.notify_one();
                }
            })?;
            for folder in files.iter().filter_map(|file| file.parent()) {
                watcher.watch(folder, RecursiveMode::NonRecursive)?;
            }
            anyhow::Ok(watcher)
        };
        let Some(_watcher) = feed::or_report("watch_failed", watch()) else { return };
        while socket.exists() {
            self.refresh_settings();
            changed.notified().await;
            tokio::time::sleep(SETTLE).await;
        }
        self.end(Ending::Stop);
    }
}
