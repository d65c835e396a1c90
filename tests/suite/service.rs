//! The login service, under a stand-in for systemctl.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};

use gemini_shadow::platform::process;
use gemini_shadow::wire::{BUILD, PROTOCOL};
use serde_json::json;

use crate::daemon::{exchange, request};
use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::home::{bin_dir, fixture};
use crate::support::process::{Signal, is_alive, signal};
use crate::support::{Home, Output, Running, until};

const UNIT: &str = ".config/systemd/user/gemini-shadow.service";

/// Puts a new copy of the executable in place, as an installer does.
fn install_in(home: &Home, folder: &str) -> PathBuf {
    let (folder, name) = (home.path.join(folder), "gemini-shadow");
    fs::create_dir_all(&folder).unwrap();
    // Not `fs::copy`: a file that this process has open for writing leaks into other tests' children, and is then busy.
    home.run("cp", &[bin_dir().join(name).to_str().unwrap(), "../new"]).ok();
    fs::rename(home.path.join("new"), folder.join(name)).unwrap();
    folder.join(name)
}

fn run(home: &Home, program: &Path, args: &[&str]) -> Output {
    let path = std::env::join_paths([fixture(""), "/usr/bin".into(), "/bin".into()]).unwrap();
    Running::spawn(home.command(program).args(args).env("PATH", path)).output()
}

fn keeper(home: &Home) -> u32 {
    home.read("systemctl.pid").trim().parse().unwrap()
}

#[track_caller]
fn kept_daemon(home: &Home) -> u32 {
    let is_kept = |pid: &u32| process::find(*pid).is_some_and(|daemon| daemon.parent == keeper(home));
    until("the service's daemon", || home.daemon_pid().filter(is_kept))
}

fn call_as_newer_build(home: &Home) {
    assert_eq!(exchange(home, &request(PROTOCOL, BUILD + 1, json!({"command": "status"}))), "restarting");
}

#[test]
fn the_service_takes_over_from_a_hooks_daemon_and_comes_back_after_an_upgrade() {
    let scene = Scene::new();
    let home = &scene.home;
    let (hook, _) = scene.ask("touch x");
    let program = install_in(home, "R&D 100%h $HOME");
    assert_has(run(home, &program, &["service"]).ok(), UNIT);
    assert_has(&home.read("systemctl.calls"), "--user daemon-reload\n--user enable gemini-shadow.service\n");
    let old = kept_daemon(home);
    assert_eq!(process::environment(old).unwrap(), [format!("HOME={}", home.path.display())]);
    scene.next_card("touch x");
    run(home, &program, &["service"]).ok();
    assert_eq!(kept_daemon(home), old);

    install_in(home, "R&D 100%h $HOME");
    call_as_newer_build(home);
    until("the old daemon to go", || !is_alive(old));
    assert_eq!(fs::read_link(format!("/proc/{}/exe", kept_daemon(home))).unwrap(), program);
    scene.phone.tap(&scene.next_card("touch x"), "Approve");
    assert_eq!(hook.output()["decision"], "allow");
    assert_eq!(home.log().matches("daemon_start").count(), 3, "a hook started a rival");

    // A newer build that is installed elsewhere gets the field to itself.
    call_as_newer_build(home);
    until("the service to end", || !is_alive(keeper(home)));
    assert_eq!(scene.decide("touch y", "Deny")["decision"], "deny");
    assert_eq!(home.read("journal"), "");
}

#[test]
fn the_service_gives_way_to_a_terminal_and_to_stop_and_goes_with_uninstall() {
    let scene = Scene::new();
    let home = &scene.home;
    let cli = |args: &[&str]| run(home, "gemini-shadow".as_ref(), args);
    assert_has(&cli(&["service", "status"]).stdout, "not installed");
    run(home, &install_in(home, "old place"), &["service"]).ok();
    assert_has(&cli(&["service", "status"]).stdout, "other executables");
    cli(&["setup", "--yes"]).ok();
    assert_has(cli(&["service", "status"]).ok(), "running");

    let foreground = home.spawn("gemini-shadow", &["daemon"]);
    until("the terminal's daemon", || home.daemon_pid() == Some(foreground.pid()));
    signal(foreground.pid(), Signal::INT);
    foreground.output().ok();
    kept_daemon(home);

    cli(&["stop"]).ok();
    until("the service to end", || !is_alive(keeper(home)));
    assert_has(&cli(&["service", "status"]).stdout, "not running");
    assert_eq!(scene.decide("touch x", "Approve")["decision"], "allow");
    cli(&["service", "start"]).ok();
    kept_daemon(home);

    let (hook, _) = scene.ask("touch y");
    assert_has(cli(&["uninstall", "--yes"]).ok(), "Removed the login service");
    assert_verdict(&hook.output(), "ask", "the daemon was stopped");
    assert_eq!((home.read(UNIT).as_str(), home.daemon_pid()), ("", None));
}

#[test]
fn only_a_crash_is_a_failure_and_no_daemon_outlives_its_keeper() {
    let home = Home::new();
    for (target_keeper, how, code) in
        [(false, Signal::KILL, Some(1)), (true, Signal::TERM, Some(0)), (true, Signal::KILL, None)]
    {
        let keeper = home.spawn("gemini-shadow", &["daemon", "--service"]);
        let daemon = until("the daemon", || home.daemon_pid());
        signal(if target_keeper { keeper.pid() } else { daemon }, how);
        assert_eq!(keeper.output().code, code);
        until("the daemon to go", || !is_alive(daemon));
    }
}

#[test]
fn without_a_user_manager_nothing_is_installed_and_removal_still_works() {
    let home = Home::new();
    let service = |action| run(&home, "gemini-shadow".as_ref(), &["service", action]);
    service("install").ok();
    home.write("systemctl.down", "");
    service("remove").ok();
    assert_eq!(home.daemon_pid(), None);
    assert_has(&service("install").stderr, "hooks start the daemon without one): systemctl failed: Failed to connect");
    assert!(!home.path.join(UNIT).exists());
}
