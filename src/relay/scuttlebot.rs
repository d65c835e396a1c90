//! The relay's part in the scuttlebot drop-in. The daemon does the talking; the relay hands it the variables.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use crate::channel::scuttlebot::{SESSION_VARIABLE, channel_variables, nick};
use crate::config::{Config, Variables};
use crate::paths::Paths;
use crate::text;
use crate::wire::{Command, client};

/// As the user launched us with them, and with an id that keeps the nick the same under every daemon.
pub static VARIABLES: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let all = Variables::of_this_process();
    let id = all.get(SESSION_VARIABLE).map_or_else(|| format!("{:08x}", rand::random::<u32>()), str::to_owned);
    let own = all.0.into_iter().filter(|(name, _)| name.starts_with("SCUTTLEBOT_"));
    own.chain([(SESSION_VARIABLE.to_owned(), id)]).collect()
});

/// Says what needs saying, and puts the nick in the environment that Gemini inherits.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn prepare(paths: &Paths, dir: &Path) {
    let say = |note: &str| eprintln!("gemini-relay: {}", text::safe_preview(note, 600));
    let variables = &*VARIABLES;
    // The session's first hook reports a broken config.
    let Ok(config) = Config::of_home(paths) else { return };
    config.chat_advice(paths.home(), variables).iter().for_each(|note| say(note));
    let Ok(Some(settings)) = config.scuttlebot.resolve(paths.home(), Some(variables)) else { return };

    let root = dir.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or_default();
    if dir.ancestors().take(root + 1).any(|folder| folder.join(".scuttlebot.yaml").exists()) {
        say(
            ".scuttlebot.yaml is not read, since a repository could send your token elsewhere; use SCUTTLEBOT_* variables",
        );
    }
    let id = settings.session_id.as_ref().unwrap_or(&variables[SESSION_VARIABLE]);
    let names = [
        ("SCUTTLEBOT_NICK", nick::choose(&settings, dir, id)),
        ("SCUTTLEBOT_SESSION_ID", id.replace('\0', "")),
        ("SCUTTLEBOT_URL", settings.url.as_str().trim_end_matches('/').to_owned()),
    ];
    for (name, value) in names.into_iter().chain(channel_variables(&settings.channels)) {
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var(name, value) };
    }
}

/// For a run without a terminal, in which this process becomes Gemini and only the hooks reach the daemon.
pub fn leave_variables(paths: &Paths) {
    let is_on = |config: Config| config.scuttlebot.resolve(paths.home(), Some(&VARIABLES)).is_ok_and(|it| it.is_some());
    // Variables may also be what switches it off.
    if VARIABLES.len() > 1 || Config::of_home(paths).is_ok_and(is_on) {
        let _ = client::ask::<()>(paths, Command::Variables(VARIABLES.clone()));
    }
}
