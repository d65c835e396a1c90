//! A question with options, and how an answer to it is read.

use anyhow::{Result, bail, ensure};

use super::{Response, Ruling};
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// Each option's label and description.
    pub options: Vec<(String, String)>,
    pub several: bool,
}

impl Question {
    pub(super) fn picked(&self, mut picks: Vec<usize>) -> Result<Ruling> {
        picks.sort_unstable();
        picks.dedup();
        let labels: Option<Vec<&str>> = picks.iter().map(|&pick| Some(self.options.get(pick)?.0.as_str())).collect();
        let Some(labels) = labels.filter(|labels| !labels.is_empty()) else {
            bail!("choose among the options 1 to {}", self.options.len());
        };
        ensure!(self.several || labels.len() == 1, "choose one option only");
        Ok(Ruling::Answered(Response::Picked(picks), labels.join(", ")))
    }

    /// An option's label or number picks it; anything else is the answer as typed.
    pub(super) fn replied(&self, reply: &str) -> Result<Ruling> {
        let reply = text::without_controls(reply.trim());
        ensure!(!reply.is_empty(), "the answer is empty");
        let labelled = |word: &str| self.options.iter().position(|(label, _)| label.eq_ignore_ascii_case(word));
        let numbered = |word: &str| word.parse::<usize>().ok()?.checked_sub(1).filter(|&n| n < self.options.len());
        let words = reply.split([',', ' ']).filter(|word| !word.is_empty());
        let picks = labelled(&reply).map(|pick| vec![pick]);
        match picks.or_else(|| words.map(|word| labelled(word).or_else(|| numbered(word))).collect()) {
            Some(picks) if !picks.is_empty() => self.picked(picks),
            _ => Ok(Ruling::Answered(Response::Typed(reply.clone()), reply)),
        }
    }
}
