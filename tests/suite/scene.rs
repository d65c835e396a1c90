//! What most tests start from: a home that is paired with a phone.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::support::home::merge;
use crate::support::model::Reply;
use crate::support::{DONE, FakeTelegram, Home, Message, Payloads, RunningHook, Terminal, until};

pub struct Scene {
    pub home: Home,
    pub phone: FakeTelegram,
    /// For hooks that the test runs itself.
    pub session: Payloads,
    /// The newest message that a `next_…` has returned.
    seen: Cell<i64>,
}

impl Scene {
    pub fn new() -> Self {
        let home = Home::new();
        let scene = Self { session: home.session("one"), home, phone: FakeTelegram::start(), seen: Cell::new(0) };
        scene.configure(json!({}));
        scene
    }

    /// With the extension, for the real Gemini CLI.
    pub fn installed() -> Self {
        let scene = Self::new();
        scene.home.setup();
        scene
    }

    /// With the daemon running, and in touch with Telegram.
    pub fn online() -> Self {
        let scene = Self::new();
        scene.start_daemon();
        scene
    }

    pub fn start_daemon(&self) {
        self.home.cli(&["rules", "list"]).ok();
        until("a good poll", || self.status()["channels"][0]["lastContact"].is_string());
    }

    /// Writes the config: the phone's settings, with `changes` laid over them.
    pub fn configure(&self, changes: Value) {
        let mut config = json!({"telegram": self.phone.config()});
        merge(&mut config, changes);
        self.home.config(config);
    }

    pub fn status(&self) -> Value {
        self.home.cli(&["status", "--json"]).json()
    }

    pub fn audit(&self) -> Vec<Value> {
        serde_json::from_value(self.home.cli(&["log", "--json"]).json()).unwrap()
    }

    #[track_caller]
    pub fn next_card(&self, text: &str) -> Message {
        self.see(self.phone.wait_card_after(self.seen.get(), text))
    }

    #[track_caller]
    pub fn next_message(&self, text: &str) -> Message {
        self.see(self.phone.wait_message_after(self.seen.get(), text))
    }

    fn see(&self, message: Message) -> Message {
        self.seen.set(message.id);
        message
    }

    /// How many of the bot's messages show `text`.
    pub fn count(&self, text: &str) -> usize {
        self.phone.messages().iter().filter(|message| message.text.contains(text)).count()
    }

    /// Sends a chat command, and waits for a reply with `expected`.
    #[track_caller]
    pub fn command(&self, command: &str, expected: &str) -> Message {
        self.seen.set(self.phone.say(command));
        self.next_message(expected)
    }

    /// Starts BeforeTool for a command.
    pub fn gate(&self, command: &str) -> RunningHook {
        self.home.hook("before-tool", self.session.before_shell(command))
    }

    /// Starts BeforeTool for a command, and waits for its card.
    #[track_caller]
    pub fn ask(&self, command: &str) -> (RunningHook, Message) {
        (self.gate(command), self.next_card("Request "))
    }

    /// Taps a button of the command's card, and returns what the hook prints.
    #[track_caller]
    pub fn decide(&self, command: &str, button: &str) -> Value {
        let (hook, card) = self.ask(command);
        self.phone.tap(&card, button);
        hook.output()
    }

    /// Runs a hook that waits for nobody.
    #[track_caller]
    pub fn fire(&self, event: &str, payload: Value) -> Value {
        self.home.hook(event, payload).output()
    }

    /// Ends a turn. Its reply is the last in the queue, so all that came before it has then arrived.
    #[track_caller]
    pub fn flush(&self) -> Message {
        self.fire("after-agent", self.session.after_agent("go", DONE));
        self.next_message(DONE)
    }

    /// Has the real Gemini make a call, and waits for its card.
    #[track_caller]
    pub fn prompt(&self, desk: &Terminal, call: Reply) -> Message {
        self.home.model.script([call]);
        desk.submit("go on");
        self.next_card("Request ")
    }

    /// Waits until the real Gemini's turn has ended, which it cannot while a dialog is open.
    #[track_caller]
    pub fn finish(&self, desk: &Terminal) {
        self.next_message(DONE);
        desk.wait_idle();
    }
}

/// Waits for Gemini's own dialog, and refuses there.
#[track_caller]
pub fn refuse_at_desk(desk: &Terminal) {
    desk.wait_dialog();
    desk.press("\x1b");
    desk.wait_idle();
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

/// Asserts a hook's decision, and a part of its reason.
#[track_caller]
pub fn assert_verdict(output: &Value, decision: &str, reason: &str) {
    assert_eq!(output["decision"], decision, "{output}");
    assert_has(output["reason"].as_str().unwrap_or_default(), reason);
}
