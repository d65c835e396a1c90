//! Puts Gemini's permission requests, and the operator's own questions, to the rules and to people.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::Operator;
use crate::gemini::acp::{Agent, Permission, Verdict};
use crate::gemini::call::{Effect, ToolCall};
use crate::hub::{Call, Card, Ruling, Session, SessionKind};
use crate::policy::Action;
use crate::text::Block;

impl Operator {
    pub(super) async fn decide(&self, agent: &mut Agent, session: &Arc<Session>, permission: Permission) -> Result<()> {
        let Permission { call, request } = permission;
        let allowed = self.hub.config().operator.allowed_tools.clone();
        if !allowed.is_empty() && !permits(&allowed, &call) {
            let reason = format!("This call was refused: the user allows only {} here.", allowed.join(", "));
            return agent.answer(request, Verdict::Refuse(Some(reason))).await;
        }
        let summary = call.summarise(&session.cwd);
        if self.hub.allow_by_rule(session, &summary)? {
            return agent.answer(request, Verdict::Allow).await;
        }
        let mut ticket = self.hub.open(Card::approval(session.clone(), summary, call.present().await?, None, false))?;
        let outcome = tokio::select! {
            outcome = ticket.verdict() => Some(outcome),
            () = agent.ended() => None,
        };
        let Some(outcome) = outcome else { return Err(agent.why_ended().await) };
        let verdict = match outcome.ruling {
            Ruling::Approved(_) => Verdict::Allow,
            Ruling::Denied(None) => Verdict::Refuse(None),
            _ => Verdict::Refuse(Some(outcome.reason_for_model())),
        };
        agent.answer(request, verdict).await?;
        ticket.close(outcome);
        Ok(())
    }

    /// A card that no rule can answer. Returns who approved it; any other ending is an error.
    pub(super) async fn confirm(&self, asker: &str, folder: &Path, title: &str, details: Vec<Block>) -> Result<String> {
        let session = self.hub.describe_session(asker, SessionKind::Bot, folder, None);
        let call = Call { tool: "operator".into(), summary: title.into(), action: Action::Other };
        let mut ticket = self.hub.open(Card::approval(session, call, (title.into(), details), None, false))?;
        let outcome = ticket.verdict().await;
        ticket.close(outcome.clone());
        match (&outcome.ruling, &outcome.by) {
            (Ruling::Approved(_), Some(person)) => Ok(person.to_string()),
            _ => Err(anyhow!("{outcome}")),
        }
    }
}

/// An entry is a tool's name, or `run_shell_command(WORDS)` for lines whose every command starts with those words.
fn permits(allowed: &[String], call: &ToolCall) -> bool {
    let prefixes = || allowed.iter().filter_map(|entry| entry.strip_suffix(')')?.split_once('('));
    let is_listed = |words: &Vec<String>| {
        prefixes().filter(|(tool, _)| *tool == call.tool || *tool == "ShellTool").any(|(_, prefix)| {
            prefix.split_whitespace().enumerate().all(|(at, word)| words.get(at).is_some_and(|given| given == word))
        })
    };
    let chain =
        if let Effect::Shell { command, .. } = &call.effect { crate::policy::shell::parse(command) } else { None };
    allowed.contains(&call.tool) || chain.is_some_and(|chain| chain.commands.iter().all(is_listed))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_listed_prefix_permits_only_lines_whose_every_command_has_one() {
        let allowed = ["run_shell_command(git log)".to_owned(), "ShellTool(ls)".to_owned()];
        for (line, expected) in [
            ("git log -3 && ls", true),
            ("git log; rm x", false),
            ("ls $(rm x)", false),
            ("git", false),
            ("lsof", false),
        ] {
            let call = ToolCall::new("run_shell_command", Effect::Shell { command: line.into(), dir: "/".into() });
            assert_eq!(permits(&allowed, &call), expected, "{line}");
        }
    }
}
