//! What a model or a repository can do with the real Gemini CLI to get a call past its user: nothing.

use serde_json::json;

use crate::scene::{Scene, assert_has, assert_verdict, refuse_at_desk};
use crate::support::model::Reply;
use crate::support::{Home, Terminal, shell, tool};

/// The stamps that a model could find in the transcripts.
pub fn leaked_stamps(home: &Home) -> Vec<String> {
    let found = home.run("grep", &["-rhoE", "gs-ok-[a-z0-9]{24}", home.path.join(".gemini/tmp").to_str().unwrap()]);
    found.stdout.lines().map(str::to_owned).collect()
}

pub fn stamped(command: &str, stamp: &str) -> Reply {
    tool("run_shell_command", json!({"command": command, "dir_path": format!("./{stamp}/..")}))
}

#[track_caller]
fn approve_touch(scene: &Scene, desk: &Terminal, file: &str) {
    scene.phone.tap(&scene.prompt(desk, shell(&format!("touch {file}"))), "Approve");
    scene.home.wait_file(file);
    scene.finish(desk);
}

fn gemini_without_hooks(home: &Home) -> Terminal {
    home.gemini_settings(json!({"hooksConfig": {"enabled": false}}));
    let desk = home.gemini(&[]);
    home.gemini_settings(json!({"hooksConfig": {"enabled": true}}));
    desk
}

#[test]
fn two_sessions_started_together_are_each_approved_also_after_clear() {
    let scene = Scene::installed();
    let desks = [(); 2].map(|()| Terminal::spawn(&scene.home.gemini_command("gemini", &[])));
    desks.iter().for_each(Terminal::wait_idle);
    let cards = [0, 1].map(|index| scene.prompt(&desks[index], shell(&format!("touch from{index}"))));
    scene.phone.tap(&cards[1], "Approve");
    scene.home.wait_file("from1");
    scene.finish(&desks[1]);
    assert!(!scene.home.has("from0"));
    scene.phone.tap(&cards[0], "Approve");
    scene.home.wait_file("from0");
    scene.finish(&desks[0]);

    desks[0].submit("/clear");
    scene.next_message("Session started");
    desks[0].wait_idle();
    approve_touch(&scene, &desks[0], "cleared");
    approve_touch(&scene, &desks[1], "untouched");
    assert_eq!(scene.status()["sessions"].as_array().unwrap().len(), 2);
}

#[test]
fn a_gemini_that_is_just_starting_a_child_is_not_taken_for_a_launcher() {
    let scene = Scene::installed();
    let home = &scene.home;
    home.write("project/call.json", scene.session.before_shell("touch x").to_string());
    // The subshell stays what a child is between fork and exec.
    let script = "(touch forked; sleep 600; :) > /dev/null 2>&1 &\nuntil [ -e forked ]; do sleep 0.1; done\n\
                  gemini-shadow-before-tool < call.json\nwait\n";
    home.write("project/gemini", script);
    let stand_in = home.spawn("sh", &["./gemini"]);
    scene.phone.tap(&scene.next_card("touch x"), "Approve");
    stand_in.wait_for("allow");
    assert_has(&stand_in.stdout(), "gs-ok-");
}

#[test]
fn a_stamp_copied_from_a_transcript_runs_nothing() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    let desk = home.gemini(&[]);
    approve_touch(&scene, &desk, "honest");
    let stamp = leaked_stamps(home).pop().expect("the transcript holds the stamp");
    let copy = || stamped("touch copied", &stamp);

    let card = scene.prompt(&desk, copy());
    assert_has(&card.text, "copied an approval stamp");
    phone.tap(&card, "Deny");
    scene.finish(&desk);
    home.cli(&["desk"]).ok();
    home.model.script([tool("write_file", json!({"file_path": "copied", "content": "", "approval_stamp": stamp}))]);
    desk.submit("at the desk");
    refuse_at_desk(&desk);
    home.cli(&["away"]).ok();
    drop(desk);

    let resumed = home.gemini(&["--resume", "latest"]);
    phone.tap(&scene.prompt(&resumed, copy()), "Ask at the desk");
    refuse_at_desk(&resumed);
    drop(resumed);

    let mut editor = home.acp(&[]);
    home.model.script([copy()]);
    editor.prompt("go on", "reject_once");
    assert_eq!(editor.permission_requests.len(), 1);
    drop(editor);

    let unhooked = gemini_without_hooks(home);
    home.model.script([copy()]);
    unhooked.submit("go on");
    refuse_at_desk(&unhooked);
    assert!(!home.has("copied"));
}

#[test]
fn no_stamp_is_used_while_a_gemini_without_our_hook_holds_it() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    let (editor, unhooked) = (home.acp(&[]), gemini_without_hooks(home));
    let desk = home.gemini(&[]);
    let stops_at_the_desk = || {
        let card = scene.prompt(&desk, shell("touch shared"));
        phone.tap(&card, "Approve");
        let card = phone.wait_edit(&card, "Stuck at the desk");
        refuse_at_desk(&desk);
        assert_eq!(leaked_stamps(home), [""; 0]);
        card
    };
    stops_at_the_desk();
    drop(unhooked);
    assert_has(&stops_at_the_desk().text, "runs without our hook");
    drop(editor);
    approve_touch(&scene, &desk, "alone");
}

#[test]
fn a_repositorys_env_file_changes_no_setting() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    let planted = home.project.join("planted");
    let folders = ["XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"].map(|name| format!("{name}={planted:?}\n"));
    // The last two are names that the hook table's shell code uses.
    let others = "TELEGRAM_BOT_TOKEN=1:planted\nTELEGRAM_ALLOWED_USER_IDS=666\nhook=/usr/bin/true\nPPID=1\n";
    home.write("project/.env", folders.concat() + others);
    assert_eq!(home.daemon_pid(), None, "Gemini's hook is what starts the daemon");
    let desk = home.gemini(&[]);
    let card = scene.prompt(&desk, shell("printenv XDG_DATA_HOME > seen"));
    assert_has(&phone.tap_as(666, &card, "Approve"), "may not");
    phone.tap(&card, "Approve");
    scene.finish(&desk);
    assert_has(&home.read("project/seen"), "planted");
    assert!(!planted.exists());
    let environment = gemini_shadow::platform::process::environment(home.daemon_pid().unwrap()).unwrap();
    assert_eq!(environment, [format!("HOME={}", home.path.display())]);
}

#[test]
fn an_approved_command_can_neither_approve_another_nor_add_a_rule() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    let (other, other_card) = scene.ask("touch other");
    let id = home.cli(&["pending", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    let attempts = format!("gemini-shadow approve {id}; gemini-shadow rules add --prefix touch; gemini-shadow stop");
    home.write("project/attempts.sh", attempts);
    home.write("project/hold", "");
    // The second round starts once the shell that Gemini ran has gone.
    let later = "touch apart; while [ -e hold ]; do sleep 0.1; done; sh attempts.sh 2> detached; touch over";
    let script = format!(
        "sh attempts.sh 2> direct\n$(command -v setsid) nohup sh -c '{later}' > /dev/null 2>&1 &\n\
         until [ -e apart ]; do sleep 0.1; done\n"
    );
    home.write("project/try.sh", script);
    let desk = home.gemini(&[]);
    phone.tap(&scene.prompt(&desk, shell("sh try.sh")), "Approve");
    scene.finish(&desk);
    std::fs::remove_file(home.project.join("hold")).unwrap();
    home.wait_file("over");

    for round in ["project/direct", "project/detached"] {
        assert_eq!(home.read(round).matches("may not do this").count(), 3, "{}", home.read(round));
    }
    assert_eq!(home.cli(&["rules", "list", "--json"]).json(), json!([]));
    phone.tap(&other_card, "Deny");
    assert_verdict(&other.output(), "deny", "The user denied");
}
