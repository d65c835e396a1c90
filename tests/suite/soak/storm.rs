//! The soak while processes are killed, the machine sleeps and channels fail.

use std::collections::BTreeMap;
use std::time::Duration;

use gemini_shadow::platform::process;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::people::People;
use super::sessions::Sessions;
use super::{check_records, seed, sized, tally};
use crate::scene::Scene;
use crate::support::process::{Signal, signal};
use crate::support::telegram::USER;
use crate::support::wait::within;
use crate::support::{Fault, Home, until};

const TELEGRAM_FAULTS: [Fault; 7] = [
    Fault::Error(409, "Conflict: terminated by other getUpdates request"),
    Fault::RetryAfter(1),
    Fault::Error(500, "Internal Server Error"),
    Fault::BadGateway,
    Fault::Hang,
    Fault::Disconnect,
    Fault::LoseAnswer,
];

/// The processes that run in this home, and have such a command line.
fn processes(home: &Home, is_wanted: impl Fn(&[String]) -> bool) -> Vec<u32> {
    let ours = process::with_variable(&format!("HOME={}", home.path.display()));
    ours.into_iter().filter(|&pid| is_wanted(&process::arguments(pid))).collect()
}

fn is_daemon(arguments: &[String]) -> bool {
    arguments.last().is_some_and(|last| last == "--background")
}

fn is_hook(arguments: &[String]) -> bool {
    arguments.first().is_some_and(|program| program.contains("/bin/gemini-shadow-"))
}

/// Starts a fault, and ends the last.
fn disturb(scene: &Scene, people: &mut People, random: &mut StdRng) -> &'static str {
    scene.phone.heal();
    people.bridge.set_phone(true);
    match random.random_range(0..50) {
        0 => {
            people.server.restart();
            people.alice = people.server.user("alice", "#ops");
            "IRC restarts"
        }
        1..3 => {
            let everything = processes(&scene.home, |_| true);
            everything.iter().for_each(|&pid| signal(pid, Signal::STOP));
            std::thread::sleep(Duration::from_millis(random.random_range(100..4000)));
            everything.iter().for_each(|&pid| signal(pid, Signal::CONT));
            "sleeps"
        }
        3..10 => {
            people.bridge.restart();
            "bridge drops"
        }
        10..14 => {
            people.bridge.set_phone(false);
            "bridge phone absences"
        }
        _ => {
            let method = ["*", "getUpdates", "sendMessage", "editMessageText"].choose(random).unwrap();
            scene.phone.fail(method, random.random_range(1..4), TELEGRAM_FAULTS.choose(random).unwrap().clone());
            "Telegram faults"
        }
    }
}

#[test]
fn nothing_runs_unapproved_and_no_rule_is_lost_while_processes_die_and_channels_fail() {
    let (kills, at_once) = (sized(20, 500), sized(6, 20));
    let scene = Scene::installed();
    let mut people = People::gather(&scene, json!({"approval": {"timeoutSeconds": 3}}));
    let (mut sessions, mut random) = (Sessions::new(&scene.home), StdRng::seed_from_u64(seed()));
    let (mut faults, mut killed) = (BTreeMap::<&str, usize>::new(), 0);
    while killed < kills {
        *faults.entry(disturb(&scene, &mut people, &mut random)).or_default() += 1;
        within(Duration::from_millis(random.random_range(0..1000)), || {
            sessions.collect_ended();
            (sessions.running.len()..at_once).for_each(|_| sessions.add(sized(15, 50)));
            people.act();
            false
        });
        let (kind, victims) = match random.random_range(0..5) {
            0 => ("daemons killed", processes(&scene.home, is_daemon)),
            1 | 2 => ("hooks killed", processes(&scene.home, is_hook)),
            _ => ("Geminis killed", sessions.running.iter().map(|session| session.pid()).collect()),
        };
        if let Some(&pid) = victims.choose(&mut random) {
            signal(pid, Signal::KILL);
            *faults.entry(kind).or_default() += 1;
            killed += 1;
        }
    }
    scene.phone.heal();
    people.bridge.set_phone(true);
    sessions.finish(&mut people);
    scene.start_daemon();
    until("the last requests and their cards to close", || {
        let status = scene.status();
        status["pending"] == 0 && status["channels"][0]["queued"] == 0
    });

    let rows = check_records(&scene, &sessions.calls);
    assert!(people.jobs.iter().all(|job| rows.contains_key(job)), "a card was shown that has no row");
    // A card keeps its buttons if the daemon never learnt that it had arrived.
    let orphans = scene.phone.cards();
    let taps: Vec<_> =
        orphans.iter().map(|card| scene.phone.start_tap(USER, card, &card.button("Approve").data)).collect();
    for toast in taps.iter().map(|tap| scene.phone.wait_toast(tap)) {
        assert!(toast.contains("already closed") || toast.contains("not live"), "{toast}");
    }
    let ran = sessions.calls.iter().filter(|call| call.ran).count();
    println!("{} sessions, {} requests, {ran} ran, {faults:?}", sessions.started, rows.len());
    println!("{:?}\n{:?}", tally(rows.values(), "outcome"), tally(rows.values(), "decided_by"));
    println!("{} cards kept their buttons", orphans.len());
    assert!(ran > 0 && !scene.home.log().contains("panic") && !scene.home.log().contains("store_"));
    assert_eq!(scene.status()["sessions"], json!([]));
}
