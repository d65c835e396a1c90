//! How a request ends, and the words for it.

use std::fmt;

use crate::store::Rule;
use crate::text;

/// Someone whom a channel has found to be allowed.
#[derive(Clone, Debug, PartialEq)]
pub struct Person {
    pub name: String,
    /// Such as `on Telegram` or `at the desk`.
    pub place: &'static str,
}

impl Person {
    pub fn new(name: &str, place: &'static str) -> Self {
        Self { name: text::preview(&text::visible_line(name), 80), place }
    }
}

impl fmt::Display for Person {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.name, self.place)
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// Options, counted from zero.
    Picked(Vec<usize>),
    Typed(String),
}

#[derive(Clone, Debug)]
pub enum Ruling {
    /// With the rules that the answer made.
    Approved(Vec<Rule>),
    Denied(Option<String>),
    /// A question's response, and the same in words.
    Answered(Response, String),
    /// Handed back to the agent's own dialog.
    Desk,
    TimedOut,
    Unreachable(String),
    /// The asker no longer waits, or could not be given the verdict.
    Withdrawn(String),
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ruling: Ruling,
    pub by: Option<Person>,
}

impl From<Ruling> for Outcome {
    fn from(ruling: Ruling) -> Self {
        Self { ruling, by: None }
    }
}

impl Outcome {
    /// One word, for the audit trail.
    pub fn word(&self) -> &'static str {
        match self.ruling {
            Ruling::Approved(_) => "approved",
            Ruling::Denied(_) => "denied",
            Ruling::Answered(..) => "answered",
            Ruling::Desk => "desk",
            Ruling::TimedOut => "timeout",
            Ruling::Unreachable(_) => "unreachable",
            Ruling::Withdrawn(_) => "withdrawn",
        }
    }

    /// The reason, the answer or the new rules, as one safe line.
    pub fn detail(&self) -> Option<String> {
        let safe = |raw: &str| text::safe_preview(raw, 400);
        match &self.ruling {
            Ruling::Approved(rules) if !rules.is_empty() => {
                Some(safe(&format!("added {}", rules.iter().map(Rule::to_string).collect::<Vec<_>>().join("; "))))
            }
            Ruling::Denied(Some(detail))
            | Ruling::Answered(_, detail)
            | Ruling::Unreachable(detail)
            | Ruling::Withdrawn(detail) => Some(safe(detail)),
            _ => None,
        }
    }

    /// What happened and who decided, without the detail.
    pub fn headline(&self) -> String {
        let what = match self.ruling {
            Ruling::Approved(_) => "✅ Approved",
            Ruling::Denied(_) => "🚫 Denied",
            Ruling::Answered(..) => "💬 Answered",
            Ruling::Desk => "🖥 Sent to the desk",
            Ruling::TimedOut => "⌛ Expired: nobody answered in time, so it was denied",
            Ruling::Unreachable(_) => "📵 Nobody could be reached",
            Ruling::Withdrawn(_) => "↩ Withdrawn",
        };
        self.by.as_ref().map_or_else(|| what.to_owned(), |person| format!("{what} by {person}"))
    }

    /// What a model reads when its call does not run.
    pub fn reason_for_model(&self) -> String {
        match &self.ruling {
            Ruling::Denied(Some(reason)) => format!("The user denied this call, and said: {reason}"),
            Ruling::Denied(None) => "The user denied this call. Do not repeat it or work around the denial.".into(),
            Ruling::TimedOut => "Nobody answered the request in time, so this call was denied. Do not repeat it. \
                 Go on with work that needs no approval, or stop and say what is left to do."
                .into(),
            _ => format!("This call was not approved: {}.", self.detail().unwrap_or_else(|| self.word().into())),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.headline())?;
        self.detail().map_or(Ok(()), |detail| write!(formatter, ": {detail}"))
    }
}
