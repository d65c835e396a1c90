//! Telegram at its worst: rate limits, server errors, refusals and rival pollers.

use std::time::Duration;

use serde_json::json;

use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::telegram::USER;
use crate::support::{Fault, until};

const CONFLICT: Fault = Fault::Error(409, "Conflict: terminated by other getUpdates request");

fn fault(scene: &Scene) -> Option<String> {
    scene.status()["channels"][0]["fault"].as_str().map(str::to_owned)
}

// https://github.com/anthropics/claude-plugins-official/issues/1046
#[test]
fn a_card_and_its_ending_get_through_rate_limits_and_server_errors() {
    let scene = Scene::online();
    for fault in [Fault::RetryAfter(1), Fault::Error(500, "Internal Server Error"), Fault::BadGateway] {
        scene.phone.fail("sendMessage", 1, fault.clone());
        scene.phone.fail("editMessageText", 1, fault);
    }
    scene.phone.fail("getUpdates", 1, Fault::Disconnect);
    let (hook, card) = scene.ask("touch x");
    scene.phone.tap(&card, "Approve");
    assert_eq!(hook.output()["decision"], "allow");
    scene.phone.wait_edit(&card, "Approved");
    assert_eq!((scene.phone.calls("sendMessage"), scene.phone.messages().len()), (4, 1));
}

#[test]
fn a_second_copy_of_a_card_is_harmless() {
    let scene = Scene::online();
    scene.phone.fail("sendMessage", 1, Fault::LoseAnswer);
    let hook = scene.gate("touch x");
    let copies = scene.phone.wait_until("two copies", |all| (all.len() == 2).then(|| all.to_vec()));
    assert_has(&scene.phone.tap(&copies[0], "Approve"), "not live");
    scene.phone.tap(&copies[1], "Deny");
    assert_eq!(hook.output()["decision"], "deny");
}

#[test]
fn refused_formatting_and_a_deleted_card_lose_nothing() {
    let scene = Scene::online();
    scene.phone.fail("sendMessage", 1, Fault::Error(400, "Bad Request: Can't parse entities"));
    let (mut hook, card) = scene.ask("touch '<x>'");
    assert_has(&card.text, "touch '<x>'");
    scene.phone.delete(&card);
    hook.kill();
    scene.next_message("Withdrawn");
}

#[test]
fn a_card_overtakes_waiting_notices() {
    let scene = Scene::online();
    scene.phone.fail("sendMessage", 1, Fault::RetryAfter(3));
    for n in 0..5 {
        scene.fire("after-agent", scene.session.after_agent("", &format!("reply {n}")));
    }
    let (_hook, card) = scene.ask("touch x");
    assert!(card.id < scene.phone.wait_message("reply 4").id);
    assert_eq!(scene.count("Gemini replied"), 5);
}

#[test]
fn a_hanging_telegram_holds_up_no_hook() {
    let scene = Scene::online();
    scene.phone.fail_always("*", Fault::Hang);
    scene.fire("session-start", scene.session.session_start("startup"));
    let hook = scene.gate("touch x");
    let id = until("the request", || scene.home.cli(&["pending", "--json"]).json()[0]["id"].as_str().map(String::from));
    assert_eq!(scene.fire("after-agent", scene.session.after_agent("", "done")), json!({}));
    scene.home.cli(&["approve", &id]).ok();
    assert_eq!(hook.output()["decision"], "allow");
}

#[test]
fn a_blocked_bot_a_webhook_or_a_revoked_token_hands_the_call_to_the_desk() {
    let scene = Scene::online();
    scene.phone.set_blocked(USER, true);
    assert_verdict(&scene.gate("touch x").output(), "ask", "press Start");
    assert_eq!(scene.phone.calls("sendMessage"), 1);
    scene.phone.set_blocked(USER, false);

    let (waiting, _) = scene.ask("touch x");
    scene.phone.set_webhook("https://example.org/hook");
    assert_verdict(&waiting.output(), "ask", "webhook");
    assert_verdict(&scene.gate("touch x").output(), "ask", "webhook");
    assert_eq!(scene.phone.calls("deleteWebhook"), 0);
    scene.phone.set_webhook("");
    until("the bot to hear again", || fault(&scene).is_none());
    assert_eq!(scene.decide("touch x", "Approve")["decision"], "allow");

    scene.phone.fail_always("*", Fault::Error(401, "Unauthorized"));
    assert_verdict(&scene.gate("touch x").output(), "ask", "token is refused");
}

// https://github.com/anthropics/claude-plugins-official/issues/2857
#[test]
fn the_bot_outlasts_ninety_seconds_of_conflicts() {
    let scene = Scene::online();
    let (hook, card) = scene.ask("touch x");
    scene.phone.fail_always("getUpdates", CONFLICT);
    scene.next_message("another program polls this bot");
    std::thread::sleep(Duration::from_secs(90));
    let status = scene.home.cli(&["status"]);
    assert_has(status.ok(), "another program polls this bot");
    assert_has(status.ok(), "last good contact");
    assert!(scene.phone.calls("getUpdates") < 40, "it backs off");
    scene.phone.heal();
    scene.phone.tap(&card, "Approve");
    assert_eq!(hook.output()["decision"], "allow");
    assert_eq!((fault(&scene), scene.count("another program")), (None, 1));
}

/// A real rival ends only polls that wait, so one that returns at once proves nothing.
#[test]
fn a_rival_poller_stays_reported_between_its_conflicts() {
    let scene = Scene::online();
    scene.phone.wait_calls("getUpdates", 2);
    scene.phone.fail("getUpdates", 1, CONFLICT);
    scene.phone.wait_calls("getUpdates", 3);
    assert_ne!(scene.phone.requests("getUpdates")[2]["timeout"], 0);
    assert_has(&fault(&scene).unwrap(), "another program");
}

#[test]
fn an_order_is_carried_out_once_across_restarts_and_new_update_ids() {
    let scene = Scene::online();
    scene.command("/pending", "Nothing is waiting");
    scene.home.kill_daemon();
    scene.phone.restart_update_ids(5);
    scene.start_daemon();
    scene.command("/help", "/history");
    assert_eq!(scene.count("Nothing is waiting"), 1);
}

// https://github.com/Lingtai-AI/lingtai-kernel/issues/199
#[test]
fn no_http_error_shows_the_token() {
    let scene = Scene::online();
    let echo = format!("Bad Request: no route /bot{}/x", scene.phone.token).leak();
    let mut said = String::new();
    for fault in [Fault::Disconnect, Fault::BadGateway, Fault::RetryAfter(1), CONFLICT, Fault::Error(400, echo)] {
        scene.phone.heal();
        scene.phone.fail_always("*", fault);
        let outputs = ["pair", "status"].map(|command| scene.home.cli(&[command]));
        assert_has(&outputs[0].stderr, "cannot reach Telegram");
        said += &format!("{outputs:?}");
    }
    said += &scene.gate("touch x").output().to_string();

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    scene.configure(json!({"telegram": {"apiUrl": format!("http://{closed}")}}));
    let output = scene.gate("touch x").output();
    assert_verdict(&output, "ask", "cannot connect");
    said += &format!("{output} {:?} {:?} {}", scene.status(), scene.audit(), scene.home.log());
    assert!(!said.to_lowercase().contains(&scene.phone.token.split_once(':').unwrap().1.to_lowercase()), "{said}");
}

#[test]
fn a_rate_limit_that_outlasts_a_cards_patience_hands_that_call_and_the_next_to_the_desk() {
    let scene = Scene::online();
    scene.phone.fail("sendMessage", 1, Fault::RetryAfter(3600));
    for command in ["touch a", "touch b"] {
        assert_verdict(&scene.gate(command).output(), "ask", "rate limited");
    }
    assert_eq!(scene.phone.calls("sendMessage"), 1);
}

#[test]
fn a_card_that_telegram_could_not_show_comes_with_pending_once_it_can() {
    let scene = Scene::online();
    let watch = scene.home.spawn("gemini-shadow", &["watch"]);
    watch.wait_for("Watching");
    scene.phone.set_webhook("https://example.org/hook");
    until("the webhook to be noticed", || fault(&scene).is_some());
    let hook = scene.gate("touch x");
    until("the card to be given up", || scene.home.log().contains("send_failed"));

    scene.phone.set_webhook("");
    scene.phone.tap(&scene.command("/pending", "touch x"), "Approve");
    assert_eq!(hook.output()["decision"], "allow");
}
