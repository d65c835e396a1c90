//! Bad input, and a Gemini that is missing or broken.

use serde_json::json;

use super::{Bot, assert_holds, script};
use crate::support::process::{Signal, signal};
use crate::support::telegram::USER;
use crate::support::{Home, shell, until};

#[test]
fn what_must_not_reach_gemini_is_refused_without_starting_it() {
    let home = Home::new();
    let gemini = script(&home, "tripwire", "touch started");
    let bot = Bot::start_in(home, &[("GEMINI_CLI_COMMAND", &gemini)]);
    let phone = &bot.phone;
    let refused = |id, words| phone.wait_message_after(id, words);
    refused(phone.say_as(7, "/task hello"), "not on its allowlist");
    phone.say_in_group("hello");
    refused(phone.forward("hello"), "Forwarded text is ignored");
    refused(phone.say_seconds_ago(3600, "/task hello"), "was ignored");
    refused(
        phone.send_as(USER, json!({"location": {"latitude": 1.5, "longitude": 2.5}})),
        "cannot be given a location",
    );
    let video = phone.file(b"mp4", json!({"width": 1, "height": 1, "duration": 1}));
    refused(phone.send_as(USER, json!({"video": video, "caption": "look"})), "cannot be given a video");
    refused(phone.send_document("big.txt", "text/plain", &vec![b'a'; 15 << 20], ""), "over 14 MB");
    refused(phone.send_document("a.zip", "application/zip", b"PK\x03\x04\0\0\xff", ""), "none of those");
    refused(phone.send_document("long.txt", "text/plain", &vec![b'a'; 2 << 20], ""), "at most 1 MB");
    assert!(!bot.home.has("started"));
}

#[test]
fn a_missing_hung_or_crashed_gemini_is_named_as_the_cause() {
    let bot = Bot::start(&[("GEMINI_CLI_COMMAND", "~/stand-in"), ("GEMINI_START_TIMEOUT_MS", "1500")]);
    bot.ask("hello", "Gemini CLI was not found");
    bot.ask("/skills", "Gemini CLI was not found");
    script(&bot.home, "stand-in", "echo 'out of memory' >&2; exit 3");
    assert_holds(&bot.ask("/task hello", "t-0001 failed").text, &["ended unexpectedly", "3", "out of memory"]);
    script(&bot.home, "stand-in", "echo 'Opening a browser'; sleep 704");
    assert_holds(&bot.ask("hello", "did not answer within 1s 500ms").text, &["sign-in", "Opening a browser"]);
    assert_eq!(bot.children(), []);
}

#[test]
fn a_signed_out_gemini_is_named_and_one_that_dies_withdraws_its_card() {
    let mut bot = Bot::start(&[("GEMINI_API_KEY", "")]);
    bot.ask("hello", "not signed in");
    bot.restart(&[]);
    bot.home.model.script([shell("touch never")]);
    let card = bot.ask("hello", "Run a command?");
    signal(bot.geminis()[0].0, Signal::KILL);
    bot.phone.wait_edit(&card, "Withdrawn");
    bot.phone.wait_message("ended unexpectedly");
    bot.turn("again", []);
}

/// https://github.com/google-gemini/gemini-cli/issues/25345
#[test]
fn debug_lines_among_acp_messages_are_skipped() {
    let home = Home::new();
    let noisy = r#"gemini "$@" | while IFS= read -r line; do printf 'Loaded cached credentials.\n{broken\n[debug] %s\n' "$line"; done"#;
    let gemini = script(&home, "noisy", noisy);
    let bot = Bot::start_in(home, &[("GEMINI_CLI_COMMAND", &gemini), ("GEMINI_DEBUG", "true")]);
    assert_eq!(bot.turn("apricot", []).text, "re-apricot");
}

/// https://github.com/google-gemini/gemini-cli/issues/23959
#[test]
fn a_sandbox_that_swallows_the_handshake_times_out_and_one_that_we_know_of_works() {
    let home = Home::new();
    let docker = r#"case $1 in run) touch sandboxed; SANDBOX=box exec gemini --acp ;; images) echo image ;; esac"#;
    script(&home, "bin/docker", docker);
    let gemini = script(&home, "with-docker", r#"PATH="$HOME/bin:$PATH" exec gemini "$@""#);
    home.gemini_settings(json!({"tools": {"sandbox": "docker"}}));
    let mut bot = Bot::start_in(home, &[("GEMINI_CLI_COMMAND", &gemini), ("GEMINI_START_TIMEOUT_MS", "8000")]);
    assert_holds(&bot.ask("hello", "did not answer within 8s").text, &["sandbox", "GEMINI_SANDBOX"]);
    until("every process to end", || bot.children().is_empty());
    bot.restart(&[("GEMINI_CLI_COMMAND", &gemini), ("GEMINI_SANDBOX", "docker")]);
    bot.turn("apricot", []);
    assert!(bot.home.has("sandboxed"));
}
