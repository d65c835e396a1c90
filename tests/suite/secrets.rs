//! Planted tokens reach no output, log, card, store or child process, whatever goes wrong.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use gemini_shadow::config::Config;
use serde_json::{Value, json};

use crate::scene::{Scene, assert_has};
use crate::support::home::merge;
use crate::support::http::{Response, Server};
use crate::support::{Home, Running, until};

/// In every planted value. The secrets have no shape that would give them away.
const MARK: &str = "q7planted";
const BOT_TOKEN: &str = "7:q7planted-bot-41";
const PASSWORD: &str = "q7planted-irc-42";
const SCUTTLEBOT_TOKEN: &str = "q7planted-api-43";
const SCUTTLEBOT_PASSWORD: &str = "q7planted-sasl-44";
const PROXY_PASSWORD: &str = "q7planted-proxy-45";
const API_KEY: &str = "q7planted-key-46";
const CONFIG: &str = ".gemini-shadow-config.json";

#[track_caller]
fn assert_clean(case: &str, text: &str) {
    let leaks = text.split(['\n', '\0']).filter(|line| line.to_lowercase().contains(MARK));
    let leaks: std::collections::BTreeSet<_> = leaks.map(|line| format!("{line:.400}")).collect();
    assert!(leaks.is_empty(), "{case} gave secrets away: {leaks:#?}");
}

/// The log, the store and all that our stand-in for Gemini was given.
fn files(home: &Home) -> String {
    let store = ".local/share/gemini-shadow/store.db";
    [".gemini-shadow-debug.log", store, &format!("{store}-wal"), "children"].map(|file| home.read(file)).join("\n")
}

/// Puts a `gemini` first on the path that only writes down its arguments and environment.
fn with_spy(home: &Home, program: &str) -> std::process::Command {
    let spy = home.path.join("spy/gemini");
    if !spy.exists() {
        home.write(&spy, "#!/bin/sh\n{ echo \"spied: $*\"; env; } >>\"$HOME/children\"\necho 0.72.0\n");
        fs::set_permissions(&spy, fs::Permissions::from_mode(0o700)).unwrap();
    }
    let mut command = home.command(program);
    command.env("PATH", format!("{}/spy:/usr/bin:/bin", home.path.display()));
    command
}

fn said(command: &mut std::process::Command) -> String {
    let output = Running::spawn(command).output();
    output.stdout + &output.stderr
}

/// Quotes the whole request back, credentials included, in an error of every API's shape.
fn telltale_http(status: u16) -> Server {
    Server::start(move |request| {
        let headers = ["authorization", "x-goog-api-key"].map(|name| request.header(name));
        let quote = format!("cannot serve {} {headers:?} for {PASSWORD}", request.target);
        Some(Response::json(status, &json!({"ok": false, "description": quote, "error": quote, "message": quote})))
    })
}

/// Refuses every login, and says which passwords were wrong.
fn telltale_irc() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = BufReader::new(&stream).read_line(&mut String::new());
            let _ = write!(stream, "ERROR :neither {PASSWORD} nor {SCUTTLEBOT_PASSWORD} is right\r\n");
        }
    });
    address
}

fn planted(http: &str, irc: &str) -> Value {
    json!({
        "telegram": {"token": BOT_TOKEN, "allowedUserIds": [42], "apiUrl": http},
        "irc": {
            "address": irc, "account": "box", "password": PASSWORD, "channels": "ops", "operators": "alice",
            "patienceSeconds": 0,
        },
        "scuttlebot": {
            "url": http, "token": SCUTTLEBOT_TOKEN, "ircAddr": irc, "ircPass": SCUTTLEBOT_PASSWORD, "operators": "alice",
        },
        "approval": {"timeoutSeconds": 1},
        "feed": {"level": "debug", "content": true},
    })
}

/// All that the commands, a hook and a relay say.
fn ask_everything(home: &Home) -> String {
    let commands: [&[&str]; 4] = [&["status"], &["status", "--json"], &["doctor"], &["migrate", "--dry-run"]];
    let mut all = commands.map(|arguments| said(with_spy(home, "gemini-shadow").args(arguments))).concat();
    all += &home.hook("session-start", home.session("one").session_start("startup")).output().to_string();
    all + &said(with_spy(home, "gemini-relay").args(["-p", "go"]))
}

#[test]
fn no_failing_server_makes_us_repeat_a_secret() {
    let irc = telltale_irc();
    for status in [200, 302, 400, 401, 409, 429, 500] {
        let (home, http) = (Home::new(), telltale_http(status));
        let mut config = planted(&http.url(), &irc);
        if status > 401 {
            config["telegram"]["proxy"] = http.url().replace("//", &format!("//me:{PROXY_PASSWORD}@")).into();
        }
        config["scuttlebot"]["transport"] = ["http", "irc"][usize::from(status % 2)].into();
        home.config(config);
        let daemon = Running::spawn(with_spy(&home, "gemini-shadow").arg("daemon"));
        daemon.wait_for("neither");
        let mut all = ask_everything(&home);
        all += &home.hook("before-tool", home.session("one").before_shell("touch x")).output().to_string();
        all += &[&["pair"][..], &["setup", "--yes"], &["log", "--json"]]
            .map(|arguments| said(with_spy(&home, "gemini-shadow").args(arguments)))
            .concat();
        let mut agent = home.command("gemini-agent");
        agent.args(["--irc", &irc, "--api-url", &http.url(), "--base-url", &http.url(), "--api-key", API_KEY]);
        let agent = Running::spawn(agent.args(["--pass", PASSWORD, "--token", SCUTTLEBOT_PASSWORD]));
        agent.wait_for("neither");
        all += &[agent.stdout(), agent.stderr(), daemon.stdout(), daemon.stderr(), files(&home)].concat();
        assert_clean(&format!("status {status}"), &all);
    }
}

#[test]
fn a_token_in_any_setting_or_in_a_broken_file_is_never_shown() {
    let (home, http, irc) = (Home::new(), telltale_http(401), telltale_irc());
    let base = planted(&http.url(), &irc);
    home.config(base.clone());
    let daemon = Running::spawn(with_spy(&home, "gemini-shadow").arg("daemon"));
    daemon.wait_for("daemon start");
    let watch = home.spawn("gemini-shadow", &["watch"]);
    watch.wait_for("Watching");

    let mut cases = Vec::new();
    for (index, key) in Config::keys().into_iter().enumerate() {
        // Each is new, so that none is hidden only because it was a real secret earlier.
        let (bot, github) = (format!("123456789:AAH{MARK}{index:023}"), format!("ghp_{MARK}{index:017}"));
        let values = match key.as_str() {
            // Whatever passes for a host name would be looked up.
            "telegram.proxy" => vec![http.url().replace("//", &format!("//me:{github}@"))],
            "bridgehost" | "irc.address" | "scuttlebot.ircaddr" => vec![bot],
            _ if key.ends_with("url") => vec![bot, format!("{}/{github}", http.url())],
            _ if key.ends_with("file") => vec![format!("/{github}"), bot],
            _ => vec![bot, github],
        };
        for value in values {
            let mut config: Value = serde_json::from_str(&base.to_string().to_lowercase()).unwrap();
            merge(&mut config, key.rsplit('.').fold(value.into(), |value, name| json!({name: value})));
            cases.push(config.to_string());
        }
    }
    assert!(cases.len() > 150);
    let whole = base.to_string();
    cases.extend([
        whole.replace("\"feed\"", &format!("\"123456789:AAH{MARK}{:023}\"", 999)),
        whole.replace(&format!("\"{PASSWORD}\""), &format!("{MARK}-unquoted")),
        whole.replace(&format!("\"{PASSWORD}\""), &format!("[\"{MARK}-listed\"]")),
        whole[..whole.find(PASSWORD).unwrap() + 12].to_owned(),
    ]);
    let mut all = String::new();
    for config in cases {
        home.write(CONFIG, config);
        let greeting = home.hook("session-start", home.session("one").session_start("startup")).output();
        let status = said(home.command("gemini-shadow").args(["status", "--json"]));
        all += &format!("{greeting}\n{status}\n");
    }
    assert_clean("a setting", &[all, daemon.stdout(), watch.stdout(), files(&home)].concat());
    assert_has(&watch.stdout(), "may decide");
}

#[test]
fn a_secret_that_a_session_or_the_environment_holds_goes_no_further() {
    let (scene, http, irc) = (Scene::new(), telltale_http(401), telltale_irc());
    let Scene { home, phone, session, .. } = &scene;
    let mut config = planted(&http.url(), &irc);
    merge(&mut config, json!({"telegram": phone.config(), "approval": null, "operator": {"trustWorkspace": true}}));
    config["scuttlebot"]["token"].take();
    home.config(config);
    home.write(".config/scuttlebot-relay.env", format!("SCUTTLEBOT_TOKEN={SCUTTLEBOT_TOKEN}\n"));
    let inherited =
        [("TELEGRAM_BOT_TOKEN", &*phone.token), ("SCUTTLEBOT_IRC_PASS", SCUTTLEBOT_PASSWORD), ("COPY", PASSWORD)];
    let daemon = Running::spawn(with_spy(home, "gemini-shadow").arg("daemon").envs(inherited));
    daemon.wait_for("daemon start");

    let text = format!("use {PASSWORD} {SCUTTLEBOT_TOKEN} {SCUTTLEBOT_PASSWORD} {}", phone.token);
    scene.fire("before-agent", session.before_agent(&text));
    scene.decide(&text, "Approve");
    scene.fire("after-tool", session.after_tool("run_shell_command", json!({"command": text}), &text));
    scene.fire("notification", session.shell_notification(&text));
    let write = session.before_tool("write_file", json!({"file_path": PASSWORD, "content": text}));
    let hook = home.hook("before-tool", write);
    phone.reply_to(&scene.next_card("Create a file?"), &text);
    hook.output();
    scene.fire("after-agent", session.after_agent(&text, &text));
    scene.command(&format!("/task {text}"), "queued");
    until("the bot to start Gemini", || home.read("children").contains("--acp"));
    scene.command("/tasks", "use ");
    scene.command("/history", "use ");
    scene.flush();

    let mut all = said(with_spy(home, "gemini-shadow").arg("doctor").envs(inherited));
    for arguments in [["-p", "go"], ["mcp", "list"]] {
        all += &said(with_spy(home, "gemini-relay").args(arguments).envs(inherited));
    }
    assert_has(&home.read("children"), "spied: mcp list");
    all += &format!("{:#?}{:#?}{}{}", phone.messages(), scene.audit(), daemon.stdout(), files(home));
    assert_clean("a session", &all.replace(&phone.token, MARK));
}
