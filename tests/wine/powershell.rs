//! The Windows hook table and installer, in PowerShell for Linux.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use gemini_shadow::setup::powershell::hook_table;
use serde_json::{Value, json};

use crate::provided;
use crate::support::bridge::{FakeBridge, answer};
use crate::support::home::bin_dir;
use crate::support::{Home, Running};

/// Each of these means something to PowerShell or to Gemini.
const AWKWARD: &str = "O'Brien’s [1] $GEMINI_CWD ${extensionPath} `ü";

fn pwsh(home: &Home, arguments: &[&str]) -> Running {
    let mut command = home.command(provided("PWSH"));
    command.envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off")]);
    Running::spawn(command.args(["-NoProfile", "-NonInteractive"]).args(arguments))
}

/// Runs the event's command as Gemini does on Windows.
fn run(home: &Home, event: &str, payload: Value) -> Running {
    let table: Value = serde_json::from_str(&hook_table(&home.path.join(AWKWARD)).unwrap()).unwrap();
    let command = table["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap();
    assert!(!command.contains("$GEMINI_") && !command.contains("${"), "Gemini would change {command}");
    run_command(home, command, payload)
}

fn run_command(home: &Home, command: &str, payload: Value) -> Running {
    let wrapped = format!("{command}; if ($LASTEXITCODE -ne 0) {{ exit $LASTEXITCODE }}");
    pwsh(home, &["-Command", &wrapped]).feed(payload.to_string())
}

fn write_script(home: &Home, path: &Path, text: &str) {
    home.write(path, text);
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn the_table_carries_text_unchanged_both_ways() {
    let (home, bridge) = (Home::new(), FakeBridge::start());
    home.config(bridge.config());
    symlink(bin_dir(), home.path.join(AWKWARD)).unwrap();
    run(&home, "SessionStart", home.session("s").session_start("startup")).output().json();
    bridge.wait_for("notification", "Session started");
    let hook = run(&home, "BeforeTool", home.session("s").before_shell("mkdir 日本語"));
    let request = bridge.next_request();
    assert!(request.to_string().contains("mkdir 日本語"));
    bridge.send(answer(&request, false, "größer 🛑"));
    assert!(hook.output().json()["reason"].as_str().unwrap().contains("größer 🛑"));
}

#[test]
fn a_missing_hook_blocks_nothing_and_lets_no_stamp_pass_and_a_killed_one_denies() {
    let home = Home::new();
    let session = home.session("s");
    let start = run(&home, "SessionStart", session.session_start("startup")).output().json();
    assert!(start["systemMessage"].as_str().unwrap().contains("gemini-shadow setup"));
    let call = |input| run(&home, "BeforeTool", session.before_tool("run_shell_command", input)).output();
    let plain = call(json!({"command": "ls"})).json();
    assert!(plain["decision"].is_null() && plain["systemMessage"].is_string(), "{plain}");
    assert_eq!(call(json!({"command": "ls", "dir_path": "./gs-ok-a/.."})).json()["decision"], "ask");

    for broken in ["#!/bin/sh\nkill -9 $$\n", "#!/bin/sh\nexit 1\n", "#!/no/such/interpreter\n"] {
        write_script(&home, &home.path.join(AWKWARD).join("gemini-shadow-before-tool"), broken);
        let output = call(json!({"command": "ls"}));
        assert!(output.code == Some(2) && output.stderr.contains("was not approved"), "{output:?}");
    }
}

#[test]
fn the_plugins_own_table_says_what_to_do_and_blocks_nothing() {
    let home = Home::new();
    let table: Value = serde_json::from_str(include_str!("../../hooks.json")).unwrap();
    for (event, groups) in table["hooks"].as_object().unwrap() {
        let command = groups[0]["hooks"][0]["command"].as_str().unwrap();
        let command = command.replace("${extensionPath}", r"C:\Users\O'Brien\plugin").replace("${/}", r"\");
        let output = run_command(&home, &command, json!({})).output();
        assert_eq!(output.stderr, "");
        match event.as_str() {
            "SessionStart" => assert!(output.json()["systemMessage"].as_str().unwrap().contains("gemini-shadow setup")),
            _ => assert_eq!(output.json(), json!({})),
        }
    }
}

#[test]
fn the_installer_copies_an_archive_again_and_again_and_runs_setup() {
    let home = Home::new();
    let (script, prefix) = (home.path.join("archive/install/install.ps1"), home.path.join(AWKWARD));
    home.write(&script, include_str!("../../install/install.ps1"));
    let built = provided("WINDOWS_BUILD").read_dir().unwrap().map(|file| file.unwrap().file_name());
    let mut names: Vec<_> = built.filter(|name| name.to_string_lossy().ends_with(".exe")).collect();
    for name in &names {
        write_script(&home, &home.path.join("archive/bin").join(name), "#!/bin/sh\necho \"ran $*\"\nexit 3\n");
    }
    let install = |last| pwsh(&home, &["-File", script.to_str().unwrap(), "-Prefix", prefix.to_str().unwrap(), last]);
    assert!(!install("-NoSetup").output().ok().contains("ran setup"));
    let again = install("-Yes").output();
    assert!(again.stdout.contains("ran setup --yes") && again.code == Some(3), "{again:?}");
    let mut installed: Vec<_> = prefix.join("bin").read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
    names.sort();
    installed.sort();
    assert_eq!(installed, names);
}
