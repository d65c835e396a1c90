//! The Telegram chat: who may speak, the commands, the notices and steering.

use serde_json::json;

use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::telegram::USER;

#[test]
fn strangers_groups_forwards_and_stale_messages_decide_nothing() {
    let scene = Scene::new();
    let phone = &scene.phone;
    let (hook, card) = scene.ask("touch x");
    phone.say_as(666, "/desk");
    assert_eq!(phone.wait_message("user id 666 is not on its allowlist").chat_id, 666);
    assert_has(&phone.tap_as(666, &card, "Approve"), "may not");
    phone.say_in_group("/desk");
    phone.send_as(USER, json!({"text": "/desk", "business_connection_id": "b"}));
    phone.push_update(json!({"edited_message": {"text": "/desk"}}));
    phone.push_update(json!({"novel_kind": {}}));
    phone.forward("/desk");
    phone.wait_message("Forwarded text is ignored");
    phone.say_seconds_ago(3600, "/desk");
    let other_message = phone.wait_message("was ignored");
    let approve = &card.button("Approve").data;
    for (message, data) in [(&other_message, approve.clone()), (&card, format!("{approve}77")), (&card, "c::".into())] {
        assert_ne!(phone.wait_toast(&phone.start_tap(USER, message, &data)), "Sent to Gemini.");
    }
    assert_eq!((&scene.status()["mode"], &scene.status()["pending"]), (&json!("away"), &json!(1)));
    phone.tap(&card, "Deny");
    assert_eq!(hook.output()["decision"], "deny");
}

#[test]
fn with_no_allowlist_the_bot_accepts_nobody() {
    let scene = Scene::new();
    scene.configure(json!({"telegram": {"allowedUserIds": []}}));
    assert_eq!(scene.gate("touch x").output(), json!({}));
    scene.command("/status", "not on its allowlist");
}

#[test]
fn status_and_pending_show_what_waits() {
    let scene = Scene::online();
    scene.command("/pending", "Nothing is waiting");
    scene.command("/dance", "/help lists them");
    scene.command("/help", "/history");
    let (hook, first) = scene.ask("touch x");
    assert_has(&scene.command("/STATUS@shadow_test_bot", "Pending requests: 1").text, "waiting for an answer");
    let second = scene.command("/pending", "touch x");
    scene.phone.tap(&second, "Approve");
    assert_eq!(hook.output()["decision"], "allow");
    for card in [first, second] {
        assert!(scene.phone.wait_edit(&card, "Approved").buttons.is_empty());
    }
}

#[test]
fn desk_releases_waiting_calls_and_lasts_until_away_or_its_end() {
    let scene = Scene::new();
    let (hook, _) = scene.ask("touch x");
    scene.command("/desk", "set the mode to desk");
    assert_verdict(&hook.output(), "ask", "sent to the desk");
    scene.home.cli(&["stop"]).ok();
    assert_eq!(scene.gate("touch x").output(), json!({}));
    scene.command("/away", "set the mode to away");
    scene.command("/desk soon", "such as 45m");
    scene.command("/desk 1s", "the time at the desk is over");
    assert_eq!(scene.decide("touch x", "Deny")["decision"], "deny");
}

#[test]
fn history_outlasts_a_restart_and_keeps_to_its_bound() {
    let scene = Scene::new();
    scene.fire("before-agent", scene.session.before_agent("what is <b>six</b> by seven?"));
    scene.fire("after-agent", scene.session.after_agent("", "forty-two"));
    scene.next_message("forty-two");
    scene.home.kill_daemon();
    scene.start_daemon();
    assert_has(&scene.command("/history", "forty-two").text, "what is <b>six</b> by seven?");
    scene.command("/history nobody", "No history");

    scene.configure(json!({"historyDays": 0}));
    // Any request makes the daemon read its config.
    scene.status();
    scene.command("/history", "No history");
}

#[test]
fn a_reply_is_rendered_from_markdown_and_a_long_one_arrives_whole() {
    let scene = Scene::new();
    scene.fire("after-agent", scene.session.after_agent("", "**Done** with `a<b>` <script>\n\n- one"));
    let reply = scene.next_message("Gemini replied");
    assert_has(&reply.html, "<b>Done</b> with <code>a&lt;b&gt;</code> &lt;script&gt;");
    assert!(!reply.silent);

    scene.fire("after-agent", scene.session.after_agent("", &"word ".repeat(2000)));
    scene.fire("after-agent", scene.session.after_agent("", &"long ".repeat(20_000)));
    scene.flush();
    let messages = scene.phone.messages();
    assert_eq!(messages.iter().map(|message| message.text.matches("word").count()).sum::<usize>(), 2000);
    let file = messages.iter().find_map(|message| message.document.as_ref()).unwrap();
    assert_eq!(String::from_utf8_lossy(&file.bytes).matches("long").count(), 20_000);
}

#[test]
fn a_turns_activity_is_folded_into_one_quiet_message() {
    let scene = Scene::new();
    for n in 1..=30 {
        let input = json!({"command": format!("touch f{n}")});
        scene.fire("after-tool", scene.session.after_tool("run_shell_command", input, ""));
    }
    let activity = scene.phone.wait_message("30 tool calls");
    assert_has(&activity.text, "› touch f30");
    assert!(activity.silent && activity.edits < 29);
    assert_eq!(scene.phone.messages().len(), 1);
}

#[test]
fn a_reply_steers_the_session_that_it_answers() {
    let scene = Scene::new();
    let (one, two) = (&scene.session, scene.home.session("two"));
    scene.fire("session-start", two.session_start("startup"));
    let about_two = scene.next_message("Session started");
    scene.fire("before-agent", one.before_agent("go"));

    scene.phone.reply_to(&about_two, "for the idle one");
    scene.next_message("The session is idle");
    scene.phone.tap(&scene.command("/say for the busy one", "For which session?"), "project · one");
    scene.next_message("next tool call");
    scene.home.kill_daemon();

    assert_verdict(&scene.gate("ls").output(), "deny", "for the busy one");
    assert_eq!(scene.gate("ls").output(), json!({}));
    let prompt = scene.fire("before-agent", two.before_agent("back again"));
    assert_has(prompt["hookSpecificOutput"]["additionalContext"].as_str().unwrap(), "for the idle one");

    scene.command("/say two never read", "Queued");
    scene.fire("session-end", two.session_end("exit"));
    assert_has(&scene.next_message("ended before it read").text, "never read");
}
