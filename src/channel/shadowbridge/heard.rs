//! What the relay and the phone send us. The app's exact messages are unknown, so each known shape is read.

use serde_json::Value;

const ID_KEYS: [&str; 2] = ["approvalId", "requestId"];
const VERDICT_KEYS: [&str; 2] = ["approved", "allow"];
const TEXT_KEYS: [&str; 7] = ["option", "selectedOption", "choice", "response", "message", "reason", "text"];

#[derive(Debug, PartialEq)]
pub enum Heard {
    /// Whether a phone took a message.
    Ack(bool),
    Answer(Said),
    Other,
}

#[derive(Debug, Default, PartialEq)]
pub struct Said {
    /// Each request id that it names.
    pub ids: Vec<String>,
    /// `None` for text alone.
    pub approved: Option<bool>,
    /// A chosen option, or what was typed.
    pub texts: Vec<String>,
}

impl Heard {
    pub fn parse(body: &[u8]) -> Result<Self, &'static str> {
        let message = serde_json::from_slice(body).ok().filter(Value::is_object);
        let message = message.ok_or("it sent something that is no JSON object")?;
        let values = |keys: &[&str]| -> Vec<&Value> {
            let values = keys.iter().flat_map(|key| [&message["payload"][key], &message[key]]);
            values.filter(|value| !value.is_null() && *value != "").collect()
        };
        let id = |id: &Value| id.as_str().map_or_else(|| id.to_string(), str::to_owned);
        let texts = values(&TEXT_KEYS).into_iter().filter_map(Value::as_str).map(str::trim);
        let mut said = Said {
            ids: values(&ID_KEYS).into_iter().map(id).collect(),
            approved: None,
            texts: texts.filter(|text| !text.is_empty()).map(str::to_owned).collect(),
        };
        match message["type"].as_str() {
            Some("ack") => return Ok(message["success"].as_bool().map_or(Self::Other, Self::Ack)),
            // The phone's clipboard is not a reply.
            Some("user_input") if message["payload"]["action"] != "clipboard_sync" => {}
            Some("approval_response" | "permission_response") | None => {
                let verdicts: Option<Vec<bool>> = values(&VERDICT_KEYS).into_iter().map(Value::as_bool).collect();
                // Of two that disagree, the denial counts.
                said.approved = verdicts.ok_or("it sent a verdict that is neither true nor false")?.into_iter().min();
                if said.approved.is_none() && message["type"].is_null() {
                    return Ok(Self::Other);
                }
            }
            _ => return Ok(Self::Other),
        }
        Ok(if said.approved.is_none() && said.texts.is_empty() { Self::Other } else { Self::Answer(said) })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn field() -> impl Strategy<Value = Value> {
        prop::sample::select(vec![json!(null), json!(true), json!(false), json!("true"), json!(1), json!([true])])
    }

    proptest! {
        #![proptest_config(crate::seeded(2048))]

        #[test]
        fn only_an_answer_whose_every_verdict_is_true_approves(
            kind in prop::sample::select(vec!["approval_response", "user_input", "ack", "notification"]),
            [inner, outer, allow] in [field(), field(), field()],
        ) {
            let message = json!({"type": kind, "approved": outer, "allow": allow, "payload": {"approved": inner}});
            let heard = Heard::parse(message.to_string().as_bytes());
            let given: Vec<_> = [inner, outer, allow].into_iter().filter(|value| !value.is_null()).collect();
            let expected = kind == "approval_response" && !given.is_empty() && given.iter().all(|value| *value == true);
            prop_assert_eq!(matches!(heard, Ok(Heard::Answer(Said { approved: Some(true), .. }))), expected);
        }
    }
}
