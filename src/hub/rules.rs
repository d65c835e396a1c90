//! Applies and changes Always Allow rules, and tells the phone of each change.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Call, Hub, Person, Session};
use crate::feed;
use crate::policy::{self, Action, Grant, Project, Uncovered};
use crate::store::{Rule, Scope};
use crate::text::{self, Block};

impl Hub {
    /// Whether rules cover the call. If they do, that is in the audit trail by the time this returns.
    pub fn allow_by_rule(&self, session: &Session, call: &Call) -> Result<bool> {
        let Ok(rules) = self.covering(&call.action, &session.project, Some(&session.id))? else { return Ok(false) };
        let rules = rules.iter().map(|id| format!("rule {id}")).collect::<Vec<_>>().join(", ");
        self.store
            .record_automatic_allow(&session.subject(call), &rules)
            .context("cannot record an automatic allow")?;
        feed::debug("allowed").with("by", rules).showing("call", &call.summary).emit();
        Ok(true)
    }

    /// Like [`Hub::allow_by_rule`], but records nothing.
    pub fn is_covered(&self, session: &Session, call: &Call) -> Result<bool> {
        Ok(self.covering(&call.action, &session.project, Some(&session.id))?.is_ok())
    }

    /// The rules that cover the action, or why it would be asked about.
    pub fn explain(&self, action: &Action, project: &Project) -> Result<Result<Vec<Rule>, Uncovered>> {
        Ok(match self.covering(action, project, None)? {
            Ok(ids) => Ok(ids.iter().filter_map(|&id| self.store.rule(id).transpose()).collect::<Result<_>>()?),
            Err(uncovered) => Err(uncovered),
        })
    }

    fn covering(
        &self,
        action: &Action,
        project: &Project,
        session: Option<&str>,
    ) -> Result<Result<Vec<i64>, Uncovered>> {
        let mut failure = None;
        let found = policy::covering(action, project, |grant| {
            self.store.rule_granting(&project.root, grant, session).unwrap_or_else(|error| {
                failure = Some(error);
                None
            })
        });
        failure.map_or(Ok(found), |error| Err(error.context("cannot read the rules")))
    }

    pub fn add_rules(&self, project: &Path, grants: &[Grant], by: &Person) -> Result<Vec<Rule>> {
        let rules =
            self.store.add_rules(project, grants, &Scope::Always, &by.to_string()).context("cannot save the rule")?;
        self.announce_rules("added", project, &rules, by);
        Ok(rules)
    }

    pub fn revoke_rule(&self, id: i64, by: &Person) -> Result<Rule> {
        let rule = self.store.remove_rule(id)?.with_context(|| format!("there is no rule {id}"))?;
        self.announce_rules("revoked", &rule.project, std::slice::from_ref(&rule), by);
        Ok(rule)
    }

    pub(super) fn announce_rules(&self, change: &str, project: &Path, rules: &[Rule], by: &Person) {
        let ids: Vec<i64> = rules.iter().map(|rule| rule.id).collect();
        feed::info("rules").with("change", change).with("ids", ids).with("by", by.to_string()).emit();
        let details = vec![
            Block::Field { label: "Project".into(), value: text::visible_line(&project.to_string_lossy()) },
            Block::Code { language: "", text: rules.iter().map(Rule::to_string).collect::<Vec<_>>().join("\n") },
        ];
        self.announce(&format!("{by} {change} {}", if rules.len() == 1 { "a rule" } else { "rules" }), details);
    }
}
