//! The rig itself: it drives the real Gemini CLI, and its Telegram refuses what the real one would.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use serde_json::{Value, json};

use crate::support::gemini::MCP_TOOL;
use crate::support::home::merge;
use crate::support::process::is_alive;
use crate::support::telegram::USER;
use crate::support::{DONE, FakeTelegram, Fault, Home, eight_calls, shell, text, tool, until};

#[test]
fn gemini_alone_asks_at_the_desk_before_each_everyday_call() {
    let home = Home::new();
    let desk = home.gemini(&[]);
    for (name, call, proof) in eight_calls() {
        home.model.script([call]);
        desk.submit(name);
        desk.wait_dialog();
        assert!(!home.has(proof), "{name} ran unasked");
        desk.press("1");
        home.wait_file(proof);
        desk.wait_idle();
    }
    desk.wait_for(DONE);
    desk.submit("/quit");
    assert_eq!(desk.wait_exit(), 0);
}

#[test]
fn two_sessions_follow_their_own_scripts() {
    let home = Home::new();
    let (slow, hold) = text("apples are late").held();
    home.model.script_for("apple", [slow]);
    home.model.script_for("pear", [text("pears are ripe")]);
    let desk = home.gemini(&[]);
    desk.submit("one apple");
    until("a running turn", || desk.is_working());
    assert!(home.headless("one pear", &[]).output().ok().contains("pears are ripe"));
    assert!(desk.is_working());
    hold.release();
    desk.wait_for("apples are late");
}

#[test]
fn an_acp_client_decides_shell_and_mcp_calls() {
    let home = Home::new();
    home.add_mcp_server();
    let mut editor = home.acp(&[]);
    home.model.script([shell("touch refused")]);
    editor.prompt("first", "reject_once");
    home.model.script([tool(MCP_TOOL, json!({"path": "note.txt", "text": "hello"}))]);
    editor.prompt("second", "allow_once");
    assert_eq!(editor.permission_requests.len(), 2);
    assert!(!home.has("refused"));
    assert_eq!(home.read("project/note.txt"), "hello");
    assert!(home.model.saw("wrote note.txt"));
}

#[test]
fn a_terminal_answers_queries_and_ends_its_processes() {
    let home = Home::new();
    let script =
        r#"set -m; sleep 600 & echo $! >pid; printf '\e]11;?\e\\\e[c'; read -rsd c a; echo "<${a//$'\e'/}>"; wait"#;
    let terminal = home.terminal("bash", &["-c", script]);
    terminal.wait_for(r"<]11;rgb:0000/0000/0000\[?62;22>");
    let sleeper = home.read("project/pid").trim().parse().unwrap();
    assert!(is_alive(sleeper));
    drop(terminal);
    until("the background job to end", || !is_alive(sleeper));
}

/// The body of the answer, which is empty when the connection was dropped.
fn post(telegram: &FakeTelegram, path: &str, content_type: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(telegram.url().trim_start_matches("http://")).unwrap();
    let length = body.len();
    write!(stream, "POST {path} HTTP/1.1\r\ncontent-type: {content_type}\r\ncontent-length: {length}\r\n\r\n{body}")
        .unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap_or_default().1.into()
}

fn call(telegram: &FakeTelegram, method: &str, params: Value) -> Value {
    let path = format!("/bot{}/{method}", telegram.token);
    serde_json::from_str(&post(telegram, &path, "application/json", &params.to_string())).unwrap_or_default()
}

fn message(changes: Value) -> Value {
    let mut params =
        json!({"chat_id": USER, "text": "hi", "parse_mode": "HTML", "link_preview_options": {"is_disabled": true}});
    merge(&mut params, changes);
    params
}

fn keyboard(data: &str) -> Value {
    json!({"inline_keyboard": [[{"text": "Approve", "callback_data": data}]]})
}

fn poll(telegram: &FakeTelegram, offset: i64) -> Value {
    call(
        telegram,
        "getUpdates",
        json!({"offset": offset, "timeout": 50, "allowed_updates": ["message", "callback_query"]}),
    )
}

#[test]
fn telegram_refuses_and_records_a_clients_mistakes() {
    let telegram = FakeTelegram::start();
    for (changes, complaint) in [
        (json!({"text": "<b>open"}), "can't parse entities"),
        (json!({"text": "<b><i>crossed</b></i>"}), "can't parse entities"),
        (json!({"text": "<p>unknown</p>"}), "can't parse entities"),
        (json!({"text": "a && b"}), "can't parse entities"),
        (json!({"text": "é".repeat(4097)}), "message is too long"),
        (json!({"text": "<b> </b>"}), "text is empty"),
        (json!({"text": "<b>x</b>".repeat(101)}), "ENTITIES_TOO_LONG"),
        (json!({"reply_markup": keyboard(&"é".repeat(33))}), "BUTTON_DATA_INVALID"),
        (json!({"link_preview_options": {"is_disabled": false}}), "link previews"),
    ] {
        let answer = call(&telegram, "sendMessage", message(changes));
        assert!(answer["description"].to_string().contains(complaint), "{complaint}: {answer}");
        assert_eq!(telegram.take_violations().len(), 1);
    }
    assert_eq!(call(&telegram, "sendMessage", message(json!({"chat_id": 7})))["error_code"], 403);
    assert!(post(&telegram, "/bot1:wrong/getMe", "application/json", "").contains("Unauthorized"));
    assert!(telegram.messages().is_empty());
}

#[test]
#[should_panic = "allowed_updates"]
fn a_violation_fails_the_test() {
    call(&FakeTelegram::start(), "getUpdates", json!({}));
}

#[test]
fn a_card_is_shown_tapped_and_edited() {
    let telegram = FakeTelegram::start();
    let html = "<pre><code class=\"language-sh\">a\t&amp;\u{202e}b</code></pre>";
    call(&telegram, "sendMessage", message(json!({"text": html, "reply_markup": keyboard("yes")})));
    let card = telegram.wait_card("a &b");
    thread::scope(|scope| {
        scope.spawn(|| {
            let tap = &poll(&telegram, 0)["result"][0]["callback_query"];
            call(&telegram, "answerCallbackQuery", json!({"callback_query_id": tap["id"], "text": tap["data"]}));
        });
        assert_eq!(telegram.tap(&card, "App"), "yes");
    });
    let edit = || call(&telegram, "editMessageText", message(json!({"message_id": card.id, "text": "Approved"})));
    edit();
    assert!(telegram.wait_edit(&card, "Approved").buttons.is_empty());
    assert!(edit()["description"].to_string().contains("message is not modified"));
}

#[test]
fn updates_repeat_until_acknowledged_and_go_to_one_poller() {
    let telegram = FakeTelegram::start();
    telegram.say("one");
    let first = poll(&telegram, 0);
    assert_eq!(poll(&telegram, 0), first);
    let next = first["result"][0]["update_id"].as_i64().unwrap() + 1;
    thread::scope(|scope| {
        let older = scope.spawn(|| poll(&telegram, next));
        telegram.wait_delivered();
        let newer = scope.spawn(|| poll(&telegram, next));
        assert_eq!(older.join().unwrap()["error_code"], 409);
        telegram.say("two");
        assert_eq!(newer.join().unwrap()["result"][0]["message"]["text"], "two");
    });
    telegram.set_webhook("https://example.org/hook");
    assert_eq!(poll(&telegram, next)["error_code"], 409);
}

#[test]
fn faults_strike_in_order_and_then_end() {
    let telegram = FakeTelegram::start();
    telegram.fail("sendMessage", 1, Fault::RetryAfter(3));
    telegram.fail("*", 1, Fault::Disconnect);
    telegram.fail("sendMessage", 1, Fault::LoseAnswer);
    let send = || call(&telegram, "sendMessage", message(json!({})));
    assert_eq!(send()["parameters"]["retry_after"], 3);
    assert_eq!([send(), send()], [Value::Null, Value::Null]);
    assert_eq!(send()["ok"], true);
    assert_eq!((telegram.calls("sendMessage"), telegram.messages().len()), (4, 2));
}

#[test]
fn files_travel_both_ways() {
    let telegram = FakeTelegram::start();
    let api = format!("{}/bot{}", telegram.url(), telegram.token);
    #[allow(deprecated, reason = "the client needs some provider, though it speaks plain HTTP here")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let file = reqwest::multipart::Part::text("-a\r\n+b\r\n").file_name("my change.diff");
    let form = reqwest::multipart::Form::new().text("chat_id", "42").text("caption", "12").part("document", file);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { client.post(format!("{api}/sendDocument")).multipart(form).send().await.unwrap() });
    let document = telegram.wait_message("12").document.unwrap();
    assert_eq!((document.name.as_str(), document.bytes.as_slice()), ("my change.diff", &b"-a\r\n+b\r\n"[..]));

    telegram.send_voice(b"sound");
    let id = &poll(&telegram, 0)["result"][0]["message"]["voice"]["file_id"];
    let file = call(&telegram, "getFile", json!({"file_id": id}));
    let path = format!("/file/bot{}/{}", telegram.token, file["result"]["file_path"].as_str().unwrap());
    assert_eq!(post(&telegram, &path, "", ""), "sound");
}
