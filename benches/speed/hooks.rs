//! The hook executables, as whole processes.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::scene::{Channels, Scene, baseline_hook, repository};
use crate::support::bridge::FakeBridge;
use crate::support::home::bin_dir;
use crate::timing::{self, Case, case, interleave, memory, report};

/// An empty Rust program, static and, like the hooks, not position-independent, which starts fastest.
fn empty_executable(scene: &Scene) -> Case<'_> {
    let (source, program) = (scene.home.path.join("empty.rs"), scene.home.path.join("empty"));
    std::fs::write(&source, "fn main() {}").unwrap();
    let flags = ["-O", "-Cstrip=symbols", "-Ctarget-feature=+crt-static", "-Crelocation-model=static", "-o"];
    assert!(Command::new("rustc").args(flags).args([&program, &source]).status().unwrap().success());
    case("empty static executable", move || timing::process(&mut scene.home.command(&program), &source, ""))
}

pub fn each_hook() {
    let channels = Channels::start();
    for (title, config) in [("all channels on", channels.working()), ("all channels hung", channels.hung())] {
        let scene = Scene::new(config);
        if title.ends_with("on") {
            scene.wait_for_contact();
            idle_daemon(&scene);
        }
        let (scene, session) = (&scene, &scene.session);
        // Each start and end is that of a session of its own.
        let lifecycle = |name: &str, event: &'static str| {
            let mut count = 0;
            case(name, move || {
                count += 1;
                let session = scene.home.session(&format!("{event}-{count}"));
                let (start, end) =
                    (scene.file(&session.session_start("startup")), scene.file(&session.session_end("exit")));
                let started = scene.run("session-start", &start, "{");
                std::thread::sleep(Duration::from_millis(2));
                let ended = scene.run("session-end", &end, "{}");
                if event == "session-start" { started } else { ended }
            })
        };
        let edit = json!({ "file_path": "src/main.rs", "content": "fn main() {}\n" });
        let cases = vec![
            empty_executable(scene),
            lifecycle("SessionStart", "session-start"),
            lifecycle("SessionEnd", "session-end"),
            scene.case("BeforeAgent", "before-agent", &session.before_agent("fix the failing test"), "{}"),
            scene.case(
                "AfterAgent",
                "after-agent",
                &session.after_agent("fix it", "**Fixed**: see `parser.rs`."),
                "{}",
            ),
            scene.case("AfterTool", "after-tool", &session.after_tool("write_file", edit, "written"), "{}"),
            scene.case("Notification", "notification", &session.shell_notification("make"), "{}"),
            scene.case(
                "BeforeTool, read_file",
                "before-tool",
                &session.before_tool("read_file", json!({ "file_path": "a" })),
                "{}",
            ),
            scene.case("BeforeTool, `git status`", "before-tool", &session.before_shell("git status"), "{}"),
            scene.rule_allowed("BeforeTool, rule-allowed"),
        ];
        report(&format!("Each hook, {title}"), &interleave(400, cases));
    }
    let size = bin_dir().join("gemini-shadow-before-tool").metadata().unwrap().len();
    println!("\nA hook executable has {:.2} MB.", size as f64 / 1e6);
}

fn idle_daemon(scene: &Scene) {
    let pid = scene.home.daemon_pid().unwrap();
    let wake_ups = || -> u64 {
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let statuses: String =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok()).collect();
        statuses
            .lines()
            .filter_map(|line| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok())
            .sum()
    };
    std::thread::sleep(Duration::from_secs(12));
    let before = wake_ups();
    std::thread::sleep(Duration::from_secs(10));
    let resident = memory(pid, "VmRSS").unwrap_or(f64::NAN);
    println!("\nThe idle daemon holds {resident:.1} MB, and woke {} times in 10 s.", wake_ups().saturating_sub(before));
}

pub fn rivals() {
    let channels = Channels::start();
    let (scene, bridge) = (&Scene::new(channels.working()), FakeBridge::start());
    let rival = |name: &str, program: &str, arguments: [&'static str; 2]| {
        let payload = scene.file(&scene.session.before_shell("cargo test --workspace parser"));
        let program = repository().join("target/test-tools").join(program);
        case(name, move || timing::process(scene.home.command(&program).args(arguments), &payload, ""))
    };
    let cases = vec![
        scene.rule_allowed("Gemini Shadow"),
        rival("horncall, unpaired", "horncall/bin/horncall", ["hook", "gemini"]),
        rival("cc-safety-net", "cc-safety-net/node_modules/.bin/cc-safety-net", ["hook", "--gemini-cli"]),
    ];
    report("BeforeTool on an allowed command", &interleave(100, cases));

    let notice = scene.session.shell_notification("make");
    let ours = scene.case("Gemini Shadow", "notification", &notice, "{}");
    report(
        "A notice",
        &interleave(100, vec![ours, baseline_hook(scene, &bridge, "bash, jq and Python", &notice, "{}")]),
    );
}

pub fn full_store() {
    let phones = [(); 2].map(|()| crate::support::FakeTelegram::start());
    let [empty, full] = phones.each_ref().map(|phone| Scene::new(json!({ "telegram": phone.config() })));
    fill_store(&full);
    let cases = vec![empty.rule_allowed("empty store"), full.rule_allowed("10,000 rules and 1,000,000 audit rows")];
    report("A rule-allowed BeforeTool", &interleave(1000, cases));
}

pub fn fill_store(scene: &Scene) {
    scene.home.cli(&["stop"]).ok();
    let store = rusqlite::Connection::open(scene.home.path.join(".local/share/gemini-shadow/store.db")).unwrap();
    let count = |to: u32| format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {to})");
    let rules = r#"INSERT INTO rules (project, granted, created, author)
        SELECT project, replace(granted, '"test"', '"task' || i || '"'), created, author FROM n, rules WHERE id = 1"#;
    let audit = "INSERT INTO audit (at, project, session, tool, summary, outcome, decided_by)
        SELECT created, project, 'old', 'run_shell_command', 'Run: cargo task' || i, 'allowed', 'rule 1' FROM n, rules WHERE id = 1";
    assert_eq!(store.execute(&format!("{} {rules}", count(10_000)), []).unwrap(), 10_000);
    assert_eq!(store.execute(&format!("{} {audit}", count(1_000_000)), []).unwrap(), 1_000_000);
}

pub fn large_payloads() {
    let phone = crate::support::FakeTelegram::start();
    let scene = &Scene::new(json!({ "telegram": phone.config() }));
    let write = |content: &str| json!({ "file_path": "big.txt", "content": content });
    let first = scene.home.hook("before-tool", scene.session.before_tool("write_file", write("")));
    phone.tap(&phone.wait_card("big.txt"), "Always Allow");
    first.output();

    let (mut cases, mut peaks) = (Vec::new(), Vec::new());
    for megabytes in [1, 10] {
        let line = "let greeting = format!(\"héllo, {name}\"); // a line of code\n";
        let content = line.repeat(megabytes * 1_000_000 / line.len());
        let before = scene.session.before_tool("write_file", write(&content));
        let file = scene.file(&before);
        peaks.push(peak_memory(scene, &file) / (file.metadata().unwrap().len() as f64 / 1048576.0));
        cases.push(case(&format!("cat, {megabytes} MB"), move || {
            timing::process(&mut scene.home.command("cat"), &file, "")
        }));
        cases.push(scene.case(&format!("rule-allowed write_file, {megabytes} MB"), "before-tool", &before, "gs-ok-"));
        let after = scene.session.after_tool("write_file", write(&content), "written");
        cases.push(scene.case(&format!("AfterTool, {megabytes} MB"), "after-tool", &after, "{}"));
    }
    report("Large payloads", &interleave(30, cases));
    println!(
        "\nThe hook's peak memory is {:.1} times a 1 MB payload, and {:.1} times a 10 MB one.",
        peaks[0], peaks[1]
    );
}

/// Read while the hook is held up on its output, after all that it allocates.
fn peak_memory(scene: &Scene, payload: &Path) -> f64 {
    let mut command = scene.hook("before-tool");
    let mut hook = command.stdin(std::fs::File::open(payload).unwrap()).stdout(Stdio::piped()).spawn().unwrap();
    hook.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let peak = memory(hook.id(), "VmHWM").unwrap_or(f64::NAN);
    hook.wait_with_output().unwrap();
    peak
}

pub fn first_hook() {
    let channels = Channels::start();
    let scene = &Scene::new(channels.working());
    let (_, mut warm) = scene.rule_allowed("");
    let cold = case("daemon not running", || {
        scene.home.cli(&["stop"]).ok();
        warm()
    });
    report("The first hook, rule-allowed, all channels on", &interleave(30, vec![cold]));
}
