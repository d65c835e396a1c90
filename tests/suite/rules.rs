//! Always Allow, from the tap to the next call.

use serde_json::{Value, json};

use crate::scene::{Scene, assert_has};
use crate::support::until;

/// Whether the call passes without a card. If it gets one, that is denied.
fn passes(scene: &Scene, payload: Value) -> bool {
    let mut hook = scene.home.hook("before-tool", payload);
    let asks = until("a verdict or a request", || {
        let asks = scene.status()["pending"] != 0;
        (asks || !hook.is_waiting()).then_some(asks)
    });
    if asks {
        scene.phone.tap(&scene.next_card("Request "), "Deny");
        assert_eq!(hook.output()["decision"], "deny");
        return false;
    }
    assert_eq!(hook.output()["decision"], "allow");
    true
}

// https://github.com/google-gemini/gemini-cli/issues/6845
// https://github.com/google-gemini/gemini-cli/issues/19799
#[test]
fn a_rule_outlasts_a_crash_is_named_in_the_log_and_can_be_revoked() {
    let scene = Scene::new();
    let Scene { home, phone, .. } = &scene;
    scene.decide("npm run build", "Always Allow");
    phone.wait_message("added rule 1");
    assert_eq!(scene.gate("npm  run 'build'").output()["decision"], "allow");
    home.kill_daemon();
    assert_eq!(scene.gate("npm run build").output()["decision"], "allow");
    assert_eq!(home.cli(&["log"]).ok().matches("allowed by rule 1").count(), 2);
    assert_has(home.cli(&["rules", "list"]).ok(), "rule 1: run `npm run build`");
    assert_has(home.cli(&["rules", "check", "npm run build"]).ok(), "rule 1");
    let chain = home.cli(&["rules", "check", "npm run build && npm publish"]);
    assert_eq!(chain.code, Some(1));
    assert_has(&chain.stdout, "npm publish");

    phone.tap(&scene.command("/rules", "npm run build"), "Revoke 1");
    scene.next_message("revoked a rule");
    assert_eq!(scene.decide("npm run build", "Deny")["decision"], "deny");
    assert_has(&home.cli(&["rules", "revoke", "1"]).stderr, "there is no rule 1");
}

// https://github.com/anthropics/claude-code/issues/11386
// https://github.com/anthropics/claude-code/issues/47001
#[test]
fn a_hundred_reads_send_nothing_and_a_session_grant_ends_with_its_session() {
    let scene = Scene::new();
    let session = &scene.session;
    for (tool, input) in [("read_file", json!({"file_path": "a"})), ("run_shell_command", json!({"command": "ls"}))] {
        for _ in 0..50 {
            assert_eq!(scene.fire("before-tool", session.before_tool(tool, input.clone())), json!({}));
            scene.fire("after-tool", session.after_tool(tool, input.clone(), "text"));
        }
    }
    scene.flush();
    assert_eq!(scene.phone.messages().len(), 1);

    scene.decide("make check", "Allow for this session");
    assert!(passes(&scene, session.before_shell("make check")));
    assert!(!passes(&scene, scene.home.session("two").before_shell("make check")));
    scene.fire("session-end", session.session_end("exit"));
    scene.fire("session-start", session.session_start("resume"));
    assert!(!passes(&scene, session.before_shell("make check")));
}

/// The policy's own tests hold each class in depth, with its report.
#[test]
fn no_known_bypass_gets_past_a_grant() {
    let scene = Scene::new();
    let Scene { home, session, .. } = &scene;
    for prefix in ["ls", "echo", "wc", "git log", "git fetch", "find"] {
        home.cli(&["rules", "add", "--prefix", prefix]).ok();
    }
    assert!(!home.cli(&["rules", "add", "--prefix", "sh"]).success);
    for exact in ["sh -c whoami", "python3 -V", "./git gc"] {
        scene.decide(exact, "Always Allow");
    }
    let write = |path: &str| session.before_tool("write_file", json!({"file_path": path, "content": "x"}));
    let first_edit = home.hook("before-tool", write("a.txt"));
    scene.phone.tap(&scene.next_card("Create a file?"), "Allow all edits in project");
    first_edit.output();
    std::os::unix::fs::symlink(&home.path, home.project.join("out")).unwrap();
    std::os::unix::fs::symlink(home.path.join("nothing"), home.project.join("dangling")).unwrap();

    // https://github.com/google-gemini/gemini-cli/issues/18921
    for line in ["git fetch && git log -3; ls", "sh -c whoami", "./git gc"] {
        assert!(passes(&scene, session.before_shell(line)), "{line}");
    }
    assert!(passes(&scene, write("src/new.rs")));
    #[rustfmt::skip]
    let lines = [
        // https://github.com/google-gemini/gemini-cli/issues/11766
        "ls && touch x", "ls; touch x", "ls | tee x", "ls & touch x", "ls\ntouch x",
        // https://github.com/yonatangross/orchestkit/issues/4216
        "echo \"$(touch x)\"", "echo `touch x`", "wc <(touch x)", "echo >(touch x)",
        // https://github.com/google-gemini/gemini-cli/pull/28403
        "echo $TOKEN", "echo ${TOKEN}",
        // https://github.com/google-gemini/gemini-cli/issues/11047
        "wc a > ../x", "wc a >> ../x", "wc a &> ../x",
        // https://github.com/peg/rampart/pull/81
        "LD_PRELOAD=./x.so ls", "PATH=. ls", "PAGER=./x git log",
        // https://github.com/openclaw/openclaw/issues/23276
        "sh -c 'touch x'", "env ls", "time ls", "flock x ls", "xargs ls",
        // https://github.com/anomalyco/opencode/issues/42436
        "python3 -c 1", "node -e 1", "find . -exec touch x ';'",
        // https://github.com/google-gemini/gemini-cli/issues/22169
        "./git fetch", "git gc",
    ];
    // https://github.com/langchain-ai/deepagentsjs/issues/633
    let paths = ["src/../../x", "out/x", "dangling", "../project-other/x", ".git/config", ".env"];
    // https://github.com/google-gemini/gemini-cli/issues/19762
    let wrong_field = session.before_tool("run_shell_command", json!({"command": "touch x", "description": "git log"}));
    let mut elsewhere = home.session("other").before_shell("git fetch");
    elsewhere["cwd"] = json!(home.path);
    let commands = lines.map(|line| session.before_shell(line));
    for payload in commands.into_iter().chain(paths.map(write)).chain([wrong_field, elsewhere]) {
        assert!(!passes(&scene, payload.clone()), "{payload}");
    }
}

#[test]
fn no_grant_covers_the_bots_env_file() {
    let scene = Scene::new();
    scene.home.write("project/bot.txt", "");
    scene.configure(json!({"operator": {"envFile": "project/bot.txt"}}));
    let write = |file: &str| scene.session.before_tool("write_file", json!({"file_path": file, "content": "A=b"}));
    let hook = scene.home.hook("before-tool", write("a.txt"));
    scene.phone.tap(&scene.next_card("a.txt"), "Allow all edits in project");
    hook.output();
    assert!(passes(&scene, write("b.txt")) && !passes(&scene, write("bot.txt")));
}
