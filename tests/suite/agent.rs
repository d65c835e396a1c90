//! `gemini-agent` on a real IRC server, with stand-ins for the gateway and the Gemini API.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::http::{Response, Server};
use crate::support::irc::{IrcServer, password};
use crate::support::process::{Signal, signal};
use crate::support::scuttlebot::{FakeScuttlebot, PROVIDER_KEY, TOKEN};
use crate::support::wait::{DEADLINE, Watched};
use crate::support::{Home, Running};

const KEY: &str = "direct-key-0f3b9e";

/// The home's environment holds a `GEMINI_API_KEY`, as a user's often does.
fn start(home: &Home, flags: &[&str]) -> Running {
    let common = ["-pass", &password("gemini"), "-channels=#Ops, more", "--lines-per-second", "1000"];
    let agent = home.spawn("gemini-agent", &[&common, flags].concat());
    agent.wait_for("joined #more");
    agent
}

#[test]
fn through_the_gateway_it_answers_people_with_their_own_history_and_returns_after_a_restart() {
    let (mut server, gateway, home) = (IrcServer::start(), FakeScuttlebot::start(), Home::new());
    let agent = start(&home, &["-irc", &server.address(), "-api-url", &gateway.url(), "-token", TOKEN]);
    let [alice, bridge, peer] = ["alice", "bridge", "claude-peer"].map(|account| server.user(account, "#ops"));
    let reply_with = |text: &str| gateway.state.lock().completions.push_back(text.into());
    let last_prompt = || gateway.state.lock().prompts.last().cloned().unwrap();

    (0..25).for_each(|number| alice.say("#ops", &format!("chat {number}, about logs/gemini @all")));
    alice.sync();
    peer.say("#ops", "gemini: let us talk for ever");
    peer.sync();
    reply_with("one\r\n\r\nQUIT :two\x01\x1b");
    alice.say("#ops", "[boss] thanks Gemini.");
    assert!(alice.wait(":alice: one").starts_with(":gemini!"));
    assert!(alice.wait("QUIT").ends_with("PRIVMSG #ops :QUIT :two"));
    let prompt = last_prompt();
    assert!(prompt.contains("[User] alice: chat 7,") && !prompt.contains("chat 6,"), "{prompt}");
    assert!(prompt.contains("[User] alice: [boss] thanks Gemini.\n"), "{prompt}");

    reply_with(&"word ".repeat(5000));
    bridge.say("#ops", "[carol] gemini: more");
    alice.wait(":carol: word");
    alice.wait("[reply truncated]");
    assert_eq!(alice.transcript().matches("word\n").count(), 8);
    assert!(last_prompt().contains("[Assistant] gemini: one ⏎ QUIT :two\n[User] carol: gemini: more"));

    alice.say("gemini", "in private");
    alice.wait("PRIVMSG alice :Sorry");
    agent.wait_for("502");
    assert!(!last_prompt().contains("carol") && !(alice.transcript() + &agent.stderr()).contains(PROVIDER_KEY));
    assert_eq!(gateway.state.lock().prompts.len(), 3);

    server.restart();
    crate::support::until("the agent to return", || agent.stderr().matches("joined #ops").count() == 2);
    let guest = server.guest("alice", "#ops");
    reply_with("back");
    guest.say("gemini", "what did I say?");
    guest.wait("PRIVMSG alice :back");
    assert!(!last_prompt().contains("in private"));
    signal(agent.pid(), Signal::TERM);
    guest.wait("QUIT");
    agent.output().ok();
}

#[test]
fn directly_it_keeps_the_key_in_a_header_and_holds_to_its_limits() {
    let (server, home, ended) = (IrcServer::start(), Home::new(), Arc::<Watched<bool>>::default());
    let has_ended = ended.clone();
    let api = Server::start(move |request| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let prompt = body["contents"][0]["parts"][0]["text"].as_str().unwrap();
        let is_right = (&*request.method, &*request.target, request.header("x-goog-api-key"))
            == ("POST", "/v1beta/models/test-model:generateContent", KEY);
        let parts = json!([{"text": "hidden", "thought": true}, {"text": "the key is "}, {"text": KEY}]);
        Some(match prompt.lines().rfind(|line| line.starts_with("[User]")).unwrap() {
            line if line.ends_with("stall") => return has_ended.within(DEADLINE, |ended| *ended).and(None),
            line if is_right && !line.ends_with("fail") => {
                Response::json(200, &json!({"candidates": [{"content": {"parts": parts}}]}))
            }
            _ => Response::json(400, &json!({"error": {"message": format!("bad key {KEY}")}})),
        })
    });
    let (address, ca_file) = (format!("localhost:{}", server.tls_port), server.ca_file());
    let tls = ["--irc", &address, "-tls", "--ca-file", ca_file.to_str().unwrap()];
    let model = ["--base-url", &api.url(), "--api-key", KEY, "--model", "test-model"];
    let agent = start(&home, &[&tls[..], &model, &["--timeout", "2", "--replies-per-minute", "6"]].concat());
    let alice = server.user("alice", "#ops");
    for (question, answer) in
        [("hi", "the key is [redacted]"), ("fail", "Sorry"), ("stall", "Sorry"), ("hi", "Too many questions")]
    {
        alice.say("#ops", &format!("gemini: {question}"));
        alice.wait(&format!(":alice: {answer}"));
    }
    ended.update(|ended| *ended = true);
    assert!(agent.stderr().contains("400 Bad Request: bad key") && agent.stderr().contains("timed out"));
    assert!(!(alice.transcript() + &agent.stderr()).contains(KEY));
}

#[test]
fn it_refuses_to_start_without_a_working_login_and_its_help_shows_no_secret() {
    let (server, home) = (IrcServer::start(), Home::new());
    let run = |flags: &[&str], key: &str| {
        let mut command = home.command("gemini-agent");
        Running::spawn(command.args(["-irc", &server.address()]).args(flags).env("GEMINI_API_KEY", key)).output()
    };
    for (flags, key, expected) in [
        (&[][..], KEY, "--pass"),
        (&["-pass", "p"], "", "--token"),
        (&["-pass", "-nick"], KEY, "the login as gemini failed"),
    ] {
        let output = run(flags, key);
        assert!(output.code == Some(1) && output.stderr.contains(expected), "{output:?}");
    }
    for flag in ["-h", "-help"] {
        let help = run(&[flag], KEY);
        assert!(help.ok().contains("--backend") && !help.stdout.contains(KEY));
    }
}
