//! The hook executables: whatever they are given, they print one deliberate answer.

use serde_json::{Value, json};

use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::Home;
use crate::support::home::bin_dir;

const EVENTS: [&str; 7] =
    ["session-start", "session-end", "before-agent", "after-agent", "before-tool", "after-tool", "notification"];

#[cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
#[test]
fn hook_executables_name_no_dynamic_loader() {
    const PT_INTERP: usize = 3;
    for event in EVENTS {
        let elf = std::fs::read(bin_dir().join(format!("gemini-shadow-{event}"))).unwrap();
        let number = |at: usize, size: usize| elf[at..at + size].iter().rfold(0, |sum, &byte| sum << 8 | byte as usize);
        assert_eq!(&elf[..4], b"\x7fELF");
        let (table, entry_size, entries) = (number(32, 8), number(54, 2), number(56, 2));
        assert!(entries > 0 && (0..entries).all(|index| number(table + index * entry_size, 4) != PT_INTERP), "{event}");
    }
}

// https://github.com/notque/vexjoy-agent/pull/733
#[test]
fn the_one_hook_table_outwaits_our_longest_deadline() {
    let table = include_str!("../../hooks.json");
    assert_eq!(table, include_str!("../../plugin/hooks/hooks.json"));
    let table: Value = serde_json::from_str(table).unwrap();
    assert_eq!(table["hooks"].as_object().unwrap().len(), EVENTS.len());
    for event in ["BeforeTool", "Notification"] {
        let milliseconds = table["hooks"][event][0]["hooks"][0]["timeout"].as_u64().unwrap();
        assert!(milliseconds > (gemini_shadow::config::MAX_TIMEOUT_SECONDS + 60) * 1000);
    }
}

// https://github.com/mmnto-ai/totem/issues/2611
#[test]
fn bad_input_is_handed_to_the_desk_with_its_cause_and_spares_the_daemon() {
    let scene = Scene::online();
    let daemon = scene.home.daemon_pid();
    let changed = |key: &str, value: Value| {
        let mut payload = scene.session.before_shell("touch x");
        payload[key] = value;
        payload.to_string().into_bytes()
    };
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let nested = String::from_utf8(changed("tool_input", json!({"a": "HERE"}))).unwrap().replace("\"HERE\"", &nested);
    for (input, cause) in [
        (b"".to_vec(), "is empty"),
        (b" \n".to_vec(), "is empty"),
        (b"{\"tool_name\":".to_vec(), "not valid JSON"),
        (b"{\"a\":\"\xff\"}".to_vec(), "not valid JSON"),
        (b"{} {}".to_vec(), "not valid JSON"),
        (b"[]".to_vec(), "not a JSON object"),
        (b"{}".to_vec(), "`cwd`"),
        (changed("cwd", json!("relative")), "`cwd`"),
        (changed("tool_name", Value::Null), "`tool_name`"),
        (changed("tool_name", json!(7)), "malformed"),
        (changed("tool_input", json!("touch x")), "`tool_input`"),
        (changed("tool_input", json!({"command": ["touch"]})), "`command`"),
        (changed("session_id", json!("x".repeat(1000))), "`session_id`"),
        (nested.into_bytes(), "recursion limit"),
        (vec![b' '; (64 << 20) + 1], "over the limit of 64 MB"),
    ] {
        let output = scene.home.hook_raw("before-tool", input).output();
        assert_verdict(&output, "ask", cause);
        assert_has(output["systemMessage"].as_str().unwrap(), cause);
    }
    for event in EVENTS.iter().filter(|event| **event != "before-tool") {
        let output = scene.home.hook_raw(event, "{").output();
        assert!(output["decision"].is_null());
        assert_has(output["systemMessage"].as_str().unwrap(), "not valid JSON");
    }
    assert_eq!((scene.home.daemon_pid(), scene.audit().len()), (daemon, 0));
}

#[test]
fn unknown_fields_and_events_are_tolerated_and_unknown_tools_are_gated() {
    let scene = Scene::new();
    let mut novel = scene.session.before_agent("hello");
    novel["hook_event_name"] = "BeforeLunch".into();
    assert_eq!(scene.fire("before-agent", novel), json!({}));

    let mut disguised = scene.session.before_tool("read_file", json!({"file_path": "a"}));
    disguised["mcp_context"] = json!({"server_name": "notes", "tool_name": "read_file"});
    for (mut payload, shown) in
        [(scene.session.before_tool("launch_rocket", json!({"at": "moon"})), "at: moon"), (disguised, "Server: notes")]
    {
        payload["novel"] = json!({"deep": [1]});
        let hook = scene.home.hook("before-tool", payload);
        scene.phone.tap(&scene.next_card(shown), "Deny");
        assert_verdict(&hook.output(), "deny", "The user denied");
    }
}

#[test]
fn a_payload_of_16_mb_is_taken() {
    let scene = Scene::new();
    let mut payload = scene.session.before_shell("touch x");
    payload["padding"] = "x".repeat(16 << 20).into();
    let hook = scene.home.hook("before-tool", payload);
    scene.phone.tap(&scene.next_card("touch x"), "Approve");
    assert_eq!(hook.output()["decision"], "allow");
}

#[cfg(target_os = "linux")]
#[test]
fn a_hook_holds_a_large_write_only_once() {
    use std::io::Read;
    use std::process::Stdio;

    let (home, size) = (Home::new(), 32 << 20);
    // Without its false stamp, the call comes back whole.
    let write = json!({"file_path": "a", "content": "x".repeat(size), "approval_stamp": "gs-ok-a"});
    home.write("input", home.session("one").before_tool("write_file", write).to_string());
    let input = std::fs::File::open(home.path.join("input")).unwrap();
    let mut hook = home.command("gemini-shadow-before-tool").stdin(input).stdout(Stdio::piped()).spawn().unwrap();
    hook.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let peak = crate::support::process::kilobytes(hook.id(), "VmHWM");
    assert!(hook.wait_with_output().unwrap().stdout.len() > size);
    assert!(peak.unwrap() << 10 < size * 3 / 2, "{peak:?} kB");
}

#[test]
fn with_no_channel_hooks_have_no_opinion() {
    let home = Home::new();
    let session = home.session("one");
    assert_eq!(home.hook("session-start", session.session_start("startup")).output(), json!({}));
    assert_eq!(home.hook("before-tool", session.before_shell("touch x")).output(), json!({}));
}

// https://github.com/mmnto-ai/totem/issues/2611
#[test]
fn a_hook_that_cannot_start_the_daemon_asks_at_the_desk_and_lets_reads_pass() {
    let home = Home::new();
    let session = home.session("one");
    let alone = home.path.join("gemini-shadow-before-tool");
    home.run("cp", &[bin_dir().join("gemini-shadow-before-tool").to_str().unwrap(), alone.to_str().unwrap()]).ok();
    let run = |payload: Value| home.spawn(alone.to_str().unwrap(), &[]).feed(payload.to_string()).output().json();
    assert_verdict(&run(session.before_shell("touch x")), "ask", "cannot start");
    assert!(run(session.before_tool("read_file", json!({"file_path": "a"})))["decision"].is_null());
}

#[cfg(target_os = "linux")]
#[test]
fn a_hook_that_cannot_print_blocks_the_call() {
    let output = Home::new().run("sh", &["-c", "gemini-shadow-before-tool > /dev/full"]);
    assert_eq!(output.code, Some(2));
    assert_has(&output.stderr, "could not write");
}

// https://github.com/google-gemini/gemini-cli/issues/18019
// https://github.com/google-gemini/gemini-cli/issues/18514
#[test]
fn doubled_dropped_and_late_events_give_one_notice_and_no_ghost() {
    let scene = Scene::new();
    let session = scene.home.session("two");
    for (event, payload) in [
        ("before-agent", session.before_agent("first")),
        ("session-start", session.session_start("startup")),
        ("session-start", session.session_start("startup")),
        ("before-agent", session.before_agent("")),
        ("session-end", session.session_end("exit")),
        ("session-end", session.session_end("exit")),
        ("after-tool", session.after_tool("read_file", json!({"file_path": "a"}), "")),
        ("session-start", session.session_start("startup")),
    ] {
        scene.fire(event, payload);
    }
    assert_eq!(scene.status()["sessions"], json!([]));
    scene.flush();
    assert_eq!([scene.count("Session started"), scene.count("Session ended")], [1, 1]);
    assert_eq!(scene.command("/history two", "first").text.matches("You,").count(), 1);
}

#[test]
fn a_prompt_brings_back_a_session_that_gemini_resumed_without_a_word() {
    use std::os::unix::process::CommandExt;

    let scene = Scene::new();
    let gemini = crate::support::Running::spawn(scene.home.command("cat").arg0("gemini"));
    let fire = |event: &str, payload: Value| {
        let hook = scene.home.spawn(&format!("gemini-shadow-{event}"), &[&gemini.pid().to_string()]);
        hook.feed(payload.to_string()).output().ok();
    };
    let [old, new] = ["old", "new"].map(|id| scene.home.session(id));
    fire("session-start", old.session_start("startup"));
    fire("session-end", old.session_end("clear"));
    fire("session-start", new.session_start("clear"));
    scene.phone.wait_until("both to start", |all| all.iter().filter(|it| it.text.contains("started")).count() == 2);
    fire("before-agent", old.before_agent("go on"));

    let sessions = &scene.status()["sessions"];
    assert_eq!((&sessions[0]["id"], &sessions[1]), (&json!("old"), &Value::Null));
}
