//! What the bot's sessions ask, and what the answers do.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Bot, assert_holds, script};
use crate::support::gemini::MCP_TOOL;
use crate::support::model::write_file;
use crate::support::{DONE, Home, Terminal, shell, text, tool, until};

#[test]
fn a_card_shows_the_whole_call_and_rules_answer_only_where_gemini_has_no_warning() {
    let home = Home::new();
    home.add_mcp_server();
    home.write("project/a] (b/keep", "");
    home.write("project/Makefile", "all:\n\ttouch built\n");
    let bot = Bot::start_in(home, &[]);
    let (home, phone) = (&bot.home, &bot.phone);
    let card_for = |call| {
        home.model.script([call]);
        phone.wait_card_after(phone.say("go"), "Request ")
    };
    let answer = |card: &_, label| {
        phone.tap(card, label);
        phone.wait_message_after(card.id, DONE);
    };

    let card =
        card_for(tool("run_shell_command", json!({"command": "touch x", "dir_path": "a] (b", "description": "c"})));
    assert_holds(&card.text, &["touch x", "project/a] (b\n", "chat-42"]);
    phone.reply_to(&card, "use the other folder");
    phone.wait_message_after(card.id, DONE);
    assert!(home.model.saw("use the other folder") && !home.has("a] (b/x"));

    let card = card_for(tool("web_fetch", json!({"prompt": format!("{} {}/far", "x".repeat(200), home.model.url())})));
    assert_holds(&card.text, &[&format!("Address: {}/far", home.model.url())]);
    answer(&card, "Deny");
    let card = card_for(tool(MCP_TOOL, json!({"path": "note", "text": "y".repeat(600)})));
    assert_holds(&card.text, &["Server: notes", &"y".repeat(600)]);
    answer(&card, "Approve");
    assert!(home.has("note"));

    home.cli(&["rules", "add", "--prefix", "mkdir"]).ok();
    answer(&card_for(shell("make -s")), "Always Allow");
    answer(&card_for(write_file("a.txt", "one\n")), "Allow all edits in project");
    bot.turn(
        "covered",
        [shell("make -s"), write_file("b.txt", "two\n"), shell("mkdir made"), shell("echo /elsewhere/x")],
    );
    assert!(home.has("b.txt") && home.has("made"));

    for (call, warning) in [
        (write_file("Makefile", "all:\n\ttouch other\n"), "This is a build file"),
        (shell("make -s"), "A build file was edited"),
        (shell("mkdir made/2 /elsewhere/x"), "appears in a tool's output"),
    ] {
        let card = card_for(call);
        assert_holds(&card.text, &[warning]);
        assert_eq!(card.labels(), ["Approve", "Deny"]);
        answer(&card, if warning.contains("This is") { "Approve" } else { "Deny" });
    }
    assert!(!home.has("other") && !home.has("made/2"));
}

#[test]
fn a_terminal_can_be_approved_whether_it_starts_with_a_chats_gemini_or_after_it() {
    let home = Home::new();
    home.setup();
    let held_back = r#"(until [ -e go ]; do sleep 0.1; done; cat) | gemini "$@""#;
    let gemini = script(&home, "held-back", held_back);
    let mut bot = Bot::start_in(home, &[("GEMINI_CLI_COMMAND", &gemini)]);
    let approve_at = |desk: Terminal, proof: &str| {
        bot.home.model.script_for("desk", [shell(&format!("touch {proof}"))]);
        desk.submit("desk");
        bot.phone.tap(&bot.phone.wait_card(proof), "Approve");
        bot.home.wait_file(proof);
    };

    bot.phone.say("apricot");
    until("the chat's Gemini to start", || bot.geminis().len() > 1);
    let together = bot.home.gemini(&[]);
    bot.phone.wait_message("Session started");
    bot.home.write("project/go", "");
    bot.phone.wait_message(DONE);
    let warm = bot.geminis().into_iter().collect::<BTreeSet<_>>();
    approve_at(together, "started-together");
    approve_at(bot.home.gemini(&[]), "started-later");
    assert_eq!(BTreeSet::from_iter(bot.geminis()), warm);

    // The hooks of a Gemini that is being ended must not bring the daemon back.
    bot.home.cli(&["stop"]).ok();
    until("the daemon to end", || !bot.daemon.is_running());
    assert_eq!((bot.children(), bot.home.daemon_pid()), (vec![], None));
}

#[test]
fn waiting_for_a_person_does_not_count_toward_the_timeout() {
    let bot = Bot::start(&[("GEMINI_TIMEOUT_MS", "6000")]);
    bot.home.model.script_for("patient", [shell("touch waited")]);
    let card = bot.ask("patient", "Run a command?");
    // This task starts later and runs out of time, so by then the chat's turn is older than the limit.
    let (never, _hold) = shell("true").held();
    bot.home.model.script_for("hangs", [text("so far").and(tool("glob", json!({"pattern": "*"}))), never]);
    assert_holds(&bot.ask("/task hangs", "t-0001 failed").text, &["did not finish within 6s"]);
    bot.phone.wait_message("Task t-0001 got this far:\nso far");
    bot.phone.tap(&card, "Approve");
    bot.phone.wait_message_after(card.id, DONE);
    assert!(bot.home.has("waited"));
    until("the task's process to end", || bot.geminis().len() == 1);
}
