//! The grants that a card proposes for a call.

use std::collections::HashSet;

use super::cover::exact_grants;
use super::{Action, Grant, Project, covering, prefix};

/// What the user can choose to grant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offers {
    /// What one tap on Always Allow stores. Empty when the button is not offered.
    pub exact: Vec<Grant>,
    /// At most two wider choices, narrowest first. Each covers the whole call by itself.
    pub wider: Vec<Grant>,
}

/// The grants to propose for `action`.
pub fn offers(action: &Action, project: &Project) -> Offers {
    let Ok(mut exact) = exact_grants(action, project) else { return Offers::default() };
    let mut seen = HashSet::new();
    exact.retain(|grant| seen.insert(grant.clone()));
    let mut wider = match exact.first() {
        Some(Grant::Command { words, .. }) => prefix::suggestions(words),
        Some(Grant::File { .. }) => vec![Grant::AllEdits],
        _ => Vec::new(),
    };
    wider.retain(|offer| covering(action, project, |grant| (grant == offer).then_some(())).is_ok());
    Offers { exact, wider }
}
