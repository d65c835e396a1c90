//! The IRC channel, on a real server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::home::merge;
use crate::support::irc::{IrcServer, IrcUser, card_id, password};
use crate::support::{DONE, Home, RunningHook, shell, until};

fn home_with(mut irc: Value, changes: Value) -> Home {
    let home = Home::new();
    merge(&mut irc, changes);
    home.config(json!({ "irc": irc }));
    home
}

fn ask(home: &Home, command: &str) -> RunningHook {
    home.hook("before-tool", home.session("s1").before_shell(command))
}

#[test]
fn an_operator_approves_denies_and_steers_and_someone_with_her_nick_cannot() {
    let server = IrcServer::start();
    let tls = json!({"address": format!("localhost:{}", server.tls_port), "tls": true, "caFile": server.ca_file()});
    let home = home_with(server.config("box"), tls);
    home.setup();
    let guest = server.guest("alice", "#ops");
    let alice = IrcUser::connect(server.port, "away", Some(("alice", &password("alice"))));
    alice.send("JOIN #ops");
    let desk = home.gemini(&[]);
    alice.wait("Session started");

    let (held, hold) = shell("touch steered").held();
    home.model.script([shell("touch approved"), shell("touch denied"), held]);
    desk.submit("go");
    alice.wait("│ touch approved");
    let id = alice.wait_card();
    for attempt in [format!("deny {id} GUEST"), format!("approve {id}"), format!("always {id}"), "GUEST".into()] {
        guest.say("#ops", &format!("box: {attempt}"));
        guest.say("box", &attempt);
    }
    guest.sync();
    alice.say("#ops", "box: /status");
    alice.wait("Pending requests: 1");
    guest.wait("Ignored a message from alice: a nick proves nothing");
    assert!(!home.has("approved"));

    alice.say("#ops", &format!("box: approve {id}"));
    alice.wait(&format!("Request {id}: ✅ Approved by alice on IRC"));
    home.wait_file("approved");
    alice.find(&["] › touch approved"]);
    let id = alice.wait_card();
    alice.say("#ops", &format!("box: deny {id} not \"today\""));
    home.model.wait_saw("today");

    alice.say("#ops", "do not deploy until box says so");
    alice.wait("Queued.");
    hold.release();
    home.model.wait_saw("do not deploy until box says so");
    alice.wait(&format!("│ {DONE}"));
    assert!(!home.has("denied") && !home.has("steered") && !home.model.saw("GUEST"));
}

#[test]
fn three_daemons_share_a_channel_and_their_requests_outlast_a_restart_of_the_server() {
    let mut server = IrcServer::start();
    let alice = server.user("alice", "#ops");
    // The same nick for all: the server gives it to one, and each card names the nick that its daemon got.
    let homes = [(); 3].map(|()| home_with(server.config("box"), json!({})));
    let mut asked = homes.each_ref().map(|home| (ask(home, "make it"), alice.wait_card()));
    alice.say("#ops", &format!("deny {} the first", asked[0].1));
    alice.wait("Denied by alice");

    server.restart();
    let alice = server.user("alice", "#ops");
    let nick_for = |id: &str| {
        let line = alice.find(&["Answer by", id]);
        assert_eq!(card_id(&line), id);
        line.split_once("with  ").unwrap().1.split(':').next().unwrap().to_owned()
    };
    let (second, third) = (nick_for(&asked[1].1), nick_for(&asked[2].1));
    alice.say("#ops", &format!("{third}: approve {}", asked[1].1));
    alice.find(&["Not done: no request has the id"]);
    assert!(asked[1].0.is_waiting() && asked[2].0.is_waiting());
    alice.say("#ops", &format!("{second}: approve {}", asked[1].1));
    alice.say("#ops", &format!("{third}: deny {} the third", asked[2].1));

    let [first, second, third] = asked.map(|(hook, _)| hook.output());
    assert!(first["reason"].as_str().unwrap().ends_with("the first"), "{first}");
    assert_eq!(second["decision"], "allow");
    assert!(third["reason"].as_str().unwrap().ends_with("the third"), "{third}");
}

#[test]
fn a_long_card_is_split_without_loss_and_one_too_long_cannot_be_approved() {
    let server = IrcServer::start();
    let (alice, home) = (server.user("alice", "#ops"), home_with(server.config("box"), json!({})));
    let line = format!("make {}", "é語 🦀".repeat(200));
    let hook = ask(&home, &format!("{line}\nmake '\r\nQUIT :x\x1b[201~'"));
    let id = alice.wait_card();
    let transcript = alice.transcript();
    let said: Vec<_> = transcript.lines().filter_map(|line| Some(line.split_once("PRIVMSG #ops :")?.1)).collect();
    assert!(said.join("\n").replace("\n↪", "").contains(&format!("│ {line}\n")), "{transcript}");
    assert!(said.contains(&"│ QUIT :x⟨U+001B⟩[201~'"), "{transcript}");
    alice.say("box", &format!("approve {id} please"));
    alice.wait("Not done: answer with just");
    alice.say("box", &format!("ALWAYS {}", id.to_uppercase()));
    assert_eq!(hook.output()["decision"], "allow");
    alice.say("box", "!rules");
    alice.wait("box: /revoke 1");

    let hook = ask(&home, &"make it\n".repeat(60));
    alice.wait("too long to show here");
    let id = alice.wait_card();
    for answer in [format!("approve {id}"), format!("always {id}"), format!("allow {id} 1")] {
        alice.say("#ops", &format!("box: {answer}"));
        alice.wait(&format!("Not done: request {id} is too long"));
    }
    alice.say("#ops", "box: /pending");
    alice.say("#ops", &format!("box: deny {}", alice.wait_card()));
    assert_eq!(hook.output()["decision"], "deny");
}

#[test]
fn a_card_overtakes_the_notices_that_flood_control_holds_back() {
    let server = IrcServer::start();
    let (alice, home) = (server.user("alice", "#ops"), home_with(server.config("box"), json!({"linesPerSecond": 2})));
    let reply = (1..=11).map(|number| format!("line {number}\n")).collect::<String>();
    for _ in 0..20 {
        home.hook("after-agent", home.session("s1").after_agent("go", &reply)).output();
    }
    let _hook = ask(&home, "make it");
    alice.wait_card();
    assert!(alice.transcript().matches("Gemini replied").count() < 20);
}

#[test]
fn a_request_goes_back_to_the_desk_when_irc_cannot_show_it() {
    let mut server = IrcServer::start();
    let alice = server.user("alice", "#ops,#closed,#quiet");
    alice.send("MODE #closed +i\r\nMODE #quiet +m");
    alice.sync();
    for (changes, cause) in [
        (json!({"password": "not-the-password", "nick": "nobody"}), "the login as shadow failed"),
        (json!({"address": format!("localhost:{}", server.tls_port), "tls": true}), "TLS failed"),
        (json!({"channels": "#closed"}), "cannot be in #closed"),
        (json!({"channels": "#quiet"}), "cannot speak in #quiet"),
    ] {
        let home = home_with(server.config("box"), changes);
        let output = ask(&home, "make it").output();
        assert_eq!(output["decision"], "ask");
        assert!(output["reason"].as_str().unwrap().contains(cause), "{output}");
        assert!(!home.log().contains("not-the-password"));
    }
    assert!(!alice.transcript().contains("nobody"));

    let home = home_with(server.config("box"), json!({"patienceSeconds": 1}));
    let hook = ask(&home, "make it");
    alice.wait_card();
    server.stop();
    assert_eq!(hook.output()["decision"], "ask");
}

#[test]
fn a_card_is_approved_only_where_all_of_it_got_through() {
    let server = IrcServer::start();
    let alice = server.user("alice", "#ops,#quiet");
    alice.send("MODE #quiet +m");
    alice.sync();
    let home = home_with(server.config("box"), json!({"channels": ["#ops", "#quiet"]}));
    let hook = ask(&home, "make it");
    let id = alice.wait_card();
    until("the refusal", || home.log().contains("cannot speak in #quiet"));

    alice.send("MODE #quiet -m");
    alice.say("#quiet", &format!("approve {id}"));
    alice.find(&["#quiet", "has not been posted whole here"]);
    alice.say("#quiet", "box: /pending");
    alice.find(&["#quiet", "Answer by"]);
    alice.say("#quiet", &format!("approve {id}"));
    assert_eq!(hook.output()["decision"], "allow");
}

#[test]
fn the_history_of_a_private_chat_is_not_posted() {
    let server = IrcServer::start();
    let (alice, home) = (server.user("alice", "#ops"), home_with(server.config("box"), json!({})));
    home.hook("before-agent", home.session("chat-42").before_agent("between us")).output();
    alice.wait("JOIN");
    alice.say("#ops", "box: /history");
    alice.wait("That is a private chat");
    assert!(!alice.transcript().contains("between us"));
}

#[test]
fn with_no_operators_nobody_is_obeyed_and_the_fix_is_named() {
    let server = IrcServer::start();
    let (alice, home) = (server.user("alice", "#ops"), home_with(server.config("box"), json!({"operators": []})));
    assert!(home.cli(&["setup", "--yes"]).ok().contains("`irc.operators`"));
    assert_eq!(ask(&home, "make it").output(), json!({}));
    alice.wait("JOIN");
    alice.say("#ops", "box: /desk");
    alice.wait("`irc.operators`");
    until("the log to name the fix", || home.log().contains("`irc.operators`"));
    assert_eq!(home.cli(&["status", "--json"]).json()["mode"], "away");
}

/// A real server passes on none of this, so the test plays the server. It negotiates in Ergo's order.
#[test]
fn malformed_lines_and_replayed_history_decide_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let home =
        home_with(json!({"address": address, "nick": "box", "channels": "ops", "operators": "alice"}), json!({}));
    let hook = ask(&home, "make it");
    let (stream, _) = listener.accept().unwrap();
    stream.set_read_timeout(Some(crate::support::wait::DEADLINE)).unwrap();
    let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let mut exchange = |expected: &str, answer: &[u8]| {
        let line = lines.find(|line| line.contains(expected)).unwrap();
        (&stream).write_all(answer).unwrap();
        line
    };
    exchange("USER", b":s CAP * LS * :account-tag sasl=PLAIN\r\n:s CAP * LS :batch\r\n");
    exchange("CAP REQ :account-tag batch", b":s CAP * ACK :account-tag batch\r\n");
    exchange("CAP END", b":s 433 * box :in use\r\n");
    exchange("NICK box-2", b":s 001 box-2 :hello\r\n");
    exchange("JOIN #ops", b":box-2!u@h JOIN #OPS\r\n");
    let id = card_id(&exchange("box-2: approve", b"\xff\xfe\r\n@\r\n@;=;\\ \r\n: \r\n\r\n\0\r\n:s 404\r\n"));
    let approval = format!(":alice!u@h PRIVMSG #ops :box-2: approve {id}\r\n");
    let overlong = format!(":m!u@h PRIVMSG #ops :{}@account=alice ", "x".repeat(40_000));
    for tags in
        ["@account ", "@account= ", "@+account=alice ", "@a=\\:account=alice ", "@account=alice;batch=1 ", &overlong]
    {
        (&stream).write_all(format!("{tags}{approval}").as_bytes()).unwrap();
    }
    let denial = format!("@account=alice :a!u@h PRIVMSG #ops :box-2: deny {id} \x0304caf");
    (&stream).write_all(&[denial.as_bytes(), b"\xe9\x1b!\r\n"].concat()).unwrap();
    assert_eq!(hook.output()["reason"], "The user denied this call, and said: caf\u{fffd}!");
}

/// A real server cannot be made to refuse at just this moment, so the test plays the server.
#[test]
fn a_card_that_lost_a_line_to_a_kick_or_on_its_way_to_a_nick_is_not_approved() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let irc = json!({"address": address, "nick": "box", "channels": "ops,other", "operators": "alice"});
    let home = home_with(irc, json!({"linesPerSecond": 1000}));
    let hook = ask(&home, "make it");
    let (stream, _) = listener.accept().unwrap();
    stream.set_read_timeout(Some(crate::support::wait::DEADLINE)).unwrap();
    let mut lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let mut exchange = |sent: &str, expected: &str| {
        write!(&stream, "{sent}\r\n").unwrap();
        lines.find(|line| line.contains(expected)).unwrap()
    };
    exchange(":s CAP * LS :account-tag", "CAP REQ");
    exchange(":s CAP * ACK :account-tag", "CAP END");
    exchange(":s 001 box :hello", "JOIN");
    let id = card_id(&exchange(":box!u@h JOIN #ops", "Answer by"));
    let says = |text: &str| format!("@account=alice :Alice!u@h PRIVMSG box :{text}");
    let approval = says(&format!("approve {id}"));

    for loss in [":m!u@h KICK #ops box :out", ":s 531 box Alice :filtered"] {
        exchange(&format!("{loss}\r\n{approval}"), "has not been posted whole");
        exchange(&says("/pending"), "Answer by");
    }
    exchange(&approval, "Approved");
    assert_eq!(hook.output()["decision"], "allow");
}

#[test]
fn an_operator_who_joins_in_the_middle_of_a_card_gets_all_of_it() {
    let server = IrcServer::start();
    let home = home_with(server.config("box"), json!({"linesPerSecond": 10}));
    let (guest, alice) =
        (server.guest("bob", "#ops"), IrcUser::connect(server.port, "alice", Some(("alice", &password("alice")))));
    let hook = ask(&home, &format!("make first\n{}", "make more\n".repeat(14)));
    guest.wait("│ make first");
    alice.send("JOIN #ops");
    alice.wait("│ make first");
    alice.say("#ops", &format!("deny {}", alice.wait_card()));
    assert_eq!(hook.output()["decision"], "deny");
}
