//! The local channel, which needs no account: `watch`, `pending`, `approve`, `deny`, `log` and `demo`.

use std::io::Write;

use serde_json::json;

use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::{Home, Running, RunningHook};

fn watch(home: &Home) -> Running {
    let watch = home.spawn("gemini-shadow", &["watch"]);
    watch.wait_for("Watching");
    watch
}

/// Returns the hook and its request's id, once `watch` has shown it.
fn ask(home: &Home, watch: &Running, command: &str) -> (RunningHook, String) {
    let hook = home.hook("before-tool", home.session("one").before_shell(command));
    watch.wait_for(command);
    let pending = home.cli(&["pending", "--json"]).json();
    (hook, pending.as_array().unwrap().last().unwrap()["id"].as_str().unwrap().into())
}

fn answer(watch: &mut Running, line: &str) {
    writeln!(watch.stdin(), "{line}").unwrap();
}

#[test]
fn watch_takes_short_answers_only_while_they_are_unambiguous() {
    let home = Home::new();
    let mut watch = watch(&home);
    let ((first, first_id), (second, _)) = (ask(&home, &watch, "touch a"), ask(&home, &watch, "touch b"));
    answer(&mut watch, "y");
    watch.wait_for("several requests wait");
    answer(&mut watch, &format!("deny {first_id} not that one"));
    assert_verdict(&first.output(), "deny", "not that one");
    watch.wait_for("Denied by you");
    answer(&mut watch, &format!("deny {first_id}"));
    watch.wait_for("already closed");
    answer(&mut watch, "a");
    assert_eq!(second.output()["decision"], "allow");
    assert_has(home.cli(&["rules", "list"]).ok(), "touch b");

    let (third, _) = ask(&home, &watch, "touch c");
    watch.kill();
    assert_verdict(&third.output(), "ask", "no channel is on");
}

#[test]
fn approve_and_deny_work_from_any_terminal_and_the_log_tells_who_decided() {
    let home = Home::new();
    assert_has(home.cli(&["pending"]).ok(), "Nothing is waiting");
    assert_has(home.cli(&["status"]).ok(), "not running");
    let watch = watch(&home);
    let (hook, id) = ask(&home, &watch, "touch a");
    assert_has(home.cli(&["pending"]).ok(), &format!("gemini-shadow approve {id}"));
    assert_has(&home.cli(&["approve", "nosuchid"]).stderr, "no request has the id");
    assert_has(home.cli(&["approve", &id.to_uppercase()]).ok(), "Approved");
    assert_eq!(hook.output()["decision"], "allow");
    assert_has(&home.cli(&["deny", &id]).stderr, "already closed: approved");

    let (hook, id) = ask(&home, &watch, "touch b");
    home.cli(&["deny", &id, "wrong", "file"]).ok();
    assert_verdict(&hook.output(), "deny", "wrong file");
    assert_has(home.cli(&["log"]).ok(), "Run: touch b  → denied by you at the local command line (wrong file)");
    assert_has(home.cli(&["log", "--json", "-n", "1"]).json()[0]["shown"].as_str().unwrap(), "│ touch b");

    home.cli(&["stop"]).ok();
    assert_has(&watch.output().stderr, "run `gemini-shadow watch` again");
}

#[test]
fn watch_says_when_nothing_will_come() {
    let home = Home::new();
    home.cli(&["desk", "2h"]).ok();
    watch(&home).wait_for("run `gemini-shadow away`");
}

#[test]
fn the_demo_needs_no_account_and_leaves_no_rule() {
    let home = Home::new();
    let demo = home.spawn("gemini-shadow", &["demo"]).feed("a\n").output();
    assert_has(demo.ok(), "│ npm install");
    assert_has(demo.ok(), "Gemini would now run the command");
    assert_has(&home.cli(&["rules", "revoke", "1"]).stderr, "there is no rule 1");
    assert_eq!(home.cli(&["status", "--json"]).json()["sessions"], json!([]));
}

#[test]
fn the_demo_goes_to_a_paired_phone() {
    let scene = Scene::new();
    let demo = scene.home.spawn("gemini-shadow", &["demo"]);
    scene.phone.reply_to(&scene.next_card("npm install"), "just trying");
    assert_has(demo.output().ok(), "just trying");
}

#[test]
fn a_command_inside_one_gemini_cannot_ungate_anothers_yolo_run() {
    use std::os::unix::process::CommandExt;

    let scene = Scene::online();
    let inside_gemini =
        || scene.home.command("gemini-shadow").arg("desk").env("GEMINI_CLI", "1").output().unwrap().status;
    let mut yolo = crate::support::process::Running::spawn(
        scene.home.command("bash").arg0("gemini").args(["-c", "read -r", "--yolo"]),
    );
    assert!(!inside_gemini().success());
    yolo.kill();
    assert!(inside_gemini().success());
}
