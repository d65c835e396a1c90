//! A clock that jumps, and a machine that sleeps.

use std::path::PathBuf;

use serde_json::json;

use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::process::{Signal, signal};
use crate::support::{Running, until};

/// A daemon whose wall clock is off by what the file `clock` in the home says.
fn daemon_with_false_clock(scene: &Scene) -> Running {
    let folders = std::fs::read_dir("/usr/lib").unwrap().flatten().map(|folder| folder.path());
    let mut libraries = folders.chain([PathBuf::from("/usr/lib")]).map(|it| it.join("faketime/libfaketimeMT.so.1"));
    let library = libraries.find(|library| library.exists()).expect("libfaketime is installed");
    scene.home.write("clock", "+0");
    let mut command = scene.home.command("gemini-shadow");
    command.arg("daemon").env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", scene.home.path.join("clock"));
    let daemon = Running::spawn(command.envs([("FAKETIME_NO_CACHE", "1"), ("DONT_FAKE_MONOTONIC", "1")]));
    daemon.wait_for("daemon start");
    daemon
}

#[test]
fn a_jump_of_the_clock_ends_no_request_and_stretches_no_grant() {
    let scene = Scene::new();
    let _daemon = daemon_with_false_clock(&scene);
    scene.decide("touch timed", "Allow for an hour");
    assert_eq!(scene.gate("touch timed").output()["decision"], "allow");
    for jump in ["+2h", "-2h", "+400d", "-400d"] {
        let (hook, card) = scene.ask("touch x");
        scene.home.write("clock", jump);
        scene.phone.tap(&card, "Approve");
        assert_eq!(hook.output()["decision"], "allow");
        assert_eq!(scene.decide("touch timed", "Deny")["decision"], "deny");
        scene.command("/pending", "Nothing is waiting");
        scene.phone.say_seconds_ago(3600, "/desk");
        scene.next_message("was ignored");
    }
}

#[test]
fn a_clock_that_is_far_ahead_prunes_only_once_it_has_stayed_there_or_gone_on() {
    for later in ["+402d", "+410d"] {
        let scene = Scene::new();
        let _daemon = daemon_with_false_clock(&scene);
        scene.decide("touch x", "Deny");
        for (step, (clock, rows)) in [("+400d", 1), ("+0", 1), ("+400d", 1), (later, 0)].into_iter().enumerate() {
            scene.home.write("clock", clock);
            // Any change of the config prunes.
            scene.configure(json!({"auditDays": 90 + step}));
            assert_eq!(scene.audit().len(), rows, "step {step}");
        }
    }
}

#[test]
fn a_request_whose_time_ran_out_during_sleep_has_expired_and_another_still_works() {
    let scene = Scene::new();
    let (patient, live_card) = scene.ask("touch a");
    scene.configure(json!({"approval": {"timeoutSeconds": 3}}));
    let (hasty, old_card) = scene.ask("touch b");
    let everything = [scene.home.daemon_pid().unwrap(), patient.pid(), hasty.pid()];
    everything.iter().for_each(|&pid| signal(pid, Signal::STOP));
    until("the deadline to pass", || old_card.arrived.elapsed().as_secs() >= 4);
    everything.iter().for_each(|&pid| signal(pid, Signal::CONT));
    assert_verdict(&hasty.output(), "deny", "Nobody answered");
    scene.phone.wait_edit(&old_card, "Expired");
    assert_has(&scene.phone.tap(&old_card, "Approve"), "already closed");
    scene.phone.tap(&live_card, "Approve");
    assert_eq!(patient.output()["decision"], "allow");
}
