//! With our side dead, killed or switched off, the real Gemini CLI asks as it did before.

use gemini_shadow::gemini::launch;
use gemini_shadow::platform::process;

use crate::scene::{Scene, assert_has, refuse_at_desk};
use crate::stamp::{leaked_stamps, stamped};
use crate::support::process::{Signal, signal};
use crate::support::{Home, shell, tool, until};

/// The BeforeTool hook that Gemini started from this home's extension.
fn waiting_hook(home: &Home) -> u32 {
    let hook = home.path.join(".gemini/extensions/gemini-shadow/bin/gemini-shadow-before-tool");
    let is_it = |pid: &u32| process::arguments(*pid).first().is_some_and(|program| hook == *program);
    until("the hook's process", || process::all_pids().into_iter().find(is_it))
}

// https://github.com/mmnto-ai/totem/issues/2611
#[test]
fn a_killed_daemon_a_killed_hook_or_a_missing_hook_runs_nothing_unasked() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    let desk = home.gemini(&[]);

    let card = scene.prompt(&desk, shell("touch unasked"));
    home.kill_daemon();
    refuse_at_desk(&desk);
    phone.wait_edit(&card, "Expired");

    // The next daemon knows which stamp this Gemini holds.
    phone.tap(&scene.prompt(&desk, shell("touch approved")), "Approve");
    home.wait_file("approved");
    scene.finish(&desk);

    let card = scene.prompt(&desk, shell("touch unasked"));
    signal(waiting_hook(home), Signal::KILL);
    phone.wait_edit(&card, "Withdrawn");
    home.model.wait_saw("the hook was killed");
    scene.finish(&desk);

    std::fs::remove_dir_all(home.path.join(".gemini/extensions/gemini-shadow/bin")).unwrap();
    home.write("project/notes.txt", "still readable");
    home.model.script([tool("read_file", serde_json::json!({"file_path": "notes.txt"})), shell("touch unasked")]);
    desk.submit("go on");
    refuse_at_desk(&desk);
    desk.wait_for("gemini-shadow-before-tool is missing");
    home.model.script([stamped("touch unasked", &leaked_stamps(home)[0])]);
    desk.submit("go on");
    refuse_at_desk(&desk);
    assert!(home.model.saw("still readable") && !home.has("unasked"));
}

#[test]
fn with_the_extension_disabled_gemini_asks_at_the_desk() {
    let scene = Scene::installed();
    let home = &scene.home;
    home.reserve_gemini();
    home.run("gemini", &["extensions", "disable", "gemini-shadow"]).ok();
    let desk = home.gemini(&[]);
    home.model.script([shell("touch unasked")]);
    desk.submit("go on");
    refuse_at_desk(&desk);
    assert!(!home.has("unasked") && scene.phone.messages().is_empty());
    assert_has(&home.cli(&["doctor"]).stdout, "gemini extensions enable gemini-shadow");
}

#[test]
fn a_killed_gemini_withdraws_its_card_and_leaves_no_session() {
    let scene = Scene::installed();
    scene.home.model.script([shell("touch unasked")]);
    let _run = scene.home.headless("go", &[]);
    let card = scene.next_card("touch unasked");
    signal(launch::above(waiting_hook(&scene.home)).unwrap().id.pid, Signal::KILL);
    assert!(scene.phone.wait_edit(&card, "Withdrawn").buttons.is_empty());
    assert_eq!(scene.status()["sessions"], serde_json::json!([]));
}
