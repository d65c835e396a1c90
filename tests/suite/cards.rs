//! What a card shows on the phone, and each way in which it ends.

use serde_json::json;

use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::telegram::USER;

// https://github.com/anthropics/claude-plugins-official/issues/1046
#[test]
fn a_card_names_the_command_its_folder_the_project_the_host_and_the_session() {
    let scene = Scene::new();
    let (_hook, card) = scene.ask("cargo test --all");
    let host = scene.status()["host"].as_str().unwrap().to_owned();
    let folder = scene.home.project.display();
    assert_has(&card.text, &format!("Run a command?\nSession: project · {host} · one\nDirectory: {folder}\n"));
    assert_has(&card.text, "cargo test --all");
    let wider = ["Allow for this session", "Allow for an hour", "Allow any: cargo test …"];
    assert_eq!(card.labels(), [&["Approve", "Deny", "Always Allow"][..], &wider, &["Ask at the desk"]].concat());
    assert!(!card.silent);
}

#[test]
fn an_edit_is_shown_as_a_diff_and_secrets_stay_off_the_phone() {
    let scene = Scene::new();
    let secret = format!("ghp_{}", "a1B2c3".repeat(6));
    scene.home.write("project/app.ini", "name = old\nport = 1\n");
    let edit = json!({"file_path": "app.ini", "content": format!("name = new\nport = 1\ntoken = {secret}\n")});
    let _hook = scene.home.hook("before-tool", scene.session.before_tool("write_file", edit));
    assert_has(&scene.next_card("Edit a file?").text, "-name = old\n+name = new\n port = 1\n+token = [redacted]");
    let (_hook, card) = scene.ask(&format!("deploy --token {secret} && rm -rf build"));
    assert_has(&card.text, "deploy --token [redacted] && rm -rf build");
    assert!(!format!("{:?} {:?}", scene.phone.messages(), scene.audit()).contains(&secret));
}

// https://github.com/NousResearch/hermes-agent/issues/62359
// https://github.com/NousResearch/hermes-agent/issues/114036
#[test]
fn a_huge_command_arrives_whole_before_approve_is_offered() {
    let scene = Scene::new();
    let command = format!("echo '{}' > out; rm tail", "<&>🙂x".repeat(2000));
    let (hook, card) = scene.ask(&command);
    let file = scene.phone.messages().into_iter().find(|message| message.id < card.id).unwrap().document.unwrap();
    assert_has(std::str::from_utf8(&file.bytes).unwrap(), &command);
    scene.phone.tap(&card, "Approve");
    assert_eq!(hook.output()["decision"], "allow");

    scene.phone.fail_always("sendDocument", crate::support::Fault::Error(413, "Request Entity Too Large"));
    assert_verdict(&scene.gate(&command).output(), "ask", "too large");
    assert_eq!(scene.count("Run a command?"), 1);
}

// https://github.com/openclaw/openclaw/pull/43687
// https://github.com/NousResearch/hermes-agent/pull/81403
#[test]
fn hidden_characters_and_padding_are_spelt_out_in_every_field() {
    let scene = Scene::new();
    let hidden = "\u{200b}\u{202e}\u{e0100}\x1b\r";
    let sly = format!("a{hidden}{}b", " ".repeat(300));
    let arguments = json!({"command": format!("touch '{sly}'"), "dir_path": sly, "description": sly, "extra": sly});
    let _hook = scene.home.hook("before-tool", scene.session.before_tool("run_shell_command", arguments));
    let card = scene.next_card("Request ");
    for shown in [card.text.as_str(), scene.home.cli(&["pending"]).ok()] {
        assert_eq!(shown.matches("⟨U+200B⟩⟨U+202E⟩⟨U+E0100⟩⟨U+001B⟩⟨U+000D⟩").count(), 4, "{shown}");
        assert!(!shown.contains(|c| hidden.contains(c)) && !shown.contains(&" ".repeat(50)));
    }
}

// https://github.com/anthropics/claude-code/issues/84302
#[test]
fn with_a_silent_phone_the_call_is_denied_at_our_own_deadline() {
    let scene = Scene::online();
    scene.configure(json!({"approval": {"timeoutSeconds": 2}}));
    assert_verdict(&scene.gate("touch x").output(), "deny", "Nobody answered");
    assert!(scene.phone.wait_message("Expired").buttons.is_empty());
}

// https://github.com/slopus/happy/issues/656
// https://github.com/anthropics/claude-code/issues/55833
#[test]
fn double_taps_and_a_race_with_the_terminal_give_one_verdict() {
    let scene = Scene::new();
    let Scene { home, phone, .. } = &scene;
    let (hook, card) = scene.ask("touch x");
    let taps = ["Deny", "Deny", "Always Allow"].map(|label| phone.start_tap(USER, &card, &card.button(label).data));
    let toasts = taps.map(|tap| phone.wait_toast(&tap));
    assert_eq!(toasts.map(|toast| toast.contains("already closed: denied")), [false, true, true]);
    assert_eq!(hook.output()["decision"], "deny");
    assert_eq!(home.cli(&["rules", "list", "--json"]).json(), json!([]));

    let (hook, card) = scene.ask("touch y");
    let id = home.cli(&["pending", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    let terminal = home.spawn("gemini-shadow", &["deny", &id]);
    let phone_won = !phone.tap(&card, "Approve").contains("already closed");
    assert_ne!(phone_won, terminal.output().success);
    assert_eq!(hook.output()["decision"], if phone_won { "allow" } else { "deny" });
    phone.wait_edit(&card, if phone_won { "Approved by" } else { "Denied by" });
}

// https://github.com/anthropics/claude-code/issues/36501
#[test]
fn every_ending_is_written_on_the_card_and_takes_its_buttons() {
    let scene = Scene::new();
    let Scene { home, phone, session, .. } = &scene;
    for ending in [
        "Approved by User42 (42) on Telegram",
        "too risky",
        "Sent to the desk",
        "no longer waits",
        "cancelled at the desk",
        "the daemon was stopped",
        "the session ended",
    ] {
        let (mut hook, card) = scene.ask("touch x");
        match ending {
            "too risky" => _ = phone.reply_to(&card, ending),
            "Sent to the desk" => _ = phone.tap(&card, "Ask at the desk"),
            "no longer waits" => hook.kill(),
            "cancelled at the desk" => _ = scene.fire("before-agent", session.before_agent("something else")),
            "the daemon was stopped" => _ = home.cli(&["stop"]).ok(),
            "the session ended" => _ = scene.fire("session-end", session.session_end("exit")),
            _ => _ = phone.tap(&card, "Approve"),
        }
        let card = phone.wait_edit(&card, ending);
        assert!(
            card.buttons.is_empty() && card.text.contains("touch x") && !card.text.contains("Reply to"),
            "{card:?}"
        );
    }
}

#[test]
fn each_allowed_user_gets_the_card_and_sees_who_decided() {
    let scene = Scene::new();
    scene.phone.set_started(43, true);
    scene.configure(json!({"telegram": {"allowedUserIds": [USER, 43]}}));
    let hook = scene.gate("touch x");
    let [mine, theirs] = [USER, 43].map(|user| scene.phone.wait_match("a card", |card| card.chat_id == user));
    scene.phone.tap(&theirs, "Approve");
    assert_eq!(hook.output()["decision"], "allow");
    scene.phone.wait_edit(&mine, "Approved by User43");
}

#[test]
fn questions_take_ticked_options_and_free_text() {
    let scene = Scene::new();
    let options = ["Linux", "macOS", "Windows"].map(|label| json!({"label": label}));
    let questions = json!([
        {"question": "Which systems?", "type": "choice", "multiSelect": true, "options": options},
        {"question": "What name?", "type": "text"},
    ]);
    let hook = scene.home.hook("before-tool", scene.session.before_tool("ask_user", json!({"questions": questions})));
    let card = scene.next_card("Which systems?");
    for button in ["1. Linux", "2. macOS", "3. Windows", "2. macOS", "Send the ticked"] {
        scene.phone.tap(&card, button);
    }
    scene.phone.reply_to(&scene.next_card("What name?"), "shadowfax");
    assert_verdict(&hook.output(), "deny", "Answer: Linux, Windows\nQuestion: What name?\nAnswer: shadowfax");
}

#[test]
fn a_reply_to_a_cards_file_denies_its_call() {
    let scene = Scene::new();
    let (hook, _card) = scene.ask(&format!("touch {}", "long-name ".repeat(1000)));
    scene.phone.reply_to(&scene.phone.wait_match("the file", |message| message.document.is_some()), "too many");
    assert_verdict(&hook.output(), "deny", "too many");
}

#[test]
fn a_token_that_an_edit_removes_is_hidden() {
    let scene = Scene::new();
    scene.home.write("project/token", format!("ghp_{}\n", "a1B2c3D4e5F6".repeat(3)));
    let call = scene.session.before_tool("write_file", json!({ "file_path": "token", "content": "none\n" }));
    let _hook = scene.home.hook("before-tool", call);
    assert_has(&scene.next_card("Edit a file?").text, "-[redacted]\n+none");
}

#[test]
fn an_approved_card_says_so_when_geminis_dialog_follows_at_once_or_later() {
    let scene = Scene::new();
    for (command, is_later) in [("touch a", false), ("touch b", true)] {
        let (hook, card) = scene.ask(command);
        scene.phone.fail("editMessageText", usize::from(!is_later), crate::support::Fault::RetryAfter(1));
        scene.phone.tap(&card, "Approve");
        hook.output();
        if is_later {
            scene.phone.wait_edit(&card, "Approved by");
        }
        scene.fire("notification", scene.session.shell_notification(command));
        assert_has(&scene.phone.wait_edit(&card, "Stuck at the desk").text, "Approved by");
    }
}

#[test]
fn an_edit_of_a_file_from_windows_shows_just_what_changes_or_says_why_it_cannot() {
    let scene = Scene::new();
    let replace = json!({"file_path": "a", "old_string": "one\r\ntwo", "new_string": "one\r\n2"});
    for (file, tool, input, shown) in [
        (
            &b"one\r\ntwo\r\n"[..],
            "write_file",
            json!({"file_path": "a", "content": "one\r\n2\r\n"}),
            "@@\n one\n-two\n+2\n",
        ),
        (b"one\r\ntwo\r\n", "replace", replace.clone(), "@@\n one\n-two\n+2\n"),
        (b"one\ntwo\n", "write_file", json!({"file_path": "a", "content": "one\ntwo\r\n"}), "+two⟨U+000D⟩"),
        (b"caf\xe9 one\ntwo", "replace", replace, "not valid UTF-8"),
    ] {
        scene.home.write("project/a", file);
        let _hook = scene.home.hook("before-tool", scene.session.before_tool(tool, input));
        assert_has(&scene.next_card("Edit a file?").text, shown);
    }
}
