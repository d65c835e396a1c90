//! What each of Gemini's dialogs asks, and the keys that answer it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Announced;
use crate::gemini::call::{Effect, ToolCall};
use crate::gemini::payload::{Dialog, Payload};
use crate::gemini::questions::{self, Kind, Question};
use crate::gemini::tools;
use crate::hub::Response;
use crate::wire::relay::{Expected, Key, Step};
use crate::{files, text};

const UNANNOUNCED: &str =
    "No hook saw this call's arguments, so it may have a directory or an input that is not shown.";
const LOOK_ALIKES: &str =
    "Gemini's dialog does not say which of these calls it is about. Approve only if all are fine.";

/// All that is needed to put a dialog to the phone. The relay keeps it for the next daemon.
#[derive(Serialize, Deserialize)]
pub struct Asked {
    pub session: String,
    pub cwd: PathBuf,
    pub expected: Expected,
    pub call: ToolCall,
    /// Other calls that the dialog may be about.
    pub look_alikes: Vec<ToolCall>,
    /// Whether no other call could have this dialog, not even one to the same file or another address.
    pub is_unique: bool,
}

impl Asked {
    /// `None` for a dialog that we cannot show whole or answer.
    pub fn read(payload: &Payload, announced: &Announced, cwd: &Path) -> Option<Self> {
        let dialog = payload.dialog();
        let expected = expected(&dialog)?;
        let mut from_dialog = ToolCall::from_dialog(dialog.clone(), cwd);
        let is_unique = announced.count(&from_dialog.identity()) == 1;
        let mut candidates = announced.claim(&from_dialog.identity());
        let doubt = candidates.iter().find_map(|call| call.doubt.clone());
        let call = match (&from_dialog.effect, candidates.len()) {
            (_, 0) if matches!(expected, Expected::Plan | Expected::Questions) => return None,
            (_, 2..) if matches!(expected, Expected::Plan | Expected::Questions) => return None,
            (Effect::Edit { .. } | Effect::Fetch { .. }, _) | (_, 0) => {
                from_dialog.doubt = if candidates.is_empty() { Some(UNANNOUNCED.into()) } else { doubt };
                if let Some(announced) = candidates.drain(..).next() {
                    from_dialog.tool = announced.tool;
                }
                from_dialog
            }
            (_, 1) => candidates.remove(0),
            _ => ToolCall { doubt: Some(LOOK_ALIKES.into()), ..candidates.remove(0) },
        };
        let mut asked = Self {
            session: payload.session_id().into(),
            cwd: cwd.into(),
            expected,
            call,
            look_alikes: candidates,
            is_unique,
        };
        match asked.expected {
            // Any tool can have this dialog, also one that is never announced, so its own words go on the card.
            Expected::Proceed => {
                let words = [("dialog", dialog.title), ("dialog_says", dialog.prompt)];
                asked
                    .call
                    .other_arguments
                    .extend(words.into_iter().filter_map(|(name, text)| Some((name.into(), text?.into()))));
            }
            Expected::Plan => asked.call.effect = Effect::Plan(read_plan(payload, &asked.call)?),
            Expected::Questions => _ = questions::parse(&asked.call.other_arguments).ok()?,
            _ => {}
        }
        Some(asked)
    }

    pub fn approval_keys(&self) -> Vec<Step> {
        // The plan's first option would also switch off the asking for edits.
        let label = if self.expected == Expected::Plan { "Yes, manually accept edits" } else { "Allow once" };
        vec![Key::Option(label.into()).into()]
    }

    /// The keys, and whether they carry the reason to the model.
    pub fn denial_keys(&self, reason: Option<&str>) -> (Vec<Step>, bool) {
        match reason.filter(|_| self.expected == Expected::Plan) {
            Some(reason) => {
                let keys = [Key::Option("Type your feedback".into()), Key::Paste(reason.into()), Key::Enter];
                (keys.map(Step::from).to_vec(), true)
            }
            None => (vec![Key::Escape.into()], false),
        }
    }
}

fn expected(dialog: &Dialog) -> Option<Expected> {
    Some(match dialog.kind.as_str() {
        "exec" => Expected::Command(dialog.command.clone()?),
        "edit" => Expected::Edit { file_name: Path::new(dialog.file_path.as_ref()?).file_name()?.to_str()?.into() },
        "mcp" => Expected::Mcp { server: dialog.server_name.clone()?, tool: dialog.tool_name.clone()? },
        "info" => Expected::Proceed,
        tools::EXIT_PLAN_MODE => Expected::Plan,
        tools::ASK_USER => Expected::Questions,
        _ => return None,
    })
}

/// Plans are kept beside the transcripts, in a folder for each session.
fn read_plan(payload: &Payload, call: &ToolCall) -> Option<String> {
    let name = Path::new(call.other_arguments.get("plan_filename")?.as_str()?).file_name()?;
    let folder = payload.transcript_path.as_ref()?.parent()?.parent()?.join(payload.session_id()).join("plans");
    files::read_text(&folder.join(name)).ok()?
}

/// Fills in every question, then submits.
pub fn question_keys(questions: &[Question], responses: &[Response]) -> Vec<Step> {
    let mut steps = Vec::new();
    for (question, response) in questions.iter().zip(responses) {
        let count = question.options().len();
        // Below the model's options come "All of the above" where several may be ticked, a free answer, and "Done".
        let free = count + 1 + usize::from(question.takes_several() && count > 1);
        let keys = match response {
            Response::Typed(words) if question.kind == Kind::Text => vec![Key::Paste(words.clone()), Key::Enter],
            Response::Typed(words) => vec![Key::Digit(free), Key::Paste(words.clone()), Key::Enter],
            Response::Picked(picks) => {
                let done = question.takes_several().then_some(free + 1);
                picks.iter().map(|pick| pick + 1).chain(done).map(Key::Digit).collect()
            }
        };
        // Only its first words are sure to be in view and untouched by Markdown.
        let opening = question.question.split(['[', '<', '\n']).next().unwrap_or_default();
        let shows = text::without_controls(opening).chars().take(24).collect::<String>();
        steps.extend(keys.into_iter().map(|key| Step { shows: shows.clone(), key }));
    }
    if questions.len() > 1 {
        steps.push(Step { shows: "Review your answers".into(), key: Key::Enter });
    }
    steps
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::gemini::call::Change;

    /// An approval from before the dialog, as under `--yolo`, may answer only a unique one.
    #[tokio::test]
    async fn a_dialog_is_not_unique_while_another_edit_of_its_file_is_announced() {
        let dialog = serde_json::from_str(r#"{"details": {"type": "edit", "filePath": "/nowhere/a"}}"#).unwrap();
        for (count, is_unique) in [(0, false), (1, true), (2, false)] {
            let announced = Announced::default();
            for content in 0..count {
                let effect = Effect::Edit { path: "/nowhere/a".into(), change: Change::Write(content.to_string()) };
                announced.add(ToolCall::new(tools::WRITE_FILE, effect)).await;
            }
            let asked = Asked::read(&Payload::parse(dialog).unwrap(), &announced, Path::new("/nowhere")).unwrap();
            assert_eq!(asked.is_unique, is_unique, "{count}");
        }
    }
}
