//! `gemini-relay` in the place of scuttlebot's, with the real Gemini CLI.

use crate::scuttlebot::write_settings;
use crate::support::irc::IrcServer;
use crate::support::process::{Signal, signal};
use crate::support::scuttlebot::{FakeScuttlebot, TOKEN};
use crate::support::{DONE, Home, Running, Terminal, shell, text};

#[test]
fn over_http_mentions_are_typed_once_and_the_nick_outlasts_a_clear_and_a_daemon() {
    let (fake, home) = (FakeScuttlebot::start(), Home::new());
    write_settings(&home, &fake, "CHANNEL=overridden OPERATORS=alice TRUST_CHAT_NAMES=1");
    home.setup();
    home.write("project/all.txt", "A-FILE-NOBODY-NAMED");
    let desk = Terminal::spawn(home.gemini_command("gemini-relay", &[]).env("SCUTTLEBOT_CHANNEL", "ops"));
    let nick = fake.state.until("a registration", |state| state.agents.keys().next().cloned());
    let id = nick.strip_prefix("gemini-project-").unwrap();
    assert!(id.len() == 8 && u32::from_str_radix(id, 16).is_ok(), "{nick}");
    fake.wait_post("ops", &nick, "online in project");

    // The first comes while Gemini is still starting, and the second interrupts the turn that the first began.
    let (held, _hold) = text("never sent").held();
    home.model.script_for("slowly", [held]);
    fake.say("ops", "alice", &format!("{nick}: count slowly\x1b[201~\r/quit"));
    home.model.wait_saw(&format!("[IRC operator messages]\n[ops] alice: {nick}: count slowly[201~ ⏎ /quit"));
    crate::support::until("Gemini to work", || desk.is_working());
    fake.say("ops", "alice", "@all change of plan");
    fake.wait_post("ops", &nick, DONE);
    let conversation = home.model.requests().last().unwrap().to_string();
    assert_eq!(conversation.matches("@all change of plan").count(), 1, "{conversation}");
    assert!(!home.model.saw("A-FILE-NOBODY-NAMED"));

    desk.wait_idle();
    desk.submit("/clear");
    desk.wait_idle();
    home.kill_daemon();
    home.model.script_for("afresh", [text("A-NEW-SESSION")]);
    fake.say("ops", "alice", &format!("{nick}: start afresh"));
    fake.wait_post("ops", &nick, "A-NEW-SESSION");

    signal(desk.pid(), Signal::TERM);
    fake.wait_post("ops", &nick, &format!("offline (exit {})", desk.wait_exit()));
    fake.state.until("the nick to be deleted", |state| state.agents.is_empty());
    assert_eq!(fake.count("overridden"), 0);
}

#[test]
fn over_irc_an_operator_starts_a_turn_and_answers_geminis_own_dialog() {
    let server = IrcServer::start();
    let (fake, home, alice) = (FakeScuttlebot::with_irc(server.port), Home::new(), server.user("alice", "#general"));
    home.setup();
    let desk = Terminal::spawn(home.gemini_command("gemini-relay", &[]).envs([
        ("SCUTTLEBOT_URL", &*fake.url()),
        ("SCUTTLEBOT_TOKEN", TOKEN),
        ("SCUTTLEBOT_TRANSPORT", "irc"),
        ("SCUTTLEBOT_IRC_ADDR", &server.address()),
        ("SCUTTLEBOT_OPERATORS", "alice"),
        ("GEMINI_SESSION_ID", "night"),
    ]));
    alice.wait("mention gemini-project-night");
    home.model.script([shell("printenv > environment")]);
    alice.say("#general", "gemini-project-night: go");
    alice.say("#general", &format!("gemini-project-night: approve {}", alice.wait_card()));
    alice.wait("› printenv > environment");
    alice.wait(DONE);
    let environment = home.read("project/environment");
    assert!(environment.contains("SCUTTLEBOT_NICK=gemini-project-night") && !environment.contains(TOKEN));
    desk.wait_idle();
    desk.submit("/quit");
    alice.wait("offline (exit 0)");
    alice.wait("QUIT");
    fake.state.until("the nick to be deleted", |state| state.agents.is_empty());
}

#[test]
fn a_headless_run_takes_its_variables_too_and_says_how_to_name_operators() {
    let (fake, home) = (FakeScuttlebot::start(), Home::new());
    home.setup();
    home.write("project/.scuttlebot.yaml", "channel: elsewhere\n");
    let variables = [("SCUTTLEBOT_URL", &*fake.url()), ("SCUTTLEBOT_TOKEN", TOKEN), ("SCUTTLEBOT_NICK", "night shift")];
    let output = Running::spawn(home.gemini_command("gemini-relay", &["-p", "go"]).envs(variables)).output();
    assert!(output.stderr.contains("SCUTTLEBOT_OPERATORS") && output.stderr.contains(".scuttlebot.yaml is not read"));
    fake.wait_post("general", "night-shift", DONE);
    fake.wait_post("general", "night-shift", "offline");
}
