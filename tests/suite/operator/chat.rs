//! A chat's own session.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{Bot, assert_holds};
use crate::support::telegram::USER;
use crate::support::{DONE, Home, shell, text, tool, until};

#[test]
fn a_chat_stays_warm_and_outlasts_restarts_of_the_channel_and_the_daemon() {
    let mut bot = Bot::start(&[("ASSISTANT_SYSTEM_INSTRUCTION", "Talk like a pirate.")]);
    bot.turn("apricot", []);
    let warm = bot.geminis();
    bot.turn("$about banana", []);
    assert_holds(&bot.last_request(), &["apricot", "Talk like a pirate."]);

    let (answer, hold) = text("re-cherry").held();
    bot.home.model.script([answer]);
    bot.phone.say("cherry");
    bot.home.model.wait_saw("cherry");
    let mut telegram = bot.phone.config();
    telegram["allowedUserIds"] = json!([USER, 43]);
    bot.phone.set_started(43, true);
    bot.home.config(json!({ "telegram": telegram }));
    bot.phone.wait_calls("setMyCommands", 3);
    hold.release();
    bot.phone.wait_message("re-cherry");
    assert_eq!((bot.geminis(), warm.len()), (warm, 1));

    bot.restart(&[("GEMINI_IDLE_MS", "1")]);
    assert_eq!(bot.children(), []);
    bot.turn("damson", []);
    assert_holds(&bot.last_request(), &["apricot", "re-cherry"]);
    until("the idle process to be reaped", || bot.children().is_empty());

    fs::remove_dir_all(bot.home.path.join(".gemini/tmp/project/chats")).unwrap();
    bot.turn("elder", []);
    bot.phone.wait_message("could not resume");
    bot.ask("/reset", "starts a new session");
    bot.turn("feijoa", []);
    assert!(!bot.last_request().contains("elder"));
}

#[test]
fn a_turn_shows_its_progress_blocks_nothing_and_can_be_stopped() {
    let bot = Bot::start(&[]);
    let (end, hold) = text("re-look").held();
    bot.home
        .model
        .script_for("look", [text("Looking around now.").and(tool("list_directory", json!({"dir_path": "."}))), end]);
    bot.phone.say("look");
    let progress = bot
        .phone
        .wait_match("progress", |it| it.text.contains("✓ list_directory") && it.text.contains("Looking around"));
    assert!(progress.silent);
    bot.phone.wait_calls("sendChatAction", 1);
    bot.ask("/status", "working, 0 waiting");
    bot.ask("second", "Queued behind");
    assert!(!bot.home.model.saw("second"));
    hold.release();
    let answer = bot.phone.wait_message("Looking around now.\n\nre-look");
    bot.phone.wait_message_after(answer.id, DONE);
    bot.phone.wait_edit(&progress, "stopped working: 1 tool call");

    bot.home.model.script_for("slow", [shell("touch began; sleep 600")]);
    bot.phone.tap(&bot.ask("slow", "Run a command?"), "Approve");
    bot.home.wait_file("began");
    (0..10).for_each(|_| _ = bot.ask("waiting", "Queued behind"));
    bot.ask("one too many", "10 messages already wait");
    bot.ask("/stop", "Stopped this chat's turn, and dropped 10");
    until("every process to end", || bot.children().is_empty());
    bot.turn("again", []);
    assert!(bot.last_request().contains("re-look") && !bot.home.model.saw("User: waiting"));
}

#[test]
fn files_reach_the_model_and_long_answers_come_in_pieces_or_as_a_file() {
    let bot = Bot::start(&[("TELEGRAM_RESPONSE_CHUNK_SIZE", "500")]);
    let (phone, model) = (&bot.phone, &bot.home.model);
    let answered = |id| phone.wait_message_after(id, DONE);
    answered(phone.send_photo(b"jpeg bytes", "what is this"));
    assert_holds(&bot.last_request(), &["what is this", "image/jpeg", &STANDARD.encode("jpeg bytes")]);
    answered(phone.send_voice(b"ogg bytes"));
    assert_holds(&bot.last_request(), &["audio/ogg", &STANDARD.encode("ogg bytes")]);
    answered(phone.send_document("a.pdf", "application/pdf", b"%PDF-1.4", "sum up"));
    assert_holds(&bot.last_request(), &["application/pdf", &STANDARD.encode("%PDF-1.4")]);
    answered(phone.send_document("../notes.rs", "application/octet-stream", b"\xff\xfeh\0i\0-\0u\0", ""));
    assert_holds(&bot.last_request(), &["notes.rs", "hi-u"]);

    // Gemini takes repetition for a loop.
    let words = |count| (0..count).map(|number| format!("word{number} ")).collect::<String>();
    model.script([text(&format!("{}end-of-pieces", words(300))), text(&words(5000))]);
    let id = phone.say("pieces");
    phone.wait_message("end-of-pieces");
    let pieces: Vec<_> = phone.messages().into_iter().filter(|it| it.id > id && !it.text.contains("working")).collect();
    assert!(pieces.len() >= 4 && pieces.iter().all(|piece| piece.text.len() <= 500));
    phone.say("file");
    let file = phone.wait_match("a file", |it| it.document.is_some()).document.unwrap();
    assert_eq!(String::from_utf8(file.bytes).unwrap().matches("word").count(), 5000);
}

#[test]
fn it_is_clear_whether_a_message_goes_to_the_chat_or_to_a_terminal() {
    let bot = Bot::start(&[]);
    let (home, phone, terminal) = (&bot.home, &bot.phone, bot.home.session("desk-1"));
    home.hook("session-start", terminal.session_start("startup")).output();
    let started = phone.wait_message("Session started");
    let answer = bot.turn("apricot", []);
    assert_holds(&answer.text, &["This chat's own session, not a terminal"]);

    assert_holds(&phone.wait_message_after(phone.reply_to(&started, "by reply"), "Queued").text, &["desk-1"]);
    bot.ask("/say by command", "Queued");
    phone.tap(&bot.ask("/to", "this chat's own session"), "project · desk-1");
    phone.wait_message("/to chat to switch back");
    assert_holds(&bot.ask("by target", "Queued").text, &["desk-1"]);
    phone.wait_message_after(phone.send_voice(b"ogg"), "takes text only");
    phone.wait_message_after(phone.reply_to(&answer, "for the chat"), DONE);
    let delivered = home.hook("before-agent", terminal.before_agent("go")).output().to_string();
    assert_holds(&delivered, &["by reply", "by command", "by target"]);
    assert!(!delivered.contains("for the chat") && !home.model.saw("by target"));

    bot.ask("/to chat", "this chat's own session");
    bot.turn("banana", []);
    bot.ask("/to desk-1", "the terminal session");
    home.hook("session-end", terminal.session_end("exit")).output();
    phone.wait_message("Session ended");
    bot.ask("meant for the desk", "that terminal session has ended");
    assert_eq!(bot.turn("cherry", []).text, "re-cherry");
    assert!(!home.model.saw("meant for the desk"));
}

#[test]
fn a_folder_is_trusted_only_by_the_users_answer() {
    let home = Home::new();
    let hook = json!({"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]}});
    home.write("other/.gemini/settings.json", hook.to_string());
    home.write(".gemini/trustedFolders.json", json!({ home.project.to_str().unwrap(): "TRUST_FOLDER" }).to_string());
    let bot = Bot::start_in(home, &[("GEMINI_CLI_TRUST_WORKSPACE", "")]);
    bot.turn("apricot", []);
    bot.ask("/project nowhere", "there is no folder");
    bot.ask("/project ~/other", "starts a new session there");

    let card = bot.ask("refused", "Trust this folder?");
    assert_eq!(card.labels(), ["Approve", "Deny"]);
    bot.phone.tap(&card, "Deny");
    bot.phone.wait_message("not trusted, so Gemini was not started");
    assert!(bot.children().is_empty() && !bot.home.model.saw("refused"));

    let card = bot.ask("banana", "Trust this folder?");
    bot.phone.tap(&card, "Approve");
    bot.phone.wait_message_after(card.id, DONE);
    assert!(bot.home.path.join("other/hook-ran").exists() && !bot.last_request().contains("apricot"));
    bot.ask("/untrust", "No longer trusted");
    bot.ask("cherry", "Trust this folder?");
}
