//! The resident daemon: its start, its socket, its settings and its files.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use gemini_shadow::wire::{BUILD, PROTOCOL, frame};
use serde_json::{Value, json};

use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::process::{Signal, is_alive, signal};
use crate::support::{Home, Running, until};

const CONFIG: &str = ".gemini-shadow-config.json";
const STORE: &str = ".local/share/gemini-shadow/store.db";

fn send(home: &Home, bytes: &[u8]) -> UnixStream {
    let mut stream = UnixStream::connect(home.path.join(".gemini-shadow/daemon.sock")).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

pub fn exchange(home: &Home, bytes: &[u8]) -> Value {
    let mut stream = send(home, bytes);
    let length = frame::read_length(&mut stream, frame::MAX_BYTES).unwrap();
    serde_json::from_slice(&frame::read_body(&mut stream, length, Vec::new()).unwrap()).unwrap()
}

pub fn request(protocol: u32, build: u64, body: Value) -> Vec<u8> {
    frame::encode(&json!({"protocol": protocol, "build": build, "body": body}), frame::MAX_BYTES).unwrap()
}

// https://github.com/anthropics/claude-plugins-official/issues/1075
#[test]
fn twenty_racing_hooks_start_one_daemon_and_each_gets_its_own_verdict() {
    let scene = Scene::new();
    let start =
        |n| scene.home.hook("before-tool", scene.home.session(&format!("s{n}")).before_shell(&format!("rm {n}.x")));
    let hooks: Vec<_> = (10..30).map(start).collect();
    for (n, hook) in (10..30).zip(hooks) {
        let (button, decision) = [("Approve", "allow"), ("Deny", "deny")][n % 2];
        scene.phone.tap(&scene.phone.wait_card(&format!("rm {n}.x")), button);
        assert_eq!(hook.output()["decision"], decision);
    }
    let log = scene.home.log();
    assert_eq!(log.matches("daemon_start").count(), 1);
    assert!(!log.contains("[error]"));
}

#[test]
fn a_newer_client_replaces_the_daemon_and_a_waiting_call_is_asked_again() {
    let scene = Scene::new();
    let (hook, old_card) = scene.ask("touch x");
    let old = scene.home.daemon_pid().unwrap();
    let status = |protocol, build| exchange(&scene.home, &request(protocol, build, json!({"command": "status"})));
    assert_eq!(status(PROTOCOL, BUILD - 1)["ok"]["pid"], old);
    assert_has(status(PROTOCOL - 1, BUILD)["error"].as_str().unwrap(), "older than the daemon");
    assert_eq!(status(PROTOCOL, BUILD + 1), "restarting");
    until("the old daemon to go", || !is_alive(old));

    let card = scene.next_card("touch x");
    assert!(scene.phone.wait_edit(&old_card, "touch x").buttons.is_empty());
    scene.phone.tap(&card, "Approve");
    assert_eq!(hook.output()["decision"], "allow");
}

#[test]
fn bad_frames_are_refused_with_their_cause_and_disturb_nobody() {
    let scene = Scene::new();
    let (hook, card) = scene.ask("touch x");
    let _silent = send(&scene.home, b"\0\0\0\x09cut");
    drop(send(&scene.home, b"\0\0"));
    for (bytes, cause) in [
        (u32::MAX.to_be_bytes().to_vec(), "over the limit"),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "over the limit"),
        (b"\0\0\0\0".to_vec(), "malformed"),
        (b"\0\0\0\x02\xff{".to_vec(), "malformed"),
        (request(PROTOCOL, BUILD, json!({"command": "dance"})), "malformed"),
        (request(PROTOCOL, BUILD, json!({"command": {"desk": {"seconds": u64::MAX}}})), "over a year"),
    ] {
        assert_has(exchange(&scene.home, &bytes)["error"].as_str().unwrap(), cause);
    }
    scene.phone.tap(&card, "Approve");
    assert_eq!(hook.output()["decision"], "allow");
}

#[test]
fn a_frozen_daemon_hands_calls_to_the_desk_loses_no_message_and_is_named() {
    let scene = Scene::new();
    scene.fire("before-agent", scene.session.before_agent("go"));
    scene.command("/say mind the tests", "Queued");
    let pid = scene.home.daemon_pid().unwrap();
    signal(pid, Signal::STOP);
    let (hook, doctor) = (scene.gate("touch x"), scene.home.spawn("gemini-shadow", &["doctor"]));
    let (output, doctor) = (hook.output(), doctor.output());
    signal(pid, Signal::CONT);
    assert_verdict(&output, "ask", "does not answer");
    assert_has(&doctor.stdout, &format!("end process {pid}"));
    assert_verdict(&scene.gate("touch y").output(), "deny", "mind the tests");
}

// https://github.com/openclaw/openclaw/issues/64664
#[test]
fn after_a_crash_the_old_card_says_expired_and_decides_nothing() {
    let scene = Scene::new();
    let (hook, old_card) = scene.ask("touch x");
    // Answered only once the daemon has stored the card.
    scene.phone.wait_toast(&scene.phone.start_tap(42, &old_card, &(old_card.button("Deny").data.clone() + "9")));
    scene.home.kill_daemon();
    assert_verdict(&hook.output(), "ask", "the daemon stopped");
    let (hook, card) = scene.ask("touch x");
    assert!(scene.phone.wait_edit(&old_card, "Expired").buttons.is_empty());
    assert_has(&scene.phone.tap(&old_card, "Approve"), "expired");
    scene.phone.tap(&card, "Deny");
    assert_eq!(hook.output()["decision"], "deny");
}

#[test]
fn a_broken_config_leaves_calls_to_the_desk_until_it_is_mended() {
    let scene = Scene::new();
    scene.home.write(CONFIG, "{\"telegram\": ");
    assert_verdict(&scene.gate("touch x").output(), "ask", "not valid JSON");
    let greeting = scene.fire("session-start", scene.session.session_start("startup"));
    assert_has(greeting["systemMessage"].as_str().unwrap(), CONFIG);
    let daemon = scene.home.daemon_pid();

    scene.configure(json!({}));
    scene.decide("touch x", "Always Allow");
    scene.configure(json!({"approval": {"timeoutSeconds": "soon"}}));
    scene.next_message("`approval.timeoutSeconds` must be");
    assert_verdict(&scene.gate("touch x").output(), "ask", "`approval.timeoutSeconds` must be");
    scene.home.write(CONFIG, "");
    assert_verdict(&scene.gate("touch x").output(), "ask", "is empty");
    assert_eq!(scene.gate("ls").output(), json!({}));
    assert_eq!(scene.home.daemon_pid(), daemon);
}

#[test]
fn a_changed_config_takes_effect_at_once_and_the_phone_hears_of_it() {
    let scene = Scene::new();
    let (hook, old_card) = scene.ask("touch x");
    scene.phone.set_started(43, true);
    scene.configure(json!({"telegram": {"allowedUserIds": [43]}}));
    assert_eq!(scene.phone.wait_message("No longer: Telegram user 42").chat_id, 42);
    let card = scene.next_card("touch x");
    assert_has(&scene.phone.tap(&old_card, "Approve"), "may not");
    scene.phone.tap(&card, "Deny");
    assert_eq!((card.chat_id, &hook.output()["decision"]), (43, &json!("deny")));

    scene.configure(json!({"enabled": false}));
    assert_eq!(scene.gate("touch x").output(), json!({}));
    scene.phone.wait_message("switched off");
}

#[test]
fn a_config_saved_as_utf_16_works() {
    let scene = Scene::new();
    let text = format!("\u{feff}// mine\r\n{}\r\n", scene.home.read(CONFIG));
    scene.home.write(CONFIG, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(scene.decide("touch x", "Approve")["decision"], "allow");
}

#[cfg(target_os = "linux")]
#[test]
fn a_home_too_long_for_a_socket_path_works() {
    let mut scene = Scene::new();
    scene.home.path = scene.home.path.join("long ".repeat(40)).join("é".repeat(50));
    scene.configure(json!({}));
    assert_eq!(scene.decide("touch x", "Approve")["decision"], "allow");
}

#[test]
fn every_file_is_the_owners_alone_whatever_the_umask() {
    let scene = Scene::new();
    let home = &scene.home;
    fs::set_permissions(home.path.join(CONFIG), Permissions::from_mode(0o644)).unwrap();
    home.run("sh", &["-c", "umask 0; gemini-shadow setup --yes && gemini-shadow rules add --prefix make"]).ok();
    let list = "cd; find .gemini-shadow* .local/share/gemini-shadow .gemini/policies .gemini/extensions ! -type l";
    let files = home.run("sh", &["-c", list]);
    assert_has(files.ok(), "daemon.sock");
    for file in files.ok().lines() {
        assert_eq!(home.path.join(file).metadata().unwrap().permissions().mode() & 0o077, 0, "{file}");
    }
}

#[test]
fn the_log_is_rotated_and_holds_no_prompt_command_or_secret() {
    let scene = Scene::new();
    scene.home.write(".gemini-shadow-debug.log", "old line\n".repeat(300_000));
    scene.fire("before-agent", scene.session.before_agent("private prompt"));
    let (hook, card) = scene.ask("touch private-command");
    scene.phone.reply_to(&card, "private reason");
    hook.output();
    scene.command("/say private steering", "Queued");
    scene.fire("after-agent", scene.session.after_agent("private prompt", "private reply"));
    scene.fire("before-tool", scene.session.before_tool("write_file", json!("private text in the wrong place")));
    scene.home.cli(&["stop"]).ok();
    let log = scene.home.log();
    assert_has(&log, "outcome=denied");
    assert!(!log.contains("private") && !log.contains("old line") && !log.contains(&scene.phone.token));
    assert!(scene.home.read(".gemini-shadow-debug.log.1").starts_with("old line"));
}

#[test]
fn a_corrupt_store_is_kept_aside_and_grants_nothing() {
    let scene = Scene::new();
    scene.decide("touch x", "Always Allow");
    scene.home.cli(&["stop"]).ok();
    scene.home.write(STORE, "not a database ".repeat(1000));
    assert_eq!(scene.decide("touch x", "Deny")["decision"], "deny");
    let news = scene.phone.wait_message("the store was damaged");
    assert!(scene.home.read(news.text.split_once("Kept as: ").unwrap().1).starts_with("not a database"));
}

#[test]
fn a_store_from_a_newer_version_is_left_alone() {
    let scene = Scene::online();
    scene.home.cli(&["stop"]).ok();
    rusqlite::Connection::open(scene.home.path.join(STORE)).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert_verdict(&scene.gate("touch x").output(), "ask", "a newer Gemini Shadow wrote it");
}

#[test]
fn a_foreground_daemon_takes_over_reads_variables_and_shows_a_feed() {
    let scene = Scene::online();
    let mut command = scene.home.command("gemini-shadow");
    let daemon = Running::spawn(command.arg("daemon").env("OPERATOR_LOG_STYLE", "json"));
    daemon.wait_for("\"event\":\"daemon_start\"");
    let (hook, card) = scene.ask("touch x");
    daemon.wait_for("Run: touch x");
    assert_has(&scene.home.cli(&["daemon"]).stderr, "already runs");
    signal(daemon.pid(), Signal::INT);
    assert_verdict(&hook.output(), "ask", "the daemon was stopped");
    assert!(scene.phone.wait_edit(&card, "the daemon was stopped").buttons.is_empty());
    daemon.output().ok();
}
