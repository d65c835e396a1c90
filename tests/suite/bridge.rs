//! The ShadowBridge channel, against a relay with the real one's faults.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::bridge::{FakeBridge, answer, framed};
use crate::support::{FakeTelegram, Home, RunningHook, shell, until};

fn start_with(bridge: FakeBridge) -> (Home, FakeBridge) {
    let home = Home::new();
    home.config(bridge.config());
    (home, bridge)
}

fn start() -> (Home, FakeBridge) {
    start_with(FakeBridge::start())
}

fn ask(home: &Home, command: &str) -> RunningHook {
    home.hook("before-tool", home.session("one").before_shell(command))
}

fn bare(approved: bool) -> Value {
    json!({"type": "approval_response", "payload": {"approved": approved}})
}

fn typed(text: &str) -> Value {
    json!({"type": "user_input", "payload": {"text": text}})
}

fn field<'a>(message: &'a Value, name: &str) -> &'a str {
    message["payload"][name].as_str().unwrap_or_else(|| panic!("no {name} in {message}"))
}

#[track_caller]
fn assert_verdict(hook: RunningHook, decision: &str, reason: &str) {
    let output = hook.output();
    assert!(output["decision"] == decision && output["reason"].as_str().unwrap_or("").contains(reason), "{output}");
}

fn assert_envelopes(bridge: &FakeBridge) {
    let id = regex::Regex::new(r"^msg_\d+_[0-9a-f]{8}$").unwrap();
    for message in bridge.received() {
        assert!(id.is_match(message["id"].as_str().unwrap()), "{message}");
        assert!(message["sessionId"].as_str().unwrap().starts_with("gemini_"), "{message}");
        assert!(message["timestamp"].as_i64().unwrap() > 1_000_000_000_000, "{message}");
        assert!(message["provider"] == "gemini" && message["payload"].is_object(), "{message}");
    }
}

#[test]
fn real_gemini_is_approved_denied_and_always_allowed() {
    let (home, bridge) = start();
    home.setup();
    let desk = home.gemini(&[]);
    bridge.wait_for("notification", "Session started [project]");
    home.model.script(["mkdir approved", "mkdir denied", "mktemp always.XXX", "mktemp always.XXX"].map(shell));
    desk.submit("go");
    for (approved, message) in [(true, "Approve"), (false, "not that folder"), (true, "Always Allow")] {
        let request = bridge.next_request();
        assert_eq!(request["payload"]["options"], json!(["Approve", "Deny", "Always Allow"]));
        assert_eq!(home.has("approved"), message != "Approve");
        bridge.send(answer(&request, approved, message));
    }
    bridge.wait_for("notification", "added rule 1");
    bridge.wait_for("session_complete", "");
    let files = home.project.read_dir().unwrap().flatten();
    assert_eq!(files.filter(|file| file.file_name().to_string_lossy().starts_with("always.")).count(), 2);
    assert!(!home.has("denied") && home.model.saw("not that folder"));
    assert_eq!(bridge.requests().len(), 3);
    bridge.wait_slot_free();
    assert_envelopes(&bridge);
}

#[test]
fn ten_sessions_at_once_each_get_their_own_verdict_from_a_phone_that_sends_no_ids() {
    let (home, bridge) = start();
    let ask = |n| home.hook("before-tool", home.session(&format!("s{n}")).before_shell(&format!("touch {n}")));
    let hooks: Vec<_> = (0..10).map(ask).collect();
    until("nine to queue", || home.cli(&["status", "--json"]).json()["channels"][0]["queued"] == 9);
    for answered in 0..10 {
        let request = bridge.next_request();
        assert_eq!(bridge.requests().len(), answered + 1);
        let n: usize = request["payload"]["toolInput"]["command"].as_str().unwrap()[6..].parse().unwrap();
        assert_eq!(request["sessionId"], format!("gemini_s{n}"));
        bridge.send(match n % 3 {
            0 => bare(true),
            1 => json!({"type": "approval_response", "allow": true}),
            _ => json!({"type": "approval_response", "approved": false, "message": format!("not {n}")}),
        });
    }
    for (n, hook) in hooks.into_iter().enumerate() {
        match n % 3 {
            2 => assert_verdict(hook, "deny", &format!("not {n}")),
            _ => assert_verdict(hook, "allow", ""),
        }
    }
}

#[test]
fn one_answer_closes_a_request_on_telegram_and_the_bridge() {
    let (home, bridge, telegram) = (Home::new(), FakeBridge::start(), FakeTelegram::start());
    home.config(json!({"bridgePort": bridge.port, "telegram": telegram.config()}));
    let hook = ask(&home, "touch first");
    let (request, card) = (bridge.next_request(), telegram.wait_card("touch first"));
    bridge.send(answer(&request, true, ""));
    assert_verdict(hook, "allow", "");
    assert!(telegram.wait_edit(&card, "Approved by someone on ShadowBridge").buttons.is_empty());

    let hook = ask(&home, "touch second");
    let request = bridge.next_request();
    telegram.tap(&telegram.wait_card("touch second"), "Deny");
    assert_verdict(hook, "deny", "");
    assert_eq!(field(&bridge.wait_for("approval_dismiss", field(&request, "approvalId")), "reason"), "denied");
    bridge.wait_slot_free();

    bridge.plugin_sends(json!({"type": "session_start"}));
    let hook = ask(&home, "touch third");
    telegram.tap(&telegram.wait_card("touch third"), "Approve");
    assert_verdict(hook, "allow", "");
}

#[test]
fn an_approve_that_may_be_for_an_ended_request_is_asked_again_even_after_a_crash() {
    let (home, bridge) = start();
    for crash in [false, true] {
        let mut ended = ask(&home, "touch harmless");
        let old = bridge.next_request();
        if crash {
            home.kill_daemon()
        } else {
            ended.kill()
        }
        let hook = ask(&home, "rm -r precious");
        let request = bridge.next_request();
        bridge.wait_for("approval_dismiss", field(&old, "approvalId"));
        bridge.send(answer(&json!({"payload": {"approvalId": "someone else's"}}), true, ""));
        bridge.send(bare(true));
        assert_eq!(bridge.next_request()["payload"], request["payload"]);
        bridge.send(bare(crash));
        assert_verdict(hook, if crash { "allow" } else { "deny" }, "");
    }
}

#[test]
fn beside_claude_shadow_an_approve_needs_our_id_and_the_slot_is_taken_back() {
    let (home, bridge) = start();
    home.write(".claude/settings.json", r#"{"enabledPlugins": {"claude-shadow@shadowai-plugins": true}}"#);
    let hook = ask(&home, "touch a");
    let request = bridge.next_request();
    bridge.send(bare(true));
    bridge.next_request();
    bridge.wait_for("notification", "claude-shadow is still enabled");
    bridge.wait_slot_taken_from(&bridge.plugin_sends(json!({"type": "handshake"})));
    bridge.send(answer(&request, true, ""));
    assert_verdict(hook, "allow", "");
    assert!(home.cli(&["doctor"]).stdout.contains("claude-shadow is still enabled"));

    bridge.respond(|_| Some(bare(true)));
    assert_verdict(ask(&home, "touch b"), "ask", "claude-shadow is still enabled");
}

#[test]
fn refused_no_phone_and_frozen_hand_back_to_gemini_and_doctor_tells_them_from_healthy() {
    let (home, bridge) = start();
    let doctor =
        || home.cli(&["doctor"]).stdout.lines().find(|line| line.contains("ShadowBridge:")).unwrap().to_owned();
    let assert_fault = |words: &str| {
        assert_verdict(ask(&home, "touch a"), "ask", words);
        assert!(home.cli(&["status"]).ok().contains(words));
        let line = doctor();
        assert!(line.starts_with('✗') && line.contains(words), "{line}");
    };
    bridge.set_phone(false);
    assert_fault("no phone");
    bridge.set_phone(true);
    bridge.plugin_sends(json!({"type": "session_start"}));
    assert_fault("frozen");
    bridge.restart();
    assert!(doctor().starts_with("✓ ShadowBridge: healthy"));
    bridge.respond(|request| Some(answer(request, true, "")));
    assert_verdict(ask(&home, "touch a"), "allow", "");

    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    home.config(json!({"bridgePort": not_listening.local_addr().unwrap().port()}));
    assert_fault("refused");
}

#[test]
fn a_request_outlasts_the_idle_limit_a_restart_and_bad_frames() {
    let (home, bridge) = start();
    bridge.set_idle_limit(Duration::from_secs(3));
    let hook = ask(&home, "touch a");
    bridge.next_request();
    let _silent = bridge.plugin_sends(json!({"type": "ping"}));
    // That one, and the daemon's own connection for notices.
    bridge.wait_idle_drops(2);
    assert_eq!(bridge.requests().len(), 1);
    bridge.send_raw(&framed(br#"{"type":"approval_response","approved":true}"#)[..20]);
    bridge.restart();
    let wrong_verdict = br#"{"type":"approval_response","approved":"false"}"#;
    for bytes in [framed(b"not JSON"), framed(wrong_verdict), 1_000_001u32.to_be_bytes().to_vec()] {
        bridge.next_request();
        bridge.send_raw(&bytes);
    }
    bridge.send(answer(&bridge.next_request(), false, "still here"));
    assert_verdict(hook, "deny", "still here");
}

#[test]
fn a_request_is_shown_whole_or_not_at_all() {
    let (home, bridge) = start();
    let write = |content: String| {
        let input = json!({"file_path": "notes.txt", "content": content});
        home.hook("before-tool", home.session("one").before_tool("write_file", input))
    };
    let hook = write(format!("{}the end", "some words in a line\n".repeat(20_000)));
    let request = bridge.next_request();
    assert!(field(&request, "prompt").contains("the end"));
    bridge.send(answer(&request, true, ""));
    assert_verdict(hook, "allow", "");
    // Half the limit as we would send it, and over it as the relay would pass it on.
    assert_verdict(write("é".repeat(250_000)), "ask", "cannot be shown whole");
    bridge.wait_for("notification", "Too large");
    assert_eq!(bridge.requests().len(), 1);
}

#[test]
fn free_text_denies_answers_or_steers_and_never_approves() {
    let (home, bridge) = start();
    let hook = ask(&home, "touch a");
    bridge.next_request();
    bridge.send(json!({"type": "user_input", "payload": {"text": "my clipboard", "action": "clipboard_sync"}}));
    bridge.send(typed("/desk"));
    bridge.wait_for("notification", "/say is its only command");
    bridge.send(typed("/say use the other branch"));
    bridge.send(typed("Always Allow"));
    assert_verdict(hook, "deny", "said: Always Allow");
    assert_verdict(ask(&home, "touch b"), "deny", "use the other branch");

    let options = json!([{"label": "Red", "description": ""}, {"label": "Blue", "description": ""}]);
    let questions =
        json!({"questions": [{"question": "Colour?", "options": options}, {"question": "Name?", "type": "text"}]});
    let hook = home.hook("before-tool", home.session("one").before_tool("ask_user", questions));
    bridge.send(answer(&bridge.next_request(), true, "Approve"));
    let request = bridge.next_request();
    assert_eq!(request["payload"]["options"][1], "2. Blue");
    bridge.send(answer(&request, true, "2. Blue"));
    bridge.send(answer(&bridge.next_request(), false, "Ada"));
    assert_verdict(hook, "deny", "Answer: Blue\nQuestion: Name?\nAnswer: Ada");

    let build_file = json!({"file_path": "Makefile", "content": "all:"});
    let hook = home.hook("before-tool", home.session("one").before_tool("write_file", build_file));
    let request = bridge.next_request();
    assert_eq!(request["payload"]["options"], json!(["Skip the call", "Wait for the desk"]));
    bridge.send(answer(&request, true, ""));
    assert_verdict(hook, "ask", "sent to the desk");
}

#[test]
fn notices_carry_project_and_context_and_leave_the_slot_alone() {
    let (home, bridge) = start();
    let session = home.session("one");
    let fire = |event, payload| home.hook(event, payload).output();
    fire("session-start", session.session_start("startup"));
    fire("before-agent", session.before_agent("tidy the docs"));
    fire("after-tool", session.after_tool("run_shell_command", json!({"command": "make docs"}), ""));
    fire("notification", session.shell_notification("rm old.md"));
    let waiting = bridge.wait_for("notification", "waiting at the desk [project]");
    assert!(["rm old.md", "tidy the docs", "make docs"].iter().all(|part| field(&waiting, "message").contains(part)));
    fire("after-agent", session.after_agent("", &"word ".repeat(100)));
    assert!(field(&bridge.wait_for("session_complete", "word"), "summary").chars().count() <= 200);
    home.cli(&["desk"]).ok();
    fire("after-agent", session.after_agent("", "seen at the desk"));
    home.cli(&["away"]).ok();
    fire("session-end", session.session_end("exit"));
    bridge.wait_for("session_end", "hostname");
    let sent = json!(bridge.received()).to_string();
    assert!(["handshake", "session_start", "seen at the desk"].iter().all(|part| !sent.contains(part)), "{sent}");
}

#[test]
fn requests_that_come_back_to_back_share_a_connection() {
    let (home, bridge) = start();
    bridge.respond(|request| Some(answer(request, true, "")));
    let hooks: Vec<_> = (0..40).map(|n| ask(&home, &format!("touch {n}"))).collect();
    hooks.into_iter().for_each(|hook| assert_verdict(hook, "allow", ""));
    assert!(bridge.connections() < 20);
}

#[test]
fn the_published_protocol_sends_the_published_frames() {
    let (home, bridge) = start_with(FakeBridge::published());
    home.hook("session-start", home.session("one").session_start("startup")).output();
    let start = &bridge.wait_for("session_start", "")["payload"];
    let host = gethostname::gethostname().into_string().unwrap();
    assert_eq!(*start, json!({"hostname": host, "cwd": home.project, "projectName": "project", "provider": "gemini"}));

    let hook = ask(&home, "npm install");
    let request = bridge.next_request();
    let id = field(&request, "requestId");
    let expected = json!({
        "requestId": id, "toolName": "run_shell_command", "description": "Run: npm install",
        "options": ["Approve", "Deny", "Always Allow"], "promptType": "PERMISSION", "provider": "gemini",
    });
    assert_eq!((&request["type"], &request["payload"]), (&json!("permission_request"), &expected));
    bridge.send(json!({"approved": true, "requestId": id}));
    assert_verdict(hook, "allow", "");

    let hook = ask(&home, &format!("touch {} && rm hidden", "a".repeat(300)));
    assert!(field(&bridge.next_request(), "description").contains("rm hidden"));
    bridge.send(bare(false));
    assert_verdict(hook, "deny", "");
    assert_envelopes(&bridge);
}

#[test]
fn setup_warns_before_it_turns_the_bridge_on() {
    let (home, bridge) = (Home::new(), FakeBridge::start());
    home.setup();
    assert!(!home.read(".gemini-shadow-config.json").contains("bridge"));
    let output = home.spawn("gemini-shadow", &["setup"]).feed(format!("n\ny\n127.0.0.1:{}\n", bridge.port)).output();
    assert!(output.ok().split_once("Turn ShadowBridge on?").unwrap().0.contains("anyone on its network"));
    bridge.respond(|request| Some(answer(request, true, "")));
    assert_verdict(ask(&home, "touch a"), "allow", "");
}

#[test]
fn a_second_copy_of_an_answered_request_cannot_approve_the_next() {
    let (home, bridge) = start();
    let hook = ask(&home, "touch harmless");
    bridge.next_request();
    bridge.restart();
    bridge.next_request();
    bridge.send(bare(true));
    assert_verdict(hook, "allow", "");

    let hook = ask(&home, "rm -r precious");
    let request = bridge.next_request();
    bridge.send(bare(true));
    assert_eq!(bridge.next_request()["payload"], request["payload"]);
    bridge.send(bare(false));
    assert_verdict(hook, "deny", "");
}
