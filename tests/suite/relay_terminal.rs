//! `gemini-relay` as a wrapper, and races of desk against phone, with stand-ins for Gemini.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::telegram::USER;
use crate::support::wait::within;
use crate::support::{FakeTelegram, Home, Terminal, until};

/// The path of a script named as Gemini is.
fn stand_in(home: &Home, interpreter: &str, script: &str) -> String {
    home.write("stand-in/gemini", format!("#!/usr/bin/env {interpreter}\n{script}"));
    let path = home.path.join("stand-in/gemini");
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().into()
}

fn paired_home() -> (Home, FakeTelegram) {
    let (home, phone) = (Home::new(), FakeTelegram::start());
    home.config(json!({ "telegram": phone.config() }));
    home.setup();
    (home, phone)
}

#[test]
fn two_hundred_races_of_desk_against_phone_give_one_verdict_each_and_no_stray_key() {
    const ROUNDS: usize = 40;
    let (home, phone) = paired_home();
    let gemini = stand_in(&home, "node", include_str!("../fixtures/gemini-stand-in.js"));
    let race = |seed: u64| {
        let (mut random, name) = (rand::rngs::StdRng::seed_from_u64(seed), format!("keys{seed}"));
        let desk =
            Terminal::spawn(home.command("gemini-relay").args([&ROUNDS.to_string(), &name]).env("GEMINI_BIN", &gemini));
        let mut expected = String::new();
        for round in 0..ROUNDS {
            let command = format!("touch {name}-{round}.");
            let card = phone.wait_card(&command);
            desk.press("\x1b[I\x1b]11;rgb:0/0/0\x07");
            let (phone_first, head_start) =
                (random.random_bool(0.6), Duration::from_millis(random.random_range(0..60)));
            // Nobody answers a dialog that they have seen close.
            let press = || _ = desk.text().contains(&command).then(|| desk.press("3"));
            let tap = || _ = phone.start_tap(USER, &card, &card.button("Approve").data);
            if phone_first {
                tap()
            } else {
                press()
            }
            std::thread::sleep(head_start);
            if phone_first {
                press()
            } else {
                tap()
            }
            let ending = phone.wait_edit(&card, " by ").text;
            let by_phone = ending.contains("Approved by User42");
            assert!(by_phone || ending.contains("Denied by someone at the desk"), "{ending}");
            expected += if by_phone { "answer \"1\"\n" } else { "answer \"3\"\n" };
        }
        assert_eq!(home.read(format!("project/{name}")), expected);
        expected
    };
    let keys: String = std::thread::scope(|scope| {
        let races: Vec<_> = (0..5).map(|seed| scope.spawn(move || race(seed))).collect();
        races.into_iter().map(|race| race.join().unwrap()).collect()
    });
    assert!(keys.contains('1') && keys.contains('3'), "each side wins some");
    assert_eq!(home.cli(&["log", "--json"]).json().as_array().unwrap().len(), 200);
}

#[test]
fn no_key_lands_in_the_middle_of_typing() {
    let (home, phone) = paired_home();
    let script = include_str!("../fixtures/gemini-stand-in.js").replace("answer?.();\n    answer = null;", "");
    let gemini = stand_in(&home, "node", &script);
    let desk = Terminal::spawn(home.command("gemini-relay").args(["1", "keys"]).env("GEMINI_BIN", &gemini));
    let card = phone.wait_card("touch keys-0");
    // A paste that has begun is typing for as long as it lasts, however slow this machine is.
    desk.press("\x1b[200~a");
    home.wait_file("keys");
    phone.tap(&card, "Approve");
    assert!(within(Duration::from_secs(2), || home.read("project/keys").contains("\"1\"")).is_none());
    desk.press("\x1b[201~");
    until("the phone's key, last", || home.read("project/keys").ends_with("\"~\"\nanswer \"1\"\n"));
}

#[test]
fn bytes_sizes_signals_and_the_exit_code_pass_through_and_the_terminal_is_restored() {
    let home = Home::new();
    let script = r#"stty raw -echo; printf '\e[?2004h\e[31m%s|%s\e[m in %s\r\n' "$1" "$2" "${PWD##*/}"
        trap 'stty size; printf "\r"' WINCH; trap 'exit 7' TERM
        head -c 19 | od -An -c | tr -d ' \n'; printf '\r\n'; echo $$ >pid
        while :; do sleep 0.05; done"#;
    let gemini = stand_in(&home, "bash", script);
    home.write("project/sub/.keep", "");
    let shell = r#"before=$(stty -g); gemini-relay -C sub 'a b' --c <&0 & echo $! >relay; wait $!; echo "code $?"
        [ "$before" = "$(stty -g)" ] && echo restored; read -r"#;
    for (victim, signal, code) in [("relay", "-TERM", "code 7"), ("sub/pid", "-KILL", "code 137")] {
        let _ = std::fs::remove_file(home.project.join("sub/pid"));
        let desk = Terminal::spawn(home.command("bash").args(["-c", shell]).env("GEMINI_BIN", &gemini));
        desk.wait_for("a b|--c in sub");
        assert!(desk.raw().contains("\x1b[31ma b"));
        desk.press("\x03\x1a\x1b[<0;1;1M\x1b[200~\r\t");
        desk.wait_for(r"003032033[<0;1;1M033[200~\r\t");
        home.wait_file("sub/pid");
        desk.resize(33, 77);
        desk.wait_for("33 77");
        home.run("kill", &[signal, home.read(format!("project/{victim}")).trim()]).ok();
        desk.wait_for(code);
        desk.wait_for("restored");
        assert!(desk.raw().contains("\x1b[?2004l"), "a mode was left on");
    }
}

#[test]
fn without_a_session_gemini_takes_the_relays_place() {
    let home = Home::new();
    let gemini = stand_in(&home, "bash", r#"echo "relay=${GEMINI_SHADOW_RELAY:-none} $*"; exit 3"#);
    for arguments in [&["--help"][..], &["mcp", "list"], &["-p", "hi"]] {
        let desk = Terminal::spawn(home.command("gemini-relay").args(arguments).env("GEMINI_BIN", &gemini));
        desk.wait_for(&format!("relay=none {}", arguments.join(" ")));
        assert_eq!(desk.wait_exit(), 3);
    }
    let piped = home.command("gemini-relay").env("GEMINI_BIN", &gemini).output().unwrap();
    assert_eq!((piped.stdout, piped.status.code()), (b"relay=none \n".to_vec(), Some(3)));
    let missing = home.command("gemini-relay").env("GEMINI_BIN", "no-such-gemini").output().unwrap();
    assert!(String::from_utf8_lossy(&missing.stderr).contains("GEMINI_BIN names no-such-gemini"));
}

/// <https://github.com/alexei-led/ccgram/issues/58>
#[test]
fn nothing_is_typed_into_a_program_that_is_not_geminis_prompt() {
    let (home, phone) = paired_home();
    let script = r#"echo "{\"session_id\":\"one\",\"cwd\":\"$PWD\"}" | gemini-shadow-session-start
        printf '> '; read -r line; echo "$line" >typed"#;
    let desk = Terminal::spawn(home.command("gemini-relay").env("GEMINI_BIN", stand_in(&home, "bash", script)));
    desk.wait_for(">");
    let is_attached = || {
        phone.say("/screen");
        within(Duration::from_secs(1), || phone.messages().iter().any(|message| message.text.ends_with('>'))).is_some()
    };
    until("the relay to attach", is_attached);
    phone.say("/say rm -rf everything");
    phone.wait_message("not at its prompt");
    assert!(within(Duration::from_secs(1), || home.has("typed")).is_none());
    desk.press("mine\r");
    assert!(phone.wait_message("ended before it read").text.contains("rm -rf everything"));
    assert_eq!(home.read("project/typed"), "mine\n");
}

#[test]
fn setup_adds_the_alias_on_a_yes_and_uninstall_takes_it_away() {
    let (home, _phone) = paired_home();
    home.write(".bashrc", "export MINE=1\n");
    let desk = Terminal::spawn(home.command("gemini-shadow").arg("setup").env("SHELL", "/bin/bash"));
    desk.wait_for("an alias for it");
    desk.press("y\r");
    assert_eq!(desk.wait_exit(), 0);
    let gemini = stand_in(&home, "bash", "echo through the relay");
    let ran = home.command("bash").args(["-ic", "gemini"]).env("GEMINI_BIN", gemini).output().unwrap();
    assert!(String::from_utf8_lossy(&ran.stdout).contains("through the relay"));
    home.cli(&["uninstall", "--yes"]).ok();
    assert_eq!(home.read(".bashrc"), "export MINE=1\n");
}
