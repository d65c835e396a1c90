//! The questions of Gemini's `ask_user` tool, each as a card of its own.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::tools;
use crate::hub::{self, Card, Session};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub question: String,
    #[serde(default)]
    pub header: String,
    #[serde(default, rename = "type")]
    pub kind: Kind,
    #[serde(default)]
    options: Vec<Offered>,
    #[serde(default)]
    multi_select: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Choice,
    Text,
    YesNo,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Offered {
    label: String,
    #[serde(default)]
    description: String,
}

pub fn parse(arguments: &Map<String, Value>) -> Result<Vec<Question>> {
    let questions = arguments.get("questions").context("the call to ask_user has no `questions`")?;
    let questions = Vec::<Question>::deserialize(questions).context("cannot read the questions")?;
    ensure!(!questions.is_empty(), "the call to ask_user has no question");
    Ok(questions)
}

impl Question {
    pub fn options(&self) -> Vec<(String, String)> {
        match self.kind {
            Kind::Choice => {
                self.options.iter().map(|option| (option.label.clone(), option.description.clone())).collect()
            }
            Kind::YesNo => ["Yes", "No"].map(|label| (label.to_owned(), String::new())).to_vec(),
            Kind::Text => Vec::new(),
        }
    }

    pub fn takes_several(&self) -> bool {
        self.multi_select && self.kind == Kind::Choice
    }

    /// `index` counts from zero, among `count` questions.
    pub fn card(&self, session: Arc<Session>, index: usize, count: usize) -> Card {
        let title = if count == 1 { "Gemini asks".into() } else { format!("Gemini asks ({} of {count})", index + 1) };
        let question = hub::Question { options: self.options(), several: self.takes_several() };
        Card::question(session, tools::ASK_USER, title, &self.question, question)
    }
}
