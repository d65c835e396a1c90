//! `gemini-relay` around the real Gemini CLI, with the phone and the desk both live.

use std::cell::Cell;
use std::time::Duration;

use serde_json::json;

use crate::support::gemini::MCP_TOOL;
use crate::support::telegram::Message;
use crate::support::wait::within;
use crate::support::{DONE, FakeTelegram, Home, Terminal, eight_calls, shell, text, tool, until};

struct Relayed {
    desk: Terminal,
    home: Home,
    phone: FakeTelegram,
    last_card: Cell<i64>,
}

impl Relayed {
    fn start(prepare: impl FnOnce(&Home), arguments: &[&str]) -> Self {
        let (home, phone) = (Home::new(), FakeTelegram::start());
        home.config(json!({ "telegram": phone.config() }));
        home.setup();
        prepare(&home);
        let desk = home.gemini_through("gemini-relay", arguments);
        phone.wait_message("Session started");
        Self { desk, home, phone, last_card: Cell::new(0) }
    }

    fn card(&self, showing: &str) -> Message {
        let card = self.phone.wait_card_after(self.last_card.get(), showing);
        self.last_card.set(card.id);
        card
    }

    /// Sends the message to the terminal's session, whatever else a chat may be for.
    fn say(&self, words: &str) -> Message {
        self.command(&format!("/say {words}"))
    }

    fn command(&self, command: &str) -> Message {
        let before = self.phone.messages().last().map_or(0, |message| message.id);
        self.phone.say(command);
        let is_response = |message: &&Message| message.id > before && message.text.starts_with("Session:");
        until("the response", || self.phone.messages().iter().find(is_response).cloned())
    }

    fn turn_ends_after(&self, card: &Message) {
        self.phone.wait_message_after(card.id, "Gemini replied");
    }

    fn prompts_with(&self, words: &str) -> usize {
        let is_it = |request: &&serde_json::Value| {
            request["contents"]
                .as_array()
                .and_then(|all| all.last())
                .is_some_and(|last| last.to_string().contains(words))
        };
        self.home.model.requests().iter().filter(is_it).count()
    }
}

/// <https://github.com/google-gemini/gemini-cli/issues/23506>, <https://github.com/google-gemini/gemini-cli/issues/22370>
#[test]
fn all_eight_everyday_calls_are_denied_and_then_run_from_the_phone_alone() {
    let relayed = Relayed::start(|_| {}, &[]);
    let Relayed { home, phone, .. } = &relayed;
    for (name, call, proof) in eight_calls() {
        home.model.script([call.clone()]);
        relayed.say(&format!("try {name}"));
        let card = relayed.card("Request ");
        phone.tap(&card, "Deny");
        phone.wait_edit(&card, "Denied by");
        relayed.turn_ends_after(&card);
        assert!(!home.has(proof), "{name} ran though denied");

        home.model.script([call]);
        relayed.say(&format!("do {name}"));
        let card = relayed.card("Request ");
        assert_eq!(card.text.contains("Gemini says: C"), name.starts_with("build"), "{}", card.text);
        phone.tap(&card, "Approve");
        home.wait_file(proof);
        phone.wait_edit(&card, "Approved by");
        relayed.turn_ends_after(&card);
    }
    assert_eq!(home.cli(&["log", "--json"]).json().as_array().unwrap().len(), 16, "each call is asked about once");
}

#[test]
fn look_alike_parallel_calls_get_their_own_verdicts_after_a_minute_in_reverse_order() {
    let relayed = Relayed::start(|_| {}, &[]);
    let Relayed { home, phone, desk, .. } = &relayed;
    let command = |file: &str| format!("echo {} > {file}", "the-same-long-words ".repeat(15));
    home.model.script([shell(&command("first")).and(shell(&command("second")))]);
    desk.submit("both");
    let (first, second) = (phone.wait_card("> first"), phone.wait_card("> second"));
    desk.wait_dialog();
    // The wait itself is the point: Gemini's default limit for a hook is 60 s.
    assert!(within(Duration::from_secs(61), || home.has("first") || home.has("second")).is_none());
    let (shown, held, files) = if desk.text().contains("first") {
        (first, second, ["first", "second"])
    } else {
        (second, first, ["second", "first"])
    };
    phone.tap(&held, "Approve");
    phone.reply_to(&shown, "not this one");
    home.wait_file(files[1]);
    home.model.wait_saw("not this one");
    phone.wait_edit(&shown, "Denied by");
    phone.wait_edit(&held, "Approved by");
    desk.wait_for(DONE);
    assert!(!home.has(files[0]));

    // The same command in two folders gives two dialogs that cannot be told apart.
    for folder in ["yes", "no"] {
        std::fs::create_dir(home.project.join(folder)).unwrap();
    }
    let touch = |folder: &str| tool("run_shell_command", json!({ "command": "touch mark", "dir_path": folder }));
    home.model.script([touch("no").and(touch("yes"))]);
    relayed.say("folders");
    let (yes, no) = (phone.wait_card("project/yes"), phone.wait_card("project/no"));
    assert_ne!(yes.id, no.id);
    phone.tap(&yes, "Approve");
    phone.tap(&no, "Deny");
    home.wait_file("yes/mark");
    relayed.turn_ends_after(&yes);
    assert!(!home.has("no/mark"));
}

/// <https://github.com/alexei-led/ccgram/issues/177>
#[test]
fn messages_are_typed_once_as_text_and_never_into_a_dialog_or_a_draft() {
    let relayed = Relayed::start(|_| {}, &[]);
    let Relayed { home, phone, desk, .. } = &relayed;
    for (message, arrives) in [
        ("line one\nline two\x1b[201~\r1", "line one\\nline two[201~\\n1"),
        ("/about", "/about"),
        ("!touch escaped", "!touch escaped"),
        ("ends in \\", "ends in \\\\"),
    ] {
        let response = relayed.say(message);
        assert!(response.text.contains("Starting a turn") || response.text.contains("Queued"), "{}", response.text);
        until(arrives, || relayed.prompts_with(arrives) > 0);
        desk.wait_idle();
        assert_eq!(relayed.prompts_with(arrives), 1);
    }
    assert!(!home.has("escaped"));

    home.model.script([shell("touch unapproved")]);
    relayed.say("ask me");
    let card = relayed.card("touch unapproved");
    assert!(relayed.say("during the dialog").text.contains("Queued"));
    assert!(relayed.command("/screen").text.contains("Allow once"));
    assert!(desk.shows_dialog());
    phone.reply_to(&card, "use another name");
    home.model.wait_saw("during the dialog");
    home.model.wait_saw("use another name");
    desk.wait_idle();
    assert!(!home.has("unapproved"));

    desk.press("half a thought");
    desk.wait_for("half a thought");
    assert!(relayed.say("after the draft").text.contains("draft"));
    assert!(within(Duration::from_secs(2), || desk.text().contains("after the draft")).is_none());
    desk.press("\r");
    until("both, apart", || {
        relayed.prompts_with("half a thought\"") == 1 && relayed.prompts_with("\"after the draft") == 1
    });
    desk.wait_idle();

    let (never, _hold) = text("too slow").held();
    home.model.script([never.clone(), never]);
    relayed.say("think hard");
    until("a running turn", || relayed.prompts_with("think hard") == 1);
    assert!(relayed.command("/interrupt think again").text.contains("Interrupting"));
    until("the next turn", || relayed.prompts_with("think again") == 1);
    assert!(relayed.command("/stop").text.contains("Interrupting"));
    desk.wait_idle();
}

#[test]
fn questions_plans_and_mcp_tools_are_answered_from_the_phone() {
    let relayed = Relayed::start(Home::add_mcp_server, &[]);
    let Relayed { home, phone, .. } = &relayed;
    let options = json!([{ "label": "Red", "description": "warm" }, { "label": "Blue", "description": "cold" }]);
    let choice = |question: &str, several: bool| json!({ "question": question, "header": "H", "type": "choice", "options": options, "multiSelect": several });
    let ask = |questions| {
        home.model.script([tool("ask_user", json!({ "questions": questions }))]);
        relayed.say("ask");
    };
    ask(json!([choice("Just **one**?", false)]));
    phone.tap(&relayed.card("Just **one**?"), "2. Blue");
    home.model.wait_saw(r#"{"0":"Blue"}"#);

    let other = |kind: &str| json!({ "question": format!("Of type {kind}?"), "header": "H", "type": kind });
    ask(json!([choice("Several?", true), other("yesno"), other("text"), choice("Your own?", true)]));
    let several = relayed.card("Several?");
    ["1. Red", "2. Blue", "Send"].iter().for_each(|label| _ = phone.tap(&several, label));
    phone.tap(&relayed.card("yesno"), "2. No");
    phone.reply_to(&relayed.card("type text"), "two\nlines");
    let last = relayed.card("Your own?");
    phone.reply_to(&last, "green");
    home.model.wait_saw(r#"{"0":"Red, Blue","1":"No","2":"two\nlines","3":"green"}"#);
    phone.wait_edit(&last, "Answered by");

    home.model.script([tool(MCP_TOOL, json!({ "path": "note.txt", "text": "the whole input" }))]);
    relayed.say("note");
    let card = relayed.card("the whole input");
    phone.tap(&card, "Approve");
    home.wait_file("note.txt");
    relayed.turn_ends_after(&card);

    let leave = tool("exit_plan_mode", json!({ "plan_filename": "plan.md" }));
    let plan = tool("write_file", json!({ "file_path": "plan.md", "content": "# Plan\nthe only step\n" }));
    home.model.script([
        tool("enter_plan_mode", json!({ "reason": "to think" })),
        plan,
        leave.clone(),
        leave,
        shell("touch built"),
    ]);
    relayed.say("plan");
    phone.tap(&relayed.card("enter_plan_mode"), "Approve");
    phone.reply_to(&relayed.card("the only step"), "add tests");
    home.model.wait_saw("add tests");
    phone.tap(&relayed.card("the only step"), "Approve");
    phone.tap(&relayed.card("touch built"), "Approve");
    home.wait_file("built");
}

/// <https://github.com/slopus/happy/issues/229>
#[test]
fn the_desk_stays_live_and_an_open_dialog_outlasts_desk_mode_and_the_daemon() {
    let relayed = Relayed::start(|_| {}, &[]);
    let Relayed { home, phone, desk, .. } = &relayed;
    for (key, file, ending) in
        [("1", "by-desk", "Approved by someone at the desk"), ("\x1b", "refused", "Denied by someone")]
    {
        home.model.script([shell(&format!("touch {file}"))]);
        desk.submit(file);
        let card = relayed.card(file);
        desk.press(key);
        phone.wait_edit(&card, ending);
        desk.wait_idle();
    }
    assert!(home.has("by-desk") && !home.has("refused"));

    home.cli(&["desk"]).ok();
    home.model.script([shell("touch later")]);
    desk.submit("walk away");
    desk.wait_dialog();
    assert_eq!(home.cli(&["pending", "--json"]).json(), json!([]));
    phone.say("/away");
    let first = relayed.card("touch later");
    home.kill_daemon();
    phone.wait_edit(&first, "Expired");
    let card = relayed.card("touch later");
    desk.focus(false);
    phone.tap(&card, "Always Allow");
    home.wait_file("later");
    relayed.turn_ends_after(&card);

    // The rule answers by itself, and in the next session of this terminal too.
    desk.submit("/clear");
    phone.wait_message_after(card.id, "Session started");
    std::fs::remove_file(home.project.join("later")).unwrap();
    home.model.script([shell("touch later")]);
    relayed.say("again");
    home.wait_file("later");
    assert_eq!(phone.cards().len(), 0);
    desk.wait_idle();

    // Except where Gemini warns, which it does of an address that imitates another.
    home.cli(&["rules", "add", "--prefix", "touch"]).ok();
    home.model.script([shell("touch 'https://аpple.invalid'")]);
    relayed.say("deceive");
    let card = relayed.card("Deceptive URL");
    desk.resize(6, 20);
    phone.wait_edit(&card, "not recognised");
    phone.wait_message("sends no key");
}

#[test]
fn under_yolo_each_call_is_still_asked_about_once() {
    let relayed = Relayed::start(|_| {}, &["--yolo"]);
    let Relayed { home, phone, .. } = &relayed;
    for (_, call, proof) in eight_calls().into_iter().skip(5) {
        home.model.script([call]);
        relayed.say(proof);
        let card = relayed.card("Request ");
        assert!(!home.has(proof));
        phone.tap(&card, "Approve");
        home.wait_file(proof);
        relayed.turn_ends_after(&card);
    }
}

#[test]
fn gemini_is_suspended_resumed_and_quit_from_a_shell_in_any_colours() {
    let (home, phone) = (Home::new(), FakeTelegram::start());
    home.config(json!({ "telegram": phone.config() }));
    home.setup();
    home.reserve_gemini();
    let desk = Terminal::spawn(home.gemini_command("bash", &["--norc", "-i"]).env("PS1", "shell$ "));
    for colours in ["COLORTERM=truecolor", "NO_COLOR=1"] {
        let before = phone.messages().last().map_or(0, |message| message.id);
        desk.press(&format!("clear; {colours} gemini-relay\r"));
        phone.wait_message_after(before, "Session started");
        desk.wait_for("Type your message");
        // Gemini wants it twice.
        desk.press("\x1a");
        desk.wait_for("again to suspend");
        desk.press("\x1a");
        desk.wait_for("Stopped");
        desk.press("fg\r");
        home.model.script([shell(&format!("touch {colours}"))]);
        phone.say("/say go");
        let card = phone.wait_card(colours);
        phone.tap(&card, "Approve");
        phone.wait_edit(&card, "Approved by");
        phone.wait_message_after(card.id, DONE);
        desk.wait_idle();
        desk.submit("/quit");
        phone.wait_message_after(card.id, "Session ended");
        until("the shell", || desk.text().trim_end().ends_with("shell$"));
    }
}
