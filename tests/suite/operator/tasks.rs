//! Background tasks.

use serde_json::json;

use super::{Bot, assert_holds, daemon};
use crate::support::model::write_file;
use crate::support::process::{Signal, signal};
use crate::support::telegram::USER;
use crate::support::{DONE, eight_calls, shell, text, tool, until};

/// https://github.com/littlebearapps/untether/issues/90
#[test]
fn a_task_runs_all_eight_everyday_calls_by_taps_and_obeys_deny() {
    let bot = Bot::start(&[]);
    let (home, phone) = (&bot.home, &bot.phone);
    let delegate = tool("invoke_agent", json!({"agent_name": "generalist", "prompt": "help"}));
    home.model.script(eight_calls().map(|(_, call, _)| call));
    home.model.script([write_file("denied.txt", "no\n"), delegate, text("all-eight")]);
    let mut seen = phone.say("/task build it");
    for (name, _, proof) in eight_calls() {
        let card = phone.wait_card_after(seen, "t-0001");
        assert!(!home.has(proof), "{name} ran unasked");
        phone.tap(&card, "Approve");
        home.wait_file(proof);
        phone.wait_edit(&card, "Approved by");
        seen = card.id;
    }
    phone.tap(&phone.wait_card_after(seen, "denied.txt"), "Deny");
    let result = phone.wait_message("Task t-0001 succeeded");
    assert!(result.text.contains("all-eight") && !home.has("denied.txt"));

    let status = bot.ask("/task_status T-0001", "Task t-0001: succeeded");
    assert_holds(
        &status.text,
        &["build it", "Tools: run_shell_command, write_file", "Failed tools: write_file", "all-eight"],
    );
    bot.ask("/subagents", "unavailable: the model asked for one");
    until("the task's process to end", || bot.children().is_empty());
    phone.wait_message_after(phone.reply_to(&result, "explain"), DONE);
    assert!(bot.last_request().contains("all-eight") && !bot.last_request().contains("touch a1"));
}

#[test]
fn three_tasks_and_a_chat_run_together_and_cancel_leaves_no_process() {
    let bot = Bot::start(&[("GEMINI_START_TIMEOUT_MS", "120000")]);
    let (home, phone) = (&bot.home, &bot.phone);
    let stubborn = "(setsid sleep 701 >/dev/null 2>&1 &); trap '' TERM HUP; touch began; sleep 702";
    home.model.script_for("job-1", [shell(stubborn)]);
    let [(second, _hold), (third, hold)] = ["re-2", "re-3"].map(|answer| text(answer).held());
    home.model.script_for("job-2", [second]);
    home.model.script_for("job-3", [third]);
    (1..=4).for_each(|number| _ = bot.ask(&format!("/task job-{number}"), &format!("t-000{number} is queued")));
    phone.tap(&phone.wait_card("sleep 702"), "Approve");
    home.wait_file("began");
    ["job-2", "job-3"].iter().for_each(|job| home.model.wait_saw(job));
    bot.turn("meanwhile", []);
    assert_holds(&bot.ask("/workers", "Tasks running: 3 of 3").text, &["waiting: 1 of 50", "t-0001, t-0002, t-0003"]);
    assert_eq!(bot.geminis().len(), 4);

    let sleepers = || bot.children().iter().filter(|(_, text)| text.starts_with("sleep\n")).count();
    until("both sleeps to run", || sleepers() == 2);
    bot.ask("/cancel t-0004", "t-0004 cancelled");
    bot.ask("/cancel t-0001", "t-0001 cancelled");
    assert_eq!((sleepers(), bot.children().len()), (0, 3));
    hold.release();
    phone.wait_message("t-0003 succeeded");
    bot.ask("/stop_all", "t-0002 cancelled");
    until("only the chat's process to be left", || bot.children().len() == 1);
    assert!(!home.model.saw("job-4"));
}

#[test]
fn in_chat_mode_tasks_take_turns_in_the_chats_session_and_a_crash_is_reported() {
    let mut bot = Bot::start(&[("GEMINI_WORKER_SESSION_MODE", "chat")]);
    bot.turn("apricot", []);
    bot.ask("/pause", "Paused");
    bot.ask("/task banana", "paused until /resume");
    bot.ask("/tasks", "t-0001 queued");
    bot.ask("/resume", "t-0001 succeeded");
    bot.turn("cherry", []);
    assert_holds(&bot.last_request(), &["apricot", "banana"]);

    bot.home.model.script_for("slow", [shell("touch began; sleep 703")]);
    bot.phone.tap(&bot.ask("/task slow", "Run a command?"), "Approve");
    bot.home.wait_file("began");
    bot.ask("/task next", "t-0003 is queued");
    bot.ask("damson", "Queued behind");
    signal(bot.daemon.pid(), Signal::KILL);
    until("the daemon to die", || !bot.daemon.is_running());
    bot.daemon = daemon(&bot.home, &[]);
    for id in ["t-0002", "t-0003"] {
        assert_holds(&bot.phone.wait_message(&format!("{id} failed")).text, &["interrupted"]);
    }
    bot.phone.wait_message("stopped before Gemini had answered");
    until("what the crash left to be ended", || bot.children().is_empty());
    assert!(!bot.home.model.saw("User: next"));
}

#[test]
fn queues_and_history_keep_their_limits_and_a_chat_sees_only_its_own_tasks() {
    let limits = [
        ("TELEGRAM_ALLOWED_USER_IDS", "42,43"),
        ("GEMINI_MAX_QUEUED_TASKS", "3"),
        ("GEMINI_MAX_CHAT_QUEUED_TASKS", "2"),
        ("GEMINI_TASK_HISTORY_LIMIT", "2"),
    ];
    let mut bot = Bot::start(&limits);
    let other = |message, expected| bot.phone.wait_message_after(bot.phone.say_as(43, message), expected);
    bot.ask("/pause", "Paused");
    bot.ask("/task one", "t-0001");
    bot.ask("/task two", "t-0002");
    bot.ask("/task three", "this chat's queue is full");
    other("/task theirs", "t-0003");
    other("/task more", "the queue of all chats is full");
    other("/cancel t-0001", "this chat has no task");
    bot.ask("/task_status t-0003", "this chat has no task");
    other("/cancel t-0003", "t-0003 cancelled");
    assert_eq!(bot.ask("/stop_all", "Cancelling 2 tasks").chat_id, USER);
    bot.ask("/cancel t-0001", "already over");
    other("/tasks", "no tasks");

    bot.restart(&limits);
    bot.ask("/task four", "t-0004 is queued. Tasks are paused");
    assert_eq!(
        bot.ask("/tasks", "t-0004 queued").text,
        "t-0004 queued: four\nt-0002 cancelled: two\nt-0001 cancelled: one"
    );
}
