//! `doctor` finds each fault, and names its fix.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::scene::{Scene, assert_has};
use crate::support::home::bin_dir;
use crate::support::telegram::USER;
use crate::support::{Fault, Home, Output, Running};

/// Runs with only our executables and the home on the `PATH`.
fn run(home: &Home, args: &[&str]) -> Output {
    let path = std::env::join_paths([bin_dir(), &home.path]).unwrap();
    Running::spawn(home.command("gemini-shadow").args(args).env("PATH", path)).output()
}

/// Stands in for Gemini CLI, of which `doctor` asks only the version.
fn pretend_gemini(home: &Home, version: &str) {
    home.write("gemini", format!("#!/bin/sh\necho {version}\n"));
    fs::set_permissions(home.path.join("gemini"), Permissions::from_mode(0o700)).unwrap();
}

fn healthy() -> Scene {
    let scene = Scene::new();
    pretend_gemini(&scene.home, "0.72.0");
    run(&scene.home, &["setup", "--yes"]).ok();
    scene
}

#[track_caller]
fn assert_finds(home: &Home, fault: &str, fix: &str) {
    let report = run(home, &["doctor"]);
    let found = report.stdout.lines().any(|line| line.starts_with('✗') && line.contains(fault) && line.contains(fix));
    assert!(found && report.code == Some(1), "no fault with {fault:?} and {fix:?}:\n{}", report.stdout);
}

#[test]
fn a_fresh_install_with_the_real_gemini_has_no_fault() {
    let scene = Scene::installed();
    scene.home.reserve_gemini();
    assert_has(scene.home.cli(&["doctor"]).ok(), "No faults found");
}

#[test]
fn faults_of_the_install_are_found() {
    let scene = healthy();
    let home = &scene.home;
    pretend_gemini(home, "0.9.1");
    assert_finds(home, "too old", "npm install");
    fs::remove_file(home.path.join("gemini")).unwrap();
    assert_finds(home, "not on your PATH", "npm install");
    pretend_gemini(home, "1.0.0");

    home.write(".gemini/policies/zz-gemini-shadow.toml", "# edited");
    assert_finds(home, "stale", "gemini-shadow setup");
    fs::remove_file(home.path.join(".gemini/extensions/gemini-shadow/bin/gemini-shadow-after-tool")).unwrap();
    assert_finds(home, "hook executables are missing", "gemini-shadow setup");
    fs::set_permissions(home.path.join(".gemini-shadow-config.json"), Permissions::from_mode(0o644)).unwrap();
    assert_finds(home, "others can read", "chmod");
    run(home, &["setup", "--yes"]).ok();
    run(home, &["doctor"]).ok();

    scene.configure(json!({"aproval": {"timeoutSeconds": 5}}));
    assert_finds(home, "aproval.timeoutSeconds", "correct or remove");
    home.write(".gemini/policies/all.toml", "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 1\n");
    assert_finds(home, "all.toml has a blanket allow", "remove it");
}

#[test]
fn faults_in_geminis_settings_are_found() {
    let scene = healthy();
    let old_hook = json!([{"hooks": [{"type": "command", "command": "~/.gemini/hooks/scuttlebot-post.sh"}]}]);
    let old_script = json!([{"hooks": [{"type": "command", "command": "bash gemini-shadow/scripts/hooks/ask.sh"}]}]);
    for (settings, fault, fix) in [
        (json!({"hooks": {"BeforeTool": old_script}}), "old hook set", "gemini-shadow migrate"),
        (json!({"extensions": {"disabled": ["gemini-shadow"]}}), "extension is disabled", "extensions.disabled"),
        (json!({"hooksConfig": {"enabled": false}}), "hooks are disabled", "hooksConfig.enabled"),
        (json!({"hooksConfig": {"disabled": ["gemini-shadow"]}}), "hooks are disabled", "/hooks enable"),
        (json!({"hooks": {"AfterTool": old_hook}}), "old hook set", "gemini-shadow migrate"),
        (json!({"tools": {"allowed": ["run_shell_command"]}}), "blanket allow", "remove"),
        (json!({"tools": {"sandbox": "docker"}}), "socket is hidden", "turn the sandbox off"),
        (json!({"policyPaths": ["/elsewhere"]}), "hides the stamp policy", "add"),
    ] {
        scene.home.write(".gemini/settings.json", settings.to_string());
        assert_finds(&scene.home, fault, fix);
    }
}

#[test]
fn faults_outside_the_users_settings_are_found() {
    let scene = healthy();
    let home = &scene.home;
    home.write(".gemini/.env", "GEMINI_API_KEY=x\nGEMINI_SANDBOX=docker\n");
    assert_finds(home, "hides the daemon's socket", ".gemini/.env");
    home.write("project/.env", "GEMINI_SANDBOX=false\n");
    run(home, &["doctor"]).ok();

    home.write("system.json", r#"{"hooksConfig": {"enabled": false}}"#);
    let mut doctor = home.command("gemini-shadow");
    doctor.arg("doctor").env("PATH", &home.path).env("GEMINI_SANDBOX", "true");
    let report = Running::spawn(doctor.env("GEMINI_CLI_SYSTEM_SETTINGS_PATH", home.path.join("system.json"))).output();
    assert_has(&report.stdout, "system.json: hooks are disabled");
    assert_has(&report.stdout, "unset it in your shell");

    home.write("project/.gemini/settings.json", r#"{"tools": {"sandbox": true}}"#);
    assert_finds(home, "project/.gemini/settings.json", "turn the sandbox off");
}

#[test]
fn faults_of_the_bot_are_found() {
    let scene = healthy();
    let Scene { home, phone, .. } = &scene;
    phone.fail_always("getUpdates", Fault::Error(409, "Conflict: terminated by other getUpdates request"));
    assert_finds(home, "another program polls", "stop it");
    phone.heal();
    phone.set_started(USER, false);
    assert_finds(home, "user 42", "press Start");
    phone.set_webhook("https://example.org/hook");
    assert_finds(home, "webhook", "gemini-shadow pair");
    scene.configure(json!({"telegram": {"token": "1:wrong"}}));
    assert_finds(home, "token is refused", "@BotFather");
}
