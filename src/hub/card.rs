//! A request as people see it: the same card, with the same choices, on every channel.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Local, Utc};

use super::{Question, Session, SessionKind};
use crate::policy::{self, Action, Grant};
use crate::random;
use crate::store::Scope;
use crate::text::{self, Block};

const ID_LENGTH: usize = 8;
const HOUR: Duration = Duration::from_secs(3600);

/// A tool call, described by whoever raises it. Its texts are already redacted and made visible.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: String,
    /// One short line, such as `Run: npm install`. Never enough to approve by.
    pub summary: String,
    pub action: Action,
}

/// Something to know before answering.
#[derive(Clone, Debug)]
pub enum Caveat {
    Warning(String),
    /// An Approve may not be enough: the agent may still ask at the desk.
    MayStopAtDesk(String),
    /// No Approve is enough, so none is offered.
    WillStopAtDesk(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Approve,
    /// Approves, and grants exactly what was shown.
    Always,
    /// Approves, and makes the card's wider grant of this number.
    Wider(usize),
    Deny(Option<String>),
    Desk,
    /// The chosen options of a question, counted from zero.
    Pick(Vec<usize>),
    /// Free text: the reason for a denial, or the answer to a question.
    Reply(String),
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    pub answer: Answer,
    /// The rules that choosing it makes.
    pub(super) grants: Option<(Vec<Grant>, Scope)>,
}

#[derive(Debug)]
pub struct Card {
    /// Short, and random enough to be unique across machines.
    pub id: String,
    pub session: Arc<Session>,
    pub call: Call,
    pub title: String,
    /// All that is being approved. A channel shows it whole, or offers no Approve.
    pub details: Vec<Block>,
    pub caveat: Option<Caveat>,
    pub question: Option<Question>,
    pub choices: Vec<Choice>,
    pub deadline: DateTime<Utc>,
}

impl Card {
    /// Asks whether a call may run. `has_desk` says whether it can be handed back to a dialog.
    pub fn approval(
        session: Arc<Session>,
        call: Call,
        (title, details): (String, Vec<Block>),
        caveat: Option<Caveat>,
        has_desk: bool,
    ) -> Self {
        let mut choices = Vec::new();
        if let Some(Caveat::WillStopAtDesk(_)) = caveat {
            choices.push(Choice::plain("Skip the call", Answer::Deny(None)));
        } else {
            choices.extend([Choice::plain("Approve", Answer::Approve), Choice::plain("Deny", Answer::Deny(None))]);
            choices.extend(grant_choices(&call.action, &session));
        }
        if has_desk {
            let stops = matches!(caveat, Some(Caveat::MayStopAtDesk(_) | Caveat::WillStopAtDesk(_)));
            choices.push(Choice::plain(if stops { "Wait for the desk" } else { "Ask at the desk" }, Answer::Desk));
        }
        let id = random::name(ID_LENGTH);
        Self { id, session, call, title, details, caveat, question: None, choices, deadline: Utc::now() }
    }

    /// Asks a question. The texts are the model's own, and are made safe here.
    pub fn question(session: Arc<Session>, tool: &str, title: String, prompt: &str, question: Question) -> Self {
        let safe = text::safe_line;
        let mut details = vec![Block::Code { language: "", text: text::safe_code(prompt) }];
        let mut choices = Vec::new();
        for (index, (label, description)) in question.options.iter().enumerate() {
            let value = if description.is_empty() { safe(label) } else { safe(&format!("{label}: {description}")) };
            details.push(Block::Field { label: (index + 1).to_string(), value });
            let label = format!("{}. {}", index + 1, text::preview(&safe(label), 48));
            choices.push(Choice::plain(&label, Answer::Pick(vec![index])));
        }
        choices.push(Choice::plain("Skip the question", Answer::Deny(None)));
        if session.kind == SessionKind::Plain {
            choices.push(Choice::plain("Ask at the desk", Answer::Desk));
        }
        let summary = format!("Question: {}", text::preview(&safe(prompt), 200));
        let call = Call { tool: tool.to_owned(), summary, action: Action::Other };
        let (id, question) = (random::name(ID_LENGTH), Some(question));
        Self { id, session, call, title, details, caveat: None, question, choices, deadline: Utc::now() }
    }

    pub fn could_be_id(word: &str) -> bool {
        word.len() == ID_LENGTH && word.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }

    pub fn offers(&self, answer: &Answer) -> bool {
        self.choices.iter().any(|choice| choice.answer == *answer)
    }

    /// The whole card, but for its choices.
    pub fn blocks(&self) -> Vec<Block> {
        self.blocks_with(&self.details)
    }

    /// The card with something else in place of its details, such as a pointer to the file that holds them.
    pub fn blocks_with(&self, details: &[Block]) -> Vec<Block> {
        let mut blocks = vec![Block::Title(self.title.clone()), self.session.heading()];
        blocks.extend_from_slice(details);
        if let Some(Caveat::Warning(text) | Caveat::MayStopAtDesk(text) | Caveat::WillStopAtDesk(text)) = &self.caveat {
            blocks.push(Block::Text(format!("⚠ {text}")));
        }
        blocks
    }

    pub fn deadline_text(&self) -> String {
        self.deadline.with_timezone(&Local).format("%H:%M").to_string()
    }
}

impl Choice {
    fn plain(label: &str, answer: Answer) -> Self {
        Self { label: label.to_owned(), answer, grants: None }
    }
}

fn grant_choices(action: &Action, session: &Session) -> Vec<Choice> {
    let offers = policy::offers(action, &session.project);
    let this_session = || Scope::Session(session.id.clone());
    let mut wider = Vec::new();
    if offers.wider.contains(&Grant::AllEdits) {
        let scopes =
            [("this session", this_session()), ("for an hour", Scope::For(HOUR)), ("in project", Scope::Always)];
        wider.extend(scopes.map(|(when, scope)| (format!("Allow all edits {when}"), vec![Grant::AllEdits], scope)));
    } else if !offers.exact.is_empty() {
        wider.push(("Allow for this session".to_owned(), offers.exact.clone(), this_session()));
        wider.push(("Allow for an hour".to_owned(), offers.exact.clone(), Scope::For(HOUR)));
    }
    for grant in offers.wider {
        if let Grant::Prefix { words } = &grant {
            let label = format!("Allow any: {} …", text::safe_line(&words.join(" ")));
            wider.push((label, vec![grant], Scope::Always));
        }
    }
    let always = (!offers.exact.is_empty()).then(|| Choice {
        label: "Always Allow".into(),
        answer: Answer::Always,
        grants: Some((offers.exact, Scope::Always)),
    });
    let wider = wider.into_iter().enumerate().map(|(index, (label, grants, scope))| Choice {
        label,
        answer: Answer::Wider(index),
        grants: Some((grants, scope)),
    });
    always.into_iter().chain(wider).collect()
}
