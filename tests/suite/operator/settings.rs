//! Variables, env files, the feed, and moving over from Gemini Claw.

use std::fs;

use serde_json::{Value, json};

use super::{Bot, assert_holds};
use crate::support::model::write_file;
use crate::support::{DONE, FakeTelegram, Home, Running, shell, text};

#[test]
fn gemini_gets_its_options_and_neither_our_secrets_nor_a_prompt_show() {
    let (home, phone) = (Home::new(), FakeTelegram::start());
    home.config(json!({ "telegram": { "apiUrl": phone.url() } }));
    home.write("more/keep", "");
    let variables = format!(
        "\u{feff}TELEGRAM_BOT_TOKEN={0}\r\nTELEGRAM_ALLOWED_USER_IDS=42\r\nCOPY=bot{0}\r\nFOR_GEMINI=two words\r\n\
         SCUTTLEBOT_TOKEN=other\r\nGEMINI_APPROVAL_MODE=yolo\r\nGEMINI_MODEL=gemini-2.5-pro\r\nGEMINI_EXTENSIONS=none\r\n\
         GEMINI_INCLUDE_DIRECTORIES=../more\r\nGEMINI_ALLOWED_MCP_SERVER_NAMES=a, b\r\nOPERATOR_LOG_STYLE=json\r\nGEMINI_CWD=.\r\n",
        phone.token
    );
    // In the project, where Gemini would load it by itself.
    home.write("project/.env", variables);
    let daemon = Running::spawn(&mut home.gemini_command("gemini-shadow", &["daemon", "--env-file", ".env"]));
    let bot = Bot { daemon, home, phone };
    bot.turn("apricot", [shell("env > seen")]);
    let (seen, process) = (bot.home.read("project/seen"), bot.geminis().remove(0).1);
    assert_holds(&seen, &["FOR_GEMINI=two words"]);
    assert_holds(&process, &["--model=gemini-2.5-pro", "--extensions=none", "=../more", "server-names=b"]);
    assert!(!seen.contains(&bot.phone.token) && !process.contains(&bot.phone.token));
    assert!(!process.contains("apricot") && !process.contains("SCUTTLEBOT"));

    bot.ask("/task banana", "t-0001 succeeded");
    bot.daemon.wait_for("task_completed");
    let feed = bot.daemon.stdout();
    let events: Vec<Value> = feed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&events[0]["event"], &events[0]["mode"]), (&json!("startup"), &json!("yolo")));
    let expected =
        "chat_request gemini_start tool_start tool_end gemini_done chat_reply command task_queued task_running";
    for name in expected.split(' ') {
        assert!(events.iter().any(|event| event["event"] == name && event["chat"] == 42), "no {name} in {feed}");
    }
    for private in ["apricot", "banana", &bot.phone.token] {
        assert!(!feed.contains(private) && !bot.home.log().contains(private), "{private}");
    }
}

#[test]
fn the_feed_has_its_styles_and_shows_content_only_when_asked() {
    let mut bot = Bot::start(&[("OPERATOR_LOG_STYLE", "pretty"), ("GEMINI_CLI_COMMAND", "absent")]);
    bot.ask("apricot", "was not found");
    bot.daemon.wait_for("✗ chat error");
    assert_holds(
        &bot.daemon.stdout(),
        &["┌─ Gemini Shadow", "│ workers    3", "• chat request chat=42 user=42 chars=7\n"],
    );
    bot.restart(&[("OPERATOR_LOG_STYLE", "plain"), ("OPERATOR_LOG_CONTENT", "yes"), ("GEMINI_CLI_COMMAND", "absent")]);
    bot.phone.say("two words");
    bot.daemon.wait_for("[info] chat_request chat=42 user=42 chars=9 preview=\"two words\"");
}

#[test]
fn allowed_tools_restrict_and_approve_nothing() {
    let variables =
        [("GEMINI_ALLOWED_TOOLS", "write_file"), ("GEMINI_RESUME_SESSIONS", "off"), ("GEMINI_OUTPUT_FORMAT", "json")];
    let bot = Bot::start(&variables);
    let (slow, hold) = text("re-banana").held();
    bot.turn("apricot", [shell("touch refused")]);
    assert!(bot.home.model.saw("allows only write_file") && !bot.home.has("refused"));
    bot.home.model.script([write_file("asked", ""), slow]);
    bot.phone.tap(&bot.ask("banana", "Create a file?"), "Approve");
    bot.phone.wait_calls("sendChatAction", bot.phone.calls("sendChatAction") + 2);
    hold.release();
    bot.phone.wait_message("re-banana");
    assert!(!bot.last_request().contains("apricot"));
    assert!(bot.phone.messages().iter().all(|message| !message.text.contains("working")));
}

#[test]
fn an_invalid_value_stops_the_daemon_and_is_named() {
    let home = Home::new();
    for (lines, expected) in [
        ("GEMINI_MAX_WORKERS=0", "`GEMINI_MAX_WORKERS` must be"),
        ("GEMINI_APPROVAL_MODE=all", "default, auto_edit, plan, yolo"),
        ("GEMINI_APPROVAL_MODE=yolo\nGEMINI_ALLOWED_TOOLS=glob", "cannot restrict"),
        ("just words", "line 1 is not NAME=value"),
    ] {
        home.write("project/bot.env", lines);
        assert_holds(&home.cli(&["daemon", "--env-file", "bot.env"]).stderr, &[expected]);
    }
    assert_holds(&home.cli(&["daemon", "--env-file", "absent"]).stderr, &["does not exist"]);
}

#[test]
fn the_example_env_file_is_valid_and_the_manual_names_every_setting() {
    use gemini_shadow::config::{Config, Operator, Variables};
    let (example, manual) =
        (include_str!("../../../install/operator.env.example"), include_str!("../../../docs/operator.md"));
    let defaults = example.lines().filter_map(|line| line.strip_prefix('#')?.split_once('='));
    let defaults = Variables(defaults.map(|(name, value)| (name.into(), value.into())).collect());
    assert_eq!(Config::parse("", &defaults).unwrap().authority(), Config::default().authority());
    for (key, variable) in Operator::keys_and_variables() {
        assert_holds(manual, &[key.trim_start_matches("operator."), &variable]);
        assert!(example.contains(&variable) || variable == Operator::ENV_FILE_VARIABLE, "{variable}");
    }
}

#[test]
fn migrate_carries_a_claw_folder_over_to_a_daemon_with_a_clean_environment() {
    let (home, phone) = (Home::new(), FakeTelegram::start());
    home.model.script([text("said-in-claw")]);
    let old = home.headless("apricot", &["--output-format", "json"]).output().json();
    home.config(json!({ "telegram": { "apiUrl": phone.url() } }));
    home.write(
        "claw/.env",
        format!(
            "TELEGRAM_BOT_TOKEN={}\nTELEGRAM_ALLOWED_USER_IDS=42\nGEMINI_CWD=../project\nGEMINI_TRUST_WORKSPACE=true\n\
             GEMINI_APPROVAL_MODE=yolo\rGEMINI_ALLOWED_TOOLS=glob\rGEMINI_MAX_WORKERS=5\n\
             GEMINI_API_KEY=claw-key\nGOOGLE_GEMINI_BASE_URL={}\n",
            phone.token,
            home.model.url()
        ),
    );
    home.write(
        "claw/.data/sessions.json",
        json!({"42": {"chatId": "42", "geminiSessionId": old["session_id"]}}).to_string(),
    );
    let task = |id, status| json!({"id": id, "chatId": "42", "text": "old job", "status": status, "tools": ["glob"], "possibleSubagents": ["scout"]});
    home.write("claw/.data/tasks.json", json!([task("t-000z", "running"), task("t-0009", "succeeded"), 5]).to_string());
    // The folder of whichever repository starts the daemon has no say.
    home.write("project/.env", "GEMINI_APPROVAL_MODE=yolo\nGEMINI_MAX_WORKERS=9\n");
    home.setup();
    let migrate = || home.cli(&["migrate", "--yes", "--claw", "../claw"]).ok().to_owned();
    let said = migrate();
    assert!(said.contains("GEMINI_TRUST_WORKSPACE is not carried") && !said.contains(&phone.token));
    assert_holds(&migrate(), &["nothing to migrate"]);

    home.cli(&["away"]).ok();
    let ask = |message, expected| phone.wait_message_after(phone.say(message), expected);
    assert_holds(&ask("/status", "0 of 5").text, &["YOLO: off"]);
    ask("/tools", "approval: glob");
    assert_holds(&home.log(), &["import_incomplete", "skipped=1"]);
    ask("/subagents", "observed: scout");
    let card = ask("hello", "Trust this folder?");
    phone.tap(&card, "Approve");
    phone.wait_message_after(card.id, DONE);
    assert!(home.model.saw("said-in-claw"));

    home.cli(&["stop"]).ok();
    home.cli(&["away"]).ok();
    ask("/pause", "Paused");
    ask("/task new", "t-0010 is queued");
    assert_eq!(ask("/tasks", "t-0009").text, "t-0010 queued: new\nt-000z failed: old job\nt-0009 succeeded: old job");
    assert!(fs::exists(home.path.join("claw/.data/tasks.json")).unwrap());
}
