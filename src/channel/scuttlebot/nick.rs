//! A session's nick: always the same for the same folder and id, and short enough for the server.

use std::path::Path;

use crate::config::scuttlebot::Settings;
use crate::irc::names::MAX_NICK;

/// Some services take no longer account name.
const MAX_DERIVED: usize = 31;
/// The end of a nick is what tells two sessions apart.
const KEPT_END: usize = 8;

/// `id` stands in if the settings name none.
pub fn choose(settings: &Settings, dir: &Path, id: &str) -> String {
    match &settings.nick {
        Some(nick) => fit(clean(nick), MAX_NICK),
        None => derive(dir, settings.session_id.as_deref().unwrap_or(id)),
    }
}

/// For a session whose nick another one on this machine has.
pub fn vary(nick: &str, id: &str) -> String {
    fit(format!("{nick}-{}", clean(id)), MAX_DERIVED)
}

fn derive(dir: &Path, id: &str) -> String {
    vary(&format!("gemini-{}", clean(&dir.file_name().unwrap_or_default().to_string_lossy())), id)
}

fn clean(part: &str) -> String {
    let part = part.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    Some(part.trim_matches('-')).filter(|part| !part.is_empty()).unwrap_or("session").to_owned()
}

fn fit(nick: String, most: usize) -> String {
    if nick.len() <= most {
        return nick;
    }
    format!("{}-{}", nick[..most - KEPT_END - 1].trim_end_matches('-'), &nick[nick.len() - KEPT_END..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nick_keeps_its_id_whatever_the_folder_is_called() {
        for (dir, expected) in [
            ("/a/My.App", "gemini-My-App-0a1b2c3d"),
            ("/a/語", "gemini-session-0a1b2c3d"),
            ("/", "gemini-session-0a1b2c3d"),
            ("/a/a-very-long-folder-name-indeed", "gemini-a-very-long-fol-0a1b2c3d"),
        ] {
            assert_eq!(derive(Path::new(dir), "0a1b2c3d"), expected);
        }
    }
}
