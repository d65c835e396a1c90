//! Hooks, daemon, setup, migrate and relay, as built for Windows.

use std::fs;

use serde_json::{Value, json};

use crate::support::bridge::{FakeBridge, answer};
use crate::support::{Running, until};
use crate::windows::{Windows, on_drive};

const BIN: &str = ".gemini/extensions/gemini-shadow/bin";

fn with_bridge() -> (Windows, FakeBridge) {
    let (windows, bridge) = (Windows::new(), FakeBridge::start());
    windows.home.config(bridge.config());
    (windows, bridge)
}

fn daemon_pid(windows: &Windows) -> Value {
    windows.cli("status --json").json()["pid"].clone()
}

#[test]
fn an_approval_and_a_denial_pass_through_the_bridge() {
    let (windows, bridge) = with_bridge();
    for (approved, message, decision) in [(true, "Approve", "allow"), (false, "nicht größer 🛑", "deny")] {
        let hook = windows.ask("mkdir größer");
        let request = bridge.next_request();
        assert!(request.to_string().contains("mkdir größer"), "{request}");
        bridge.send(answer(&request, approved, message));
        // This also waits for the hook's pipes, which the daemon that it started must not hold.
        let output = hook.output();
        assert!(output.stdout.is_ascii() && output.json()["decision"] == decision, "{output:?}");
        assert!(approved || output.json()["reason"].as_str().unwrap().contains(message));
    }
}

#[test]
fn hooks_that_start_together_share_one_daemon_and_always_allow_is_exact() {
    let (windows, bridge) = with_bridge();
    bridge.respond(|request| Some(answer(request, true, "Always Allow")));
    for hook in [0, 1, 2, 3].map(|number| windows.ask(&format!("mkdir a{number}"))) {
        assert_eq!(hook.output().json()["decision"], "allow");
    }
    assert_eq!(windows.home.log().matches("daemon_start").count(), 1);
    assert_eq!(windows.ask("mkdir a0").output().json()["decision"], "allow");
    assert_eq!(bridge.requests().len(), 4);
    assert!(windows.cli("rules check \"mkdir a0\"").success);
    assert!(!windows.cli("rules check \"mkdir a0; mkdir a1\"").success);

    let large = json!({"file_path": "large.txt", "content": "a line\n".repeat(40_000)});
    let hook = windows.before_tool(&windows.session().before_tool("read_file", large));
    assert_eq!(hook.output().json(), json!({}));
}

#[test]
fn a_killed_daemon_leaves_the_call_to_the_desk_and_is_replaced() {
    let (windows, bridge) = with_bridge();
    let hook = windows.ask("mkdir a");
    bridge.next_request();
    let first = daemon_pid(&windows);
    let mut kill = std::process::Command::new("wine");
    Running::spawn(kill.args(["taskkill", "/f", "/pid", &first.to_string()])).output().ok();
    assert_eq!(hook.output().json()["decision"], "ask");

    let hook = windows.ask("mkdir b");
    bridge.next_request();
    let id = windows.cli("pending --json").json()[0]["id"].as_str().unwrap().to_owned();
    windows.cli(&format!("approve {id}")).ok();
    assert_eq!(hook.output().json()["decision"], "allow");

    fs::remove_file(windows.home.path.join(".gemini-shadow/daemon.sock")).unwrap();
    until("the daemon to end", || windows.home.log().contains("daemon_stop"));
}

#[test]
fn migrate_reads_a_config_in_utf_16() {
    let (windows, bridge) = (Windows::new(), FakeBridge::start());
    bridge.respond(|request| Some(answer(request, true, "")));
    let old = format!("\u{feff}{{\r\n  \"bridgePort\":  {},\r\n  \"enabled\":  true\r\n}}\r\n", bridge.port);
    windows.home.write(".claude-shadow-config.json", old.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    windows.cli("migrate --yes").ok();
    let config: Value = serde_json::from_str(&windows.home.read(".gemini-shadow-config.json")).unwrap();
    assert_eq!(config, json!({"bridgeHost": "127.0.0.1", "bridgePort": bridge.port, "enabled": true}));
    assert_eq!(windows.ask("mkdir a").output().json()["decision"], "allow");
}

#[test]
fn copies_are_checked_and_are_replaced_and_removed_while_they_run() {
    let (mut windows, bridge) = with_bridge();
    windows.cli("setup --yes").ok();
    assert!(windows.cli("setup --yes").ok().contains("up to date"));
    let table = windows.home.read(".gemini/extensions/gemini-shadow/hooks/hooks.json");
    let hook = windows.home.path.join(BIN).join("gemini-shadow-before-tool.exe");
    assert!(table.contains(&format!("& '{}'", on_drive(&hook).replace('\\', r"\\"))), "{table}");

    // Still a valid executable, but not the installed one.
    fs::write(&hook, [fs::read(&hook).unwrap(), b"old".into()].concat()).unwrap();
    let installed = std::mem::replace(&mut windows.bin, windows.home.path.join(BIN));
    let waiting = windows.ask("mkdir a");
    let request = bridge.next_request();
    windows.bin = installed;
    let report = windows.cli("doctor").stdout;
    assert!(report.contains("✗ Extension") && report.contains("✓ File modes"), "{report}");
    windows.cli("setup --yes").ok();
    assert!(windows.cli("doctor").stdout.contains("✓ Extension"));
    bridge.send(answer(&request, true, ""));
    assert_eq!(waiting.output().json()["decision"], "allow");

    windows.cli("uninstall --yes").ok();
    assert!(!windows.home.path.join(".gemini/extensions").exists());
}

#[test]
fn the_login_service_keeps_a_daemon_until_it_is_uninstalled() {
    let (windows, bridge) = with_bridge();
    bridge.respond(|request| Some(answer(request, true, "")));
    windows.cli("service install").ok();
    until("the service's daemon", || windows.home.log().contains("daemon_start"));
    assert_eq!(windows.ask("mkdir a").output().json()["decision"], "allow");
    assert_eq!(windows.home.log().matches("daemon_start").count(), 1);
    windows.cli("service uninstall").ok();
    until("the daemon to end", || windows.home.log().contains("daemon_stop"));
}

/// Wine's pseudo-console carried neither output nor keys, so those are not tested.
#[test]
fn the_relay_runs_a_batch_file_in_a_pseudo_console_and_returns_its_exit_code() {
    let (windows, _bridge) = with_bridge();
    windows.home.write("gemini.cmd", "@echo off\r\necho %1> argument.txt\r\nexit /b 7\r\n");
    let mut relay = windows.command("gemini-relay", "work");
    relay.env("GEMINI_BIN", on_drive(&windows.home.path.join("gemini.cmd")));
    let desk = crate::support::Terminal::spawn(&relay);
    assert_eq!(desk.wait_exit(), 7);
    assert_eq!(windows.home.read("project/argument.txt").trim(), "work");
}
