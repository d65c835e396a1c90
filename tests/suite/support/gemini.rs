//! Starting the real Gemini CLI, and reading its screen.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::json;

use super::home::{Home, fixture};
use super::process::Running;
use super::terminal::Terminal;
use super::wait::{Watched, until, within};

/// The model's name for the tool of `Home::add_mcp_server`. It takes `path` and `text`.
pub const MCP_TOOL: &str = "mcp_notes_write_note";

/// Longer than Gemini takes to redraw, and than the moment after a paste in which it reads Enter as a line break.
const SETTLE: Duration = Duration::from_millis(250);

static FREE_SLOTS: Watched<usize> = Watched::new(3);

/// One test's leave to run Gemini, which takes a core to start and some 300 MB to stay.
pub(super) struct Slot;

impl Slot {
    /// A test's homes share one slot, so no test waits for a second while it holds a first.
    fn for_this_test() -> Arc<Self> {
        thread_local!(static HELD: RefCell<Weak<Slot>> = const { RefCell::new(Weak::new()) });
        HELD.with_borrow_mut(|held| {
            held.upgrade().unwrap_or_else(|| {
                FREE_SLOTS.within(Duration::MAX, |free| free.checked_sub(1).map(|left| *free = left));
                let slot = Arc::new(Self);
                *held = Arc::downgrade(&slot);
                slot
            })
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        FREE_SLOTS.update(|free| *free += 1);
    }
}

pub fn bin_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/gemini/node_modules/.bin")
}

impl Home {
    /// Waits for this test's turn to run Gemini. Call it directly when the product is what starts Gemini.
    pub fn reserve_gemini(&self) {
        assert!(bin_dir().join("gemini").exists(), "Gemini CLI is not installed: run tests/run.sh");
        self.gemini_slot.get_or_init(Slot::for_this_test);
    }

    /// A command for `gemini`, or for a program that wraps it.
    pub fn gemini_command(&self, exe: &str, args: &[&str]) -> Command {
        self.reserve_gemini();
        let mut command = self.command(exe);
        command.args(args);
        command
    }

    /// An interactive session, ready for a prompt.
    #[track_caller]
    pub fn gemini(&self, args: &[&str]) -> Terminal {
        self.gemini_through("gemini", args)
    }

    #[track_caller]
    pub fn gemini_through(&self, exe: &str, args: &[&str]) -> Terminal {
        let terminal = Terminal::spawn(&self.gemini_command(exe, args));
        terminal.wait_idle();
        terminal
    }

    /// Starts `gemini -p PROMPT`.
    pub fn headless(&self, prompt: &str, args: &[&str]) -> Running {
        Running::spawn(self.gemini_command("gemini", args).args(["-p", prompt])).feed("")
    }

    /// Gives Gemini an MCP server named `notes`.
    pub fn add_mcp_server(&self) {
        let server = json!({"command": "node", "args": [fixture("mcp-server.js")]});
        self.gemini_settings(json!({"mcpServers": {"notes": server}}));
    }
}

impl Terminal {
    /// Whether Gemini is asking for a confirmation or an answer.
    pub fn shows_dialog(&self) -> bool {
        let text = self.text();
        ["1. Allow once", "Enter to select", "Enter to submit"].iter().any(|sign| text.contains(sign))
    }

    /// Waits until a dialog is open and takes keys.
    #[track_caller]
    pub fn wait_dialog(&self) {
        self.wait_steady("Gemini's dialog", SETTLE, Self::shows_dialog);
    }

    pub fn is_working(&self) -> bool {
        self.text().contains("esc to cancel")
    }

    fn shows_empty_prompt(&self) -> bool {
        self.text().contains("Type your message") && !self.shows_dialog()
    }

    #[track_caller]
    pub fn wait_idle(&self) {
        self.wait_steady("Gemini to be idle", SETTLE * 2, |desk| {
            assert_eq!(desk.exit_code(), None, "Gemini has ended");
            desk.shows_empty_prompt() && !desk.is_working()
        });
    }

    /// Enters a prompt or a slash command, and returns once Gemini has taken it.
    #[track_caller]
    pub fn submit(&self, prompt: &str) {
        until("an empty prompt", || self.shows_empty_prompt());
        self.paste(prompt);
        self.wait_steady("the pasted prompt to appear", SETTLE, |desk| !desk.shows_empty_prompt());
        if let Some(command) = prompt.strip_prefix('/').filter(|command| !command.contains(' ')) {
            // Enter takes the highlighted completion, which until the list has caught up is another command.
            within(Duration::from_secs(5), || self.text().matches(command).count() > 1);
        }
        assert!(!self.shows_dialog(), "a dialog opened, which Enter would answer");
        let taken = || self.shows_empty_prompt() || self.shows_dialog() || self.exit_code().is_some();
        self.press("\r");
        until("Gemini to take the prompt", || {
            // Enter may have been read as a line break. A second one goes out only while the text still sits there.
            let done = within(Duration::from_secs(5), taken).is_some();
            if !done {
                self.press("\r");
            }
            done
        });
    }
}
