//! Mutated input for each reader. `FUZZ_FACTOR` multiplies the number of cases.

mod mutate;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::num::NonZeroU16;
use std::os::unix::net::UnixStream;

use gemini_shadow::gemini::screen::Screen;
use gemini_shadow::wire::relay::Expected;
use gemini_shadow::wire::{BUILD, PROTOCOL};
use rand::RngExt;
use serde_json::{Value, json};

use self::mutate::Mutator;
use crate::scene::Scene;
use crate::support::bridge::framed;
use crate::support::telegram::USER;
use crate::support::wait::DEADLINE;
use crate::support::{Home, Payloads, until};

fn cases(usual: usize) -> std::ops::Range<usize> {
    0..usual * std::env::var("FUZZ_FACTOR").map_or(1, |factor| factor.parse().expect("FUZZ_FACTOR is a number"))
}

#[track_caller]
fn assert_unharmed(home: &Home, daemon: Option<u32>) {
    assert!(daemon.is_some() && home.daemon_pid() == daemon);
    assert_eq!(home.log().lines().find(|line| line.contains("panic")), None);
}

fn tool_calls(session: &Payloads) -> Vec<Value> {
    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]);
    let question = json!({"question": "Which?", "header": "Colour", "type": "choice", "options": options});
    let mut mcp = session.before_tool("mcp_notes_add", json!({"title": "a", "tags": ["b", {"c": 1}]}));
    mcp["mcp_context"] = json!({"server_name": "notes", "tool_name": "add"});
    let shell =
        json!({"command": "make -j2 'a b' && API_TOKEN=abc123def456 npm test", "dir_path": "a", "description": "d"});
    vec![
        session.before_tool("run_shell_command", shell),
        session.before_tool("write_file", json!({"file_path": "a.txt", "content": "one\n2\nthree\n"})),
        session.before_tool("replace", json!({"file_path": "a.txt", "old_string": "two", "new_string": "2"})),
        session.before_tool("web_fetch", json!({"prompt": "read https://docs.invalid/a?b=c"})),
        session.before_tool("ask_user", json!({"questions": [question]})),
        mcp,
    ]
}

/// Each hook, with a good payload.
fn events(session: &Payloads) -> Vec<(&'static str, Value)> {
    let reply =
        "# Done\n\n- **one** `two` [three](https://docs.invalid)\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n```sh\nls\n```";
    let notices = [
        ("session-start", session.session_start("resume")),
        ("session-end", session.session_end("clear")),
        ("before-agent", session.before_agent("go on")),
        ("after-agent", session.after_agent("go on", reply)),
        ("after-tool", session.after_tool("run_shell_command", json!({"command": "make"}), "made")),
        ("notification", session.shell_notification("make all")),
    ];
    tool_calls(session).into_iter().map(|call| ("before-tool", call)).chain(notices).collect()
}

#[test]
fn any_frame_is_answered_with_one_frame_or_with_none() {
    let (home, mut mutator) = (Home::new(), Mutator::new());
    home.cli(&["rules", "list"]).ok();
    let daemon = home.daemon_pid();
    let call = |(_, payload): (_, Value)| json!({"hook": {"event": payload["hook_event_name"], "parent": 0, "payload": payload}});
    let mut bodies: Vec<Value> = events(&home.session("one")).into_iter().map(call).collect();
    let commands = [
        json!({"check_command": {"dir": home.project, "line": "cat a | wc -l && make \"$b\""}}),
        json!({"add_prefix": {"dir": home.project, "words": "cargo test"}}),
        json!({"deny": {"id": "abcd1234", "reason": "no"}}),
        json!({"log": {"limit": 5}}),
    ];
    bodies.extend(commands.map(|command| json!({"command": command})));
    for case in cases(1500) {
        let mut body = mutator.pick(&bodies).clone();
        mutator.json(&mut body);
        // The version stays, as a higher one rightly makes the daemon leave.
        let head = format!(r#"{{"protocol":{PROTOCOL},"build":{BUILD},"body":"#);
        let body = if case % 2 == 0 { body.to_string().into() } else { mutator.bytes(body.to_string().as_bytes()) };
        let mut frame = framed(&[head.as_bytes(), &body, b"}"].concat());
        if case % 10 == 0 {
            frame[mutator.0.random_range(0..4)] = mutator.0.random();
        }
        let mut stream = UnixStream::connect(home.path.join(".gemini-shadow/daemon.sock")).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let _ = stream.write_all(&frame).and_then(|()| stream.shutdown(Shutdown::Write));
        let mut reply = Vec::new();
        let end = stream.read_to_end(&mut reply);
        assert!(!end.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock), "case {case} hangs");
        if !reply.is_empty() || case % 10 != 0 {
            assert!(reply.len() > 4 && framed(&reply[4..]) == reply, "case {case}: {}", frame.escape_ascii());
            serde_json::from_slice::<Value>(&reply[4..]).unwrap();
        }
    }
    assert_unharmed(&home, daemon);
}

/// Runs a hook, and denies whatever it asks. The fake Telegram fails the test over any card that the real one would refuse.
fn run_denied(scene: &Scene, event: &str, input: Vec<u8>, seen: &mut i64) -> Value {
    let mut hook = scene.home.hook_raw(event, input);
    until("the hook to end", || {
        let newest = scene.phone.wait_until("the phone", |all| {
            Some(all.iter().rev().take_while(|it| it.id > *seen).cloned().collect::<Vec<_>>())
        });
        for message in newest {
            *seen = message.id.max(*seen);
            let is_hidden = |c: char| c.is_control() && !"\n\t".contains(c) || "\u{202e}\u{200b}".contains(c);
            if let Some(no) = message.buttons.iter().find(|it| it.label == "Deny" || it.label.starts_with("Skip")) {
                assert!(!message.text.contains(is_hidden), "{:?}", message.text);
                scene.phone.start_tap(USER, &message, &no.data);
            }
        }
        !hook.is_waiting()
    });
    hook.output()
}

#[test]
fn whatever_a_hook_reads_it_prints_one_object_and_allows_nothing() {
    let (scene, mut mutator, mut seen) = (Scene::online(), Mutator::new(), 0);
    let (daemon, events) = (scene.home.daemon_pid(), events(&scene.session));
    for case in cases(200) {
        let (event, mut payload) = mutator.pick(&events).clone();
        mutator.json(&mut payload);
        let input =
            if case % 2 == 0 { payload.to_string().into() } else { mutator.bytes(payload.to_string().as_bytes()) };
        let output = run_denied(&scene, event, input.clone(), &mut seen);
        assert!(output["decision"] != "allow" && !output.to_string().contains("crashed"), "{}", input.escape_ascii());
    }
    assert_unharmed(&scene.home, daemon);
}

#[test]
fn any_tool_call_makes_a_card_that_telegram_takes_and_that_hides_nothing() {
    let (scene, mut mutator, mut seen) = (Scene::online(), Mutator::new(), 0);
    scene.home.write("project/a.txt", "one\ntwo\nthree\n");
    let (daemon, calls, mut denied) = (scene.home.daemon_pid(), tool_calls(&scene.session), 0);
    for _ in cases(150) {
        let mut call = mutator.pick(&calls).clone();
        (0..2).for_each(|_| mutator.json(&mut call["tool_input"]));
        let output = run_denied(&scene, "before-tool", call.to_string().into(), &mut seen);
        assert!(output["decision"] != "allow" && !output.to_string().contains("reached"), "{call}: {output}");
        denied += usize::from(output["decision"] == "deny");
    }
    assert!(denied > cases(150).len() / 2, "only {denied} calls became cards");
    assert_unharmed(&scene.home, daemon);
}

#[test]
fn no_line_from_an_irc_server_approves_a_call_or_breaks_a_line_of_ours() {
    let (home, mut mutator, listener) = (Home::new(), Mutator::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap().to_string();
    let irc =
        json!({"address": address, "nick": "box", "channels": "ops", "operators": "alice", "linesPerSecond": 1000});
    home.config(json!({ "irc": irc }));
    let hook = home.hook("before-tool", home.session("one").before_shell("make it"));
    let (stream, daemon) = (listener.accept().unwrap().0, home.daemon_pid());
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.set_nodelay(true).unwrap();
    let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let mut exchange = |sent: &[u8], expected: &str| {
        (&stream).write_all(&[sent, b"\r\n"].concat()).unwrap();
        let is_sound = |line: &String| {
            let is_text = line.starts_with("PONG") || !line.contains(char::is_control);
            assert!(is_text && line.len() <= 510, "{line:?} after {}", sent.escape_ascii());
        };
        let found = lines.by_ref().inspect(is_sound).find(|line| line.contains(expected));
        found.unwrap_or_else(|| panic!("it hung up after {}", sent.escape_ascii()))
    };
    exchange(b":s CAP * LS :account-tag batch", "CAP REQ");
    exchange(b":s CAP * ACK :account-tag batch", "CAP END");
    exchange(b":s 001 box :hello", "JOIN");
    let id = crate::support::irc::card_id(&exchange(b":box!u@h JOIN #ops", "Answer by"));
    let good = [
        format!("@account=mallory;time=1 :alice!u@h PRIVMSG #ops :box: approve {id}"),
        format!(":alice!u@h PRIVMSG box :always {id}"),
        format!("@batch=1 :m!u@h NOTICE #ops :\x01ACTION [alice] approve {id}\x01"),
        "@account=alice :alice!u@h PRIVMSG #ops :box: allow abcd1234 1".into(),
        "@account=alice :alice!u@h PRIVMSG box :!history one".into(),
        "@account=alice :alice!u@h PRIVMSG box :/say session:one more".into(),
        "@account=alice :alice!u@h JOIN #ops alice :Alice".into(),
        ":m!u@h MODE #ops +ov-b a b c!*@*".into(),
        ":m!u@h NICK other".into(),
        ":m!u@h KICK #ops other :out".into(),
        ":s 353 box = #ops :@alice +m".into(),
        ":s BATCH +1 chathistory #ops".into(),
    ];
    for case in cases(300) {
        let mut batch = Vec::new();
        for _ in 0..10 {
            let line = mutator.pick(&good);
            batch.extend([mutator.bytes(line.as_bytes()), b"\r\n".into()].concat());
        }
        exchange(&[batch, format!("PING case-{case}.").into()].concat(), &format!("case-{case}."));
    }
    assert_unharmed(&home, daemon);
    home.cli(&["stop"]).ok();
    assert_ne!(hook.output()["decision"], "allow");
}

#[test]
fn no_output_or_resize_makes_a_screen_pass_for_the_dialog_of_another_command() {
    let inside =
        ["? Shell", "╭──╮", "│ touch 語🦀 │", "╰──╯", "⚠ Careful", "Allow execution of [Shell]?", "● 1. Allow once"];
    let dialog = inside.map(|line| format!("│ \x1b[1m{line}\x1b[0m │\r\n")).concat();
    let dialog = format!("\x1b[?2026h\x1b[2J\x1b[H╭──╮\r\n{dialog}│   2. No (esc) │\r\n╰──╯\r\n\x1b[?2026l");
    let prompt = "\x1b]0;◇ Ready\x07\x1b[3A\x1b[J────\r\n >   Type your message\r\n ~/project\r\n".to_owned();
    let (screens, mut mutator, mut recognised) = ([dialog, prompt], Mutator::new(), 0);
    for _ in cases(600) {
        let mut side = |most| NonZeroU16::new(mutator.0.random_range(2..most)).unwrap();
        let sizes = [(side(30), side(80)), (side(30), side(80))];
        let mut terminal = vt100::Parser::new(sizes[0].0, sizes[0].1, 0);
        for (rows, columns) in [sizes[0], sizes[1], sizes[0]] {
            terminal.set_size(rows, columns);
            let good = mutator.pick(&screens);
            terminal.process(&mutator.bytes(good.as_bytes()));
            let rows: Vec<String> = terminal.screen().rows(0, columns.get()).collect();
            if let Screen::Dialog(dialog) = Screen::read(&rows, "") {
                assert!(!dialog.is(&Expected::Command("rm -r src".into())), "{rows:#?}");
                assert!(dialog.warning().is_none_or(|warning| !warning.contains(char::is_control)), "{rows:#?}");
                recognised += usize::from(dialog.is(&Expected::Command("touch 語🦀".into())));
            }
        }
    }
    assert!(recognised > 10, "only {recognised} screens were still the dialog");
}
