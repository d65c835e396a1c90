//! Many sessions at once, answered at random on all four channels, with and without faults. `SOAK=full` runs the long
//! form, and `SOAK_SEED` picks other answers and faults.

mod clock;
mod disk;
mod people;
mod sessions;
mod storm;

use std::collections::{HashMap, HashSet};
use std::fs;

use serde_json::{Value, json};

use self::people::{People, Plan, Verdict};
use self::sessions::{Call, Sessions};
use crate::scene::{Scene, assert_has};
use crate::support::process::kilobytes;
use crate::support::wait::{DEADLINE, within};
use crate::support::{Fault, until};

/// Idle connections that the HTTP client may keep.
const SPARE_DESCRIPTORS: usize = 4;
/// Queues keep the room that they once needed, and the allocator each page on which anything still lies.
const SPARE_KILOBYTES: usize = 3000;

fn sized(short: usize, full: usize) -> usize {
    match std::env::var("SOAK").as_deref() {
        Ok("full") => full,
        Ok(other) => panic!("SOAK is {other:?}; set it to full, or leave it unset"),
        Err(_) => short,
    }
}

fn seed() -> u64 {
    std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().expect("SOAK_SEED is a number"))
}

/// The kilobytes of a process's own memory, and its open descriptors.
fn footprint(pid: u32) -> (usize, usize) {
    (kilobytes(pid, "RssAnon").unwrap(), fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count())
}

/// Checks what must hold whatever goes wrong, and returns the audit rows by job.
fn check_records(scene: &Scene, calls: &[Call]) -> HashMap<String, Value> {
    let mut rows = HashMap::new();
    for row in scene.home.cli(&["log", "--json", "-n", "1000000"]).json().as_array().unwrap() {
        let job = people::job_in(row["summary"].as_str().unwrap()).unwrap();
        assert!(row["outcome"].is_string(), "left open: {row}");
        assert!(row["outcome"] != "approved" || Plan::of(&job).verdict != Verdict::Deny, "nobody approved {row}");
        assert_eq!(rows.insert(job, row.clone()), None, "a second row: {row}");
    }
    let rules: HashSet<String> = scene.home.cli(&["rules", "list"]).ok().lines().filter_map(people::job_in).collect();
    assert!(rules.iter().all(|job| Plan::of(job).verdict == Verdict::Always), "{rules:?}");
    for call in calls {
        let (verdict, row) = (Plan::of(&call.job).verdict, rows.get(&call.job).unwrap_or(&Value::Null));
        if call.ran || call.decision == "allow" {
            assert_eq!(row["outcome"], "approved", "{call:?}: {row}");
            assert!(verdict != Verdict::Always || rules.contains(&call.job), "the rule of {call:?} is lost");
        }
        if call.reason.starts_with("The user denied") {
            assert_eq!((verdict, &row["outcome"]), (Verdict::Deny, &json!("denied")), "{call:?}");
            assert!(people::job_in(&call.reason).is_none_or(|job| job == call.job), "{call:?}");
        }
    }
    rows
}

fn tally<'a>(rows: impl Iterator<Item = &'a Value>, field: &str) -> std::collections::BTreeMap<&'a str, usize> {
    let mut counts = std::collections::BTreeMap::new();
    rows.filter_map(|row| row[field].as_str()).for_each(|value| *counts.entry(value).or_default() += 1);
    counts
}

#[test]
fn every_request_gets_its_own_verdict_and_one_row_and_the_daemon_ends_as_small_as_it_began() {
    let (session_count, calls_each) = (sized(8, 200), sized(20, 50));
    let scene = Scene::installed();
    let mut people = People::gather(&scene, json!({}));
    let mut sessions = Sessions::new(&scene.home);
    let mut round = |count, calls_each| {
        sessions.start(count, calls_each);
        sessions.finish(&mut people);
        people.wait_until_quiet();
    };
    // What is built on first use is no leak.
    round(2, 10);
    let pid = scene.home.daemon_pid().unwrap();
    let (before, began) = (footprint(pid), std::time::Instant::now());
    round(session_count, calls_each);
    let took = began.elapsed();

    let is_back = |now: (usize, usize)| now.0 <= before.0 + SPARE_KILOBYTES && now.1 <= before.1 + SPARE_DESCRIPTORS;
    // Up to 200 notices still wait, and go at one a second. Only after that is the daemon left alone.
    if !is_back(footprint(pid)) {
        within(DEADLINE * 5, || scene.status()["channels"][0]["queued"] == 0);
    }
    within(DEADLINE, || is_back(footprint(pid)));
    let after = footprint(pid);
    let rows = check_records(&scene, &sessions.calls);
    let deciders = tally(rows.values(), "decided_by");
    println!("{} requests in {took:.0?}, decided by {deciders:?}", rows.len());
    println!("{} second answers; kB and descriptors went from {before:?} to {after:?}", people.second_answers);

    assert_eq!([sessions.calls.len(), rows.len()], [20 + session_count * calls_each; 2]);
    for call in &sessions.calls {
        assert_eq!(call.ran, Plan::of(&call.job).verdict != Verdict::Deny, "{call:?}");
        assert!(call.ran || call.reason.starts_with("The user denied"), "{call:?}");
        assert_has(rows[&call.job]["decided_by"].as_str().unwrap(), Plan::of(&call.job).place);
    }
    assert_eq!((scene.phone.cards().len(), &scene.status()["sessions"]), (0, &json!([])));
    assert_eq!(scene.home.daemon_pid(), Some(pid));
    assert!(is_back(after));
}

#[test]
fn requests_that_end_elsewhere_leave_the_queue_of_a_stalled_channel() {
    let scene = Scene::online();
    scene.phone.fail_always("sendMessage", Fault::RetryAfter(500));
    for _ in 0..20 {
        let hook = scene.gate("touch x");
        let id =
            until("the request", || scene.home.cli(&["pending", "--json"]).json()[0]["id"].as_str().map(String::from));
        scene.home.cli(&["deny", &id]).ok();
        hook.output();
    }
    // The first is still being sent.
    until("the queue to empty", || scene.status()["channels"][0]["queued"] == 1);
}

#[test]
fn no_acknowledged_task_is_lost_when_the_daemon_is_killed() {
    let scene = Scene::new();
    scene.configure(json!({"operator": {"folder": scene.home.project, "command": "false", "trustWorkspace": true, "taskHistoryLimit": 1000}}));
    let mut tasks = Vec::new();
    for round in 0..sized(3, 30) {
        scene.start_daemon();
        let prompt = format!("errand-{round}.");
        tasks.push((scene.command(&format!("/task {prompt}"), "is queued").text, prompt));
        scene.home.kill_daemon();
    }
    scene.start_daemon();
    for (receipt, prompt) in tasks {
        scene.command(&format!("/task_status {}", receipt.split(' ').nth(1).unwrap()), &prompt);
    }
}
