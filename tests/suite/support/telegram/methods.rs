//! The Bot API's methods, other than `getUpdates`, with their limits.

use std::time::Instant;

use serde_json::{Value, json};

use super::html;
use super::message::{Button, Message, bot};
use super::params::Params;
use super::state::{Refusal, State, require};

const MEGABYTE: usize = 1 << 20;

type Answer = Result<Value, Refusal>;

pub fn call(state: &mut State, method: &str, params: &Params) -> Answer {
    match method {
        "getMe" => Ok(bot()),
        "getWebhookInfo" => Ok(json!({
            "url": state.webhook,
            "has_custom_certificate": false,
            "pending_update_count": state.updates.queue.len(),
        })),
        "deleteWebhook" => delete_webhook(state, params),
        "sendMessage" => send(state, params, message_text(params)?),
        "sendDocument" => send_document(state, params),
        "editMessageText" => edit(state, params, Some(message_text(params)?)),
        "editMessageReplyMarkup" => edit(state, params, None),
        "answerCallbackQuery" => answer_tap(state, params),
        "sendChatAction" => send_chat_action(state, params),
        "getFile" => get_file(state, params),
        "setMyCommands" => set_commands(params),
        _ => Err(Refusal::mistake("the fake does not know this method")),
    }
}

struct Text {
    visible: String,
    sent: String,
}

fn read_text(params: &Params, field: &str, limit: usize) -> Result<Text, Refusal> {
    let sent = params.text(field);
    require(sent.len() <= 32768, "text is too long")?;
    let (visible, entities) = match params.text("parse_mode") {
        "" => (sent.into(), 0),
        "HTML" => html::parse(sent).map_err(|why| Refusal::mistake(&format!("can't parse entities: {why}")))?,
        _ => return Err(Refusal::mistake("unsupported parse_mode")),
    };
    let visible = html::alter_in_transit(&visible).trim().to_owned();
    require(
        visible.chars().count() <= limit,
        if field == "text" { "message is too long" } else { "caption is too long" },
    )?;
    require(entities <= 100, "ENTITIES_TOO_LONG")?;
    Ok(Text { visible, sent: sent.into() })
}

fn message_text(params: &Params) -> Result<Text, Refusal> {
    require(params["link_preview_options"]["is_disabled"] == true, "link previews are on, and can leak the text")?;
    let text = read_text(params, "text", 4096)?;
    require(!text.visible.is_empty(), "message text is empty")?;
    Ok(text)
}

fn reachable_chat(state: &State, params: &Params) -> Result<i64, Refusal> {
    let chat = params["chat_id"].as_i64().or_else(|| params.text("chat_id").parse().ok());
    match chat.ok_or_else(|| Refusal::mistake("chat_id is empty"))? {
        chat if state.blocked.contains(&chat) => Err(Refusal::new(403, "Forbidden: bot was blocked by the user")),
        chat if state.started.contains(&chat) => Ok(chat),
        _ => Err(Refusal::new(403, "Forbidden: bot can't initiate conversation with a user")),
    }
}

fn buttons(markup: &Value) -> Result<Vec<Button>, Refusal> {
    if let Some(placeholder) = markup["input_field_placeholder"].as_str() {
        require((1..=64).contains(&placeholder.chars().count()), "the placeholder is not 1 to 64 characters")?;
    }
    let rows = markup["inline_keyboard"].as_array().into_iter().flatten();
    rows.flat_map(|row| row.as_array().into_iter().flatten()).map(button).collect()
}

fn button(button: &Value) -> Result<Button, Refusal> {
    let (label, data) = (button["text"].as_str().unwrap_or_default(), button["callback_data"].as_str());
    require(!label.trim().is_empty(), "a button has no text")?;
    match (data, button["copy_text"]["text"].as_str()) {
        (Some(data), _) => require((1..=64).contains(&data.len()), "BUTTON_DATA_INVALID")?,
        (_, Some(copy)) => require((1..=256).contains(&copy.chars().count()), "BUTTON_COPY_TEXT_INVALID")?,
        _ => require(button["url"].is_string(), "text buttons are unallowed in the inline keyboard")?,
    }
    let style = button["style"].as_str();
    require(matches!(style, None | Some("success" | "danger" | "primary")), "invalid button style")?;
    Ok(Button { label: html::alter_in_transit(label), data: data.unwrap_or_default().into() })
}

fn send(state: &mut State, params: &Params, text: Text) -> Answer {
    let chat_id = reachable_chat(state, params)?;
    let buttons = buttons(&params["reply_markup"])?;
    let reply = &params["reply_parameters"];
    let reply_to = reply["message_id"].as_i64().filter(|id| state.existing.contains(&(chat_id, *id)));
    if reply_to.is_none() && !reply.is_null() && reply["allow_sending_without_reply"] != true {
        return Err(Refusal::new(400, "Bad Request: message to be replied not found"));
    }
    let message = Message {
        id: state.new_message_id(chat_id),
        chat_id,
        text: text.visible,
        html: text.sent,
        buttons,
        markup: params["reply_markup"].clone(),
        silent: params["disable_notification"] == true,
        reply_to,
        edits: 0,
        document: params.upload.clone(),
        arrived: Instant::now(),
        changed: Instant::now(),
    };
    let answer = message.to_json();
    state.messages.push(message);
    Ok(answer)
}

fn send_document(state: &mut State, params: &Params) -> Answer {
    let size = params.upload.as_ref().map_or(0, |document| document.bytes.len());
    require(size > 0 && !params["document"].is_null(), "file must be non-empty")?;
    require(size <= 50 * MEGABYTE, "file is too big")?;
    send(state, params, read_text(params, "caption", 1024)?)
}

fn edit(state: &mut State, params: &Params, text: Option<Text>) -> Answer {
    let key = (reachable_chat(state, params)?, params["message_id"].as_i64().unwrap_or_default());
    let markup = &params["reply_markup"];
    require(markup.is_null() || markup["inline_keyboard"].is_array(), "inline keyboard expected")?;
    let buttons = buttons(markup)?;
    let Some(message) = state.messages.iter_mut().find(|message| (message.chat_id, message.id) == key) else {
        return Err(Refusal::new(400, "Bad Request: message to edit not found"));
    };
    require(text.is_none() || message.document.is_none(), "there is no text in the message to edit")?;
    if message.buttons == buttons && text.as_ref().is_none_or(|text| text.sent == message.html) {
        let why = "Bad Request: message is not modified: specified new message content and reply markup \
                   are exactly the same as a current content and reply markup of the message";
        return Err(Refusal::new(400, why));
    }
    if let Some(text) = text {
        (message.text, message.html) = (text.visible, text.sent);
    }
    (message.buttons, message.markup, message.changed) = (buttons, markup.clone(), Instant::now());
    message.edits += 1;
    Ok(message.to_json())
}

fn answer_tap(state: &mut State, params: &Params) -> Answer {
    require(params.text("text").chars().count() <= 200, "MESSAGE_TOO_LONG")?;
    let Some(toast @ None) = state.taps.get_mut(params.text("callback_query_id")) else {
        let why = "Bad Request: query is too old and response timeout expired or query ID is invalid";
        return Err(Refusal::new(400, why));
    };
    *toast = Some(params.text("text").into());
    Ok(true.into())
}

fn send_chat_action(state: &State, params: &Params) -> Answer {
    reachable_chat(state, params)?;
    require(matches!(params.text("action"), "typing" | "upload_document"), "wrong parameter action in request")?;
    Ok(true.into())
}

fn delete_webhook(state: &mut State, params: &Params) -> Answer {
    state.webhook.clear();
    if params["drop_pending_updates"] == true {
        state.updates.queue.clear();
    }
    Ok(true.into())
}

fn get_file(state: &State, params: &Params) -> Answer {
    let id = params.text("file_id");
    let size = state.files.get(id).ok_or_else(|| Refusal::mistake("invalid file_id"))?.len();
    if size > 20 * MEGABYTE {
        return Err(Refusal::new(400, "Bad Request: file is too big"));
    }
    Ok(json!({"file_id": id, "file_unique_id": id, "file_size": size, "file_path": format!("files/{id}")}))
}

fn set_commands(params: &Params) -> Answer {
    let commands = params["commands"].as_array().ok_or_else(|| Refusal::mistake("commands is no list"))?;
    require(commands.len() <= 100, "BOT_COMMANDS_TOO_MUCH")?;
    for command in commands {
        let [name, description] = ["command", "description"].map(|key| command[key].as_str().unwrap_or_default());
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        require(is_plain && (1..=32).contains(&name.len()), "BOT_COMMAND_INVALID")?;
        require((1..=256).contains(&description.chars().count()), "BOT_COMMAND_DESCRIPTION_INVALID")?;
    }
    Ok(true.into())
}
