//! The real `gemini` with the extension, decided from Telegram.

use std::time::Duration;

use serde_json::json;

use crate::scene::{Scene, assert_has, refuse_at_desk};
use crate::support::gemini::MCP_TOOL;
use crate::support::model::write_file;
use crate::support::{DONE, eight_calls, shell, text, tool};

// https://github.com/google-gemini/gemini-cli/issues/18266
#[test]
fn six_everyday_calls_run_on_a_tap_with_no_key_pressed() {
    let scene = Scene::installed();
    let desk = scene.home.gemini(&[]);
    desk.wait_for("approvals go to Telegram");
    scene.home.model.script(eight_calls().into_iter().take(6).map(|(_, call, _)| call));
    desk.submit("do six things");
    for (name, _, proof) in eight_calls().into_iter().take(6) {
        let card = scene.next_card("Request ");
        assert!(!scene.home.has(proof), "{name} ran unasked");
        scene.phone.tap(&card, "Approve");
        scene.home.wait_file(proof);
        scene.phone.wait_edit(&card, "Approved by");
    }
    scene.finish(&desk);
}

#[test]
fn reads_pass_a_denial_reaches_the_model_and_always_allow_silences_the_repeat() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    home.write("project/notes.txt", "a line worth reading\n");
    let desk = home.gemini(&[]);
    home.model.script([shell("ls"), shell("git status"), tool("read_file", json!({"file_path": "notes.txt"}))]);
    let card = scene.prompt(&desk, shell("touch denied"));
    assert_has(&card.text, "touch denied");
    assert!(home.model.saw("No commits yet") && home.model.saw("a line worth reading"));

    home.model.script([shell("mktemp run.XXXX"), shell("mktemp run.XXXX")]);
    phone.reply_to(&card, "use the other folder");
    home.model.wait_saw("use the other folder");
    phone.tap(&scene.next_card("mktemp"), "Always Allow");
    scene.finish(&desk);
    let names = home.project.read_dir().unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("run.")).count(), 2);
    assert!(!home.has("denied"));
    let outcomes: Vec<_> = scene.audit().iter().map(|entry| entry["outcome"].clone()).collect();
    assert_eq!(outcomes, ["denied", "approved", "allowed"]);
}

// https://github.com/notque/vexjoy-agent/pull/733
#[test]
fn an_answer_after_geminis_default_hook_timeout_still_counts() {
    let scene = Scene::installed();
    let desk = scene.home.gemini(&[]);
    let card = scene.prompt(&desk, shell("touch late"));
    std::thread::sleep(Duration::from_secs(61));
    assert!(!scene.home.has("late") && !desk.shows_dialog());
    scene.phone.tap(&card, "Approve");
    scene.home.wait_file("late");
}

#[test]
fn edits_fetches_questions_and_steering_need_no_key() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    home.write("project/a.txt", "one\ntwo\n");
    let desk = home.gemini(&[]);
    let edit = json!({"file_path": "a.txt", "old_string": "two", "new_string": "three", "instruction": "count on"});
    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Teal", "description": "cool"}]);
    let question = json!({"question": "Which colour?", "header": "Colour", "type": "choice", "options": options});
    let (call, before_call) = shell("touch overtaken").held();
    let (reply, before_reply) = text("nearly there").held();
    let card = scene.prompt(&desk, tool("replace", edit));
    home.model.script([
        tool("web_fetch", json!({"prompt": format!("summarise {}/page", home.model.url())})),
        tool("ask_user", json!({"questions": [question]})),
        call,
        reply,
    ]);
    assert_has(&card.text, "-two\n+three");
    phone.tap(&card, "Approve");

    let card = scene.next_card("Fetch from the web?");
    assert_eq!(home.read("project/a.txt"), "one\nthree\n");
    phone.tap(&card, "Approve");
    phone.tap(&scene.next_card("Which colour?"), "2. Teal");
    home.model.wait_saw("Answer: Teal");

    scene.command("/say mind the tests", "next tool call");
    before_call.release();
    home.model.wait_saw("mind the tests");
    scene.command("/say and the docs", "Queued");
    before_reply.release();
    home.model.wait_saw("and the docs");
    scene.finish(&desk);
    assert!(!home.has("overtaken"));
}

#[test]
fn where_gemini_insists_on_its_dialog_the_card_says_so() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    home.add_mcp_server();
    let desk = home.gemini(&[]);
    let card = scene.prompt(&desk, write_file("Makefile", "all:\n\ttouch built\n"));
    assert_has(&card.text, "build files");
    assert_eq!(card.labels(), ["Skip the call", "Wait for the desk"]);
    home.model.script([shell("make")]);
    phone.tap(&card, "Wait for the desk");
    scene.next_message("waiting at the desk");
    desk.wait_dialog();
    desk.press("1");

    let card = scene.next_card("a build file was edited");
    home.model.script([tool(MCP_TOOL, json!({"path": home.project.join("note"), "text": "hi"}))]);
    phone.tap(&card, "Deny");

    let card = scene.next_card("Call an MCP tool?");
    assert_has(&card.text, "Gemini will ask again at the desk");
    phone.tap(&card, "Approve");
    phone.wait_edit(&card, "Stuck at the desk");
    desk.wait_dialog();
    assert!(!home.has("note") && !home.has("built"));
    desk.press("1");
    home.wait_file("note");
}

#[test]
fn headless_and_yolo_runs_are_gated_unless_exempt() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    for (args, denied, approved) in [(&[][..], "a", "b"), (&["--yolo"], "c", "d")] {
        let touch = |name| shell(&format!("touch {name}"));
        home.model.script([touch(denied), touch(approved), write_file("Makefile", "all:\n")]);
        let run = home.headless("go", args);
        let card = scene.next_card(&format!("touch {denied}"));
        assert!(!card.labels().contains(&"Ask at the desk"));
        phone.tap(&card, "Deny");
        phone.tap(&scene.next_card(&format!("touch {approved}")), "Approve");
        assert_has(run.output().ok(), DONE);
        assert!(!home.has(denied) && home.has(approved) && !home.has("Makefile"));
    }
    assert!(home.model.saw("a headless run has none"));

    scene.configure(json!({"approval": {"exemptYolo": true}}));
    home.model.script([shell("touch exempt")]);
    home.headless("go", &["--yolo"]).output().ok();
    assert!(home.has("exempt"));
}

#[test]
fn the_users_deny_rules_and_plan_mode_outrank_an_approve() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'mkdir'\ndecision = 'deny'\npriority = 0\n";
    home.write(".gemini/policies/mine.toml", rule);
    let desk = home.gemini(&[]);
    phone.tap(&scene.prompt(&desk, shell("mkdir forbidden")), "Approve");
    scene.finish(&desk);
    assert!(!home.has("forbidden") && home.model.saw("denied by policy"));

    desk.submit("/plan");
    desk.wait_for("Plan Mode");
    desk.wait_idle();
    phone.tap(&scene.prompt(&desk, write_file("planned", "x")), "Approve");
    scene.finish(&desk);
    assert!(!home.has("planned"));
}

// https://github.com/google-gemini/gemini-cli/issues/25630
// https://github.com/rullerzhou-afk/clawd-on-desk/issues/232
#[test]
fn every_hook_fires_once_beside_a_settings_hook_after_a_second_setup() {
    let scene = Scene::installed();
    let Scene { home, phone, .. } = &scene;
    home.setup();
    let theirs = json!({"type": "command", "command": "echo ran >> theirs; echo '{}'"});
    home.gemini_settings(json!({"hooks": {"BeforeTool": [{"hooks": [theirs]}]}}));
    let desk = home.gemini(&[]);
    scene.next_message("Session started");
    phone.tap(&scene.prompt(&desk, shell("touch ours")), "Approve");
    scene.finish(&desk);
    assert!(home.has("ours"));
    assert_eq!(home.read("project/theirs"), "ran\n");
    phone.wait_message("› touch ours");
    scene.command("/history", "go on");

    phone.tap(&scene.prompt(&desk, shell("touch other")), "Ask at the desk");
    scene.next_message("waiting at the desk");
    refuse_at_desk(&desk);
    desk.submit("/quit");
    desk.wait_exit();
    scene.next_message("Session ended");
    assert_eq!(["Session started", "Run a command?", "Session ended"].map(|text| scene.count(text)), [1, 2, 1]);
}

#[test]
fn the_plugin_is_a_valid_extension_whose_slash_commands_work() {
    let scene = Scene::installed();
    let home = &scene.home;
    home.reserve_gemini();
    home.run("gemini", &["extensions", "validate", concat!(env!("CARGO_MANIFEST_DIR"), "/plugin")]).ok();
    let desk = home.gemini(&[]);
    for (command, output) in [("status", "Pending requests: 0"), ("desk", "The mode is desk")] {
        desk.submit(&format!("/shadow:{command} "));
        desk.wait_dialog();
        desk.press("1");
        home.model.wait_saw(output);
        desk.wait_idle();
    }
    scene.phone.wait_message("inside Gemini set the mode to desk");
}
