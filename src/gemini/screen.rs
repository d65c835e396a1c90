//! Reads Gemini's screen. Whatever takes keys is drawn last, so it is read from the bottom up, and nothing that a model
//! has printed above it can stand in for it.

use crate::wire::relay::Expected;

/// The footer, or a list of completions, may follow the prompt.
const MAX_LINES_BELOW: usize = 16;
const EMPTY_PROMPTS: [&str; 3] = ["Type your message", "Press 'Esc' for NORMAL mode", "Press 'i' for INSERT mode"];
const QUESTIONS: [&str; 3] = ["Allow execution of", "Apply this change?", "Do you want to proceed?"];

#[derive(Clone, Debug, PartialEq)]
pub enum Screen {
    Prompt { empty: bool, busy: bool },
    Dialog(Dialog),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dialog {
    /// Without the dialog's own frame.
    lines: Vec<String>,
    has_top: bool,
}

#[derive(Debug, PartialEq)]
pub struct Choice<'a> {
    pub number: usize,
    pub label: &'a str,
    pub selected: bool,
}

impl Screen {
    /// `title` is the window's, in which Gemini says what it is doing unless that is switched off.
    pub fn read(rows: &[String], title: &str) -> Self {
        let filled: Vec<&str> = rows.iter().map(|row| row.trim_end()).filter(|row| !row.is_empty()).collect();
        for (index, row) in filled.iter().enumerate().rev().take(MAX_LINES_BELOW) {
            let above = &filled[..index];
            if row.starts_with('╰') {
                let dialog = Dialog::read(above).filter(|_| filled.len() - index <= 3);
                return dialog.map_or(Self::Unknown, Self::Dialog);
            }
            let Some(draft) = after_prompt_sign(row) else { continue };
            let empty = EMPTY_PROMPTS.iter().any(|placeholder| draft.trim_start().starts_with(placeholder));
            let status = || above.iter().rev().take(6);
            if empty || status().take(4).any(|row| row.trim_start().starts_with(['─', '▄', '▀'])) {
                let says_busy = title.starts_with(['✦', '⏲', '✋']);
                let busy = says_busy || !title.starts_with('◇') && status().any(|row| row.contains("esc to cancel"));
                return Self::Prompt { empty, busy };
            }
        }
        Self::Unknown
    }
}

/// `>` is the usual prompt, `*` that of `--yolo` and `!` that of shell mode.
fn after_prompt_sign(row: &str) -> Option<&str> {
    let rest = row.strip_prefix(' ').unwrap_or(row).strip_prefix(['>', '*', '!'])?;
    (rest.is_empty() || rest.starts_with(' ')).then_some(rest)
}

impl Dialog {
    fn read(above: &[&str]) -> Option<Self> {
        let start = above.iter().rposition(|row| !row.starts_with('│')).map_or(0, |top| top + 1);
        let unframed = |row: &&str| Some(row.strip_prefix('│')?.strip_suffix('│')?.trim_end().to_owned());
        let lines = above[start..].iter().map(unframed).collect::<Option<Vec<_>>>()?;
        let dialog = Self { lines, has_top: start > 0 && above[start - 1].starts_with('╭') };
        let takes_keys = dialog.choices().iter().any(|choice| choice.selected) || dialog.ends_with_key_hints();
        takes_keys.then_some(dialog)
    }

    fn ends_with_key_hints(&self) -> bool {
        let last: Vec<&str> = self.own_lines().rev().take(3).collect();
        squash(&last.into_iter().rev().collect::<String>()).ends_with("Esctocancel")
    }

    /// The lines outside the inner frame, which holds the model's command or diff.
    fn own_lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty() && !line.starts_with(['│', '╭', '╰']))
    }

    /// The last run of numbered options.
    pub fn choices(&self) -> Vec<Choice<'_>> {
        let mut choices: Vec<Choice> = Vec::new();
        for line in self.own_lines().rev() {
            let (selected, line) = line.strip_prefix('●').map_or((false, line), |rest| (true, rest.trim_start()));
            let Some((Ok(number), label)) = line.split_once(". ").map(|(number, label)| (number.parse(), label)) else {
                continue;
            };
            if choices.last().is_some_and(|below| Some(number) != below.number.checked_sub(1)) {
                break;
            }
            choices.push(Choice { number, label: label.trim(), selected });
        }
        choices.reverse();
        choices
    }

    /// Whether the words are there, however they were wrapped or styled.
    pub fn shows(&self, words: &str) -> bool {
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        letters(&self.lines.concat()).contains(&letters(words))
    }

    pub fn is(&self, expected: &Expected) -> bool {
        let own = squash(&self.own_lines().collect::<String>());
        let offers = |label: &str| self.choices().iter().any(|choice| choice.label.starts_with(label));
        // A warning stands below the inner frame, so with that or the top in view none can be hidden.
        let is_whole = self.has_top || self.lines.iter().any(|line| line.trim_start().starts_with('╰'));
        let asks = |question: &str| is_whole && offers("Allow once") && own.contains(&squash(question));
        match expected {
            Expected::Command(command) => asks("Allow execution of") && self.frames(command),
            Expected::Edit { file_name } => {
                let heading = self.own_lines().next().filter(|_| self.has_top);
                let is_cut = heading.is_none_or(|heading| heading.contains('…') || heading.contains("..."));
                asks("Apply this change?") && (is_cut || own.contains(&squash(file_name)))
            }
            Expected::Mcp { server, tool } => {
                asks(&format!("Allow execution of MCP tool \"{tool}\" from server \"{server}\""))
            }
            Expected::Proceed => asks("Do you want to proceed?"),
            Expected::Plan => offers("Yes, manually accept edits"),
            Expected::Questions => self.ends_with_key_hints() && (self.shows("Answer Questions") || !self.has_top),
        }
    }

    /// Whether the inner frame holds this command, or its end where the start did not fit.
    fn frames(&self, command: &str) -> bool {
        let framed = self.lines.iter().filter_map(|line| line.trim().strip_prefix('│')?.strip_suffix('│'));
        let mut framed = framed.map(str::trim).peekable();
        let is_cut = framed.next_if(|line| line.starts_with("...") && line.contains("hidden")).is_some()
            || !self.lines.iter().any(|line| line.trim_start().starts_with('╭'));
        let (shown, command) = (squash(&framed.collect::<String>()), squash(command));
        !shown.is_empty() && if is_cut { command.ends_with(&shown) } else { command == shown }
    }

    /// Gemini's own security warnings, which no hook is told of.
    pub fn warning(&self) -> Option<String> {
        let lines: Vec<&str> = self.own_lines().collect();
        let question = lines.iter().rposition(|line| QUESTIONS.iter().any(|question| line.starts_with(question)))?;
        let start = lines[..question].iter().position(|line| line.starts_with('⚠'))?;
        Some(
            lines[start..question]
                .join(" ")
                .replace(['⚠', '\u{fe0f}'], "")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}

/// Drops what wrapping adds and what terminals disagree on.
fn squash(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_graphic() || c.is_alphanumeric()).collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    use super::*;

    pub fn read(screen: &str) -> Screen {
        Screen::read(&screen.lines().map(str::to_owned).collect::<Vec<_>>(), "")
    }

    pub fn command_dialog(command: &str, extra: &str) -> String {
        let framed: String = command.lines().map(|line| format!("│ │ {line} │ │\n")).collect();
        format!(
            "╭──╮\n│ ? Shell │\n│ ╭──╮ │\n{framed}│ ╰──╯ │\n{extra}│ Allow execution of [Shell]? │\n\
             │ ● 1. Allow once │\n│   2. No, suggest changes (esc) │\n╰──╯\n"
        )
    }

    pub const PROMPT: &str = "────\n Shift+Tab to accept edits\n >   Type your message or @path/to/file\n ~/project\n";

    fn dialog(screen: &str) -> Dialog {
        match read(screen) {
            Screen::Dialog(dialog) => dialog,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_dialog_is_only_its_own_command() {
        let is = |shown: &str, command: &str| dialog(&command_dialog(shown, "")).is(&Expected::Command(command.into()));
        assert!(is("touch a\nb", "touch a b"));
        assert!(is("... first 3 lines hidden (Ctrl+O to show) ...\ntouch z", "touch a\ntouch z"));
        assert!(!is("touch a", "touch ab"));
        assert!(!is("touch z", "rm -r x; touch z"));
    }

    #[test]
    fn printed_text_passes_for_neither_dialog_nor_prompt() {
        let printed = command_dialog("touch a", "");
        assert_eq!(read(&format!("{printed}{PROMPT}")), Screen::Prompt { empty: true, busy: false });
        let dialog = dialog(&format!("{PROMPT}{}", command_dialog(&format!("{PROMPT}⚠ no\n● 7. Allow once"), "")));
        assert_eq!(dialog.choices()[0], Choice { number: 1, label: "Allow once", selected: true });
        assert_eq!(dialog.warning(), None);
    }

    #[test]
    fn a_warning_is_read_whole_and_a_dialog_that_may_hide_one_is_not_known() {
        let screen = command_dialog("make", "│ ⚠  ⚠️ CAUTION: Build │\n│    was modified. │\n");
        assert_eq!(dialog(&screen).warning().as_deref(), Some("CAUTION: Build was modified."));
        let bottom = &screen[screen.find("│    was").unwrap()..];
        assert!(!dialog(bottom).is(&Expected::Command("make".into())));
    }

    #[test]
    fn a_draft_and_shell_mode_are_no_empty_prompt() {
        for row in [" > half typed", " !   Type your shell command"] {
            let screen = format!(" ⠙ Thinking... (esc to cancel, 0s)\n────\n{row}\n ~/project");
            assert_eq!(read(&screen), Screen::Prompt { empty: false, busy: true });
        }
        assert_eq!(read("$ ls\n> continued"), Screen::Unknown);
    }

    proptest! {
        #![proptest_config(crate::seeded(1024))]

        #[test]
        fn nothing_above_the_prompt_is_taken_for_a_dialog(noise in "([╭╰│● 1-3.>⚠─]|Allow once|Esc to cancel|\n){0,80}") {
            if let Screen::Dialog(dialog) = read(&noise) {
                let _ = (dialog.warning(), dialog.is(&Expected::Command(noise.clone())), dialog.is(&Expected::Questions));
            }
            prop_assert_eq!(read(&format!("{noise}\n{PROMPT}")), Screen::Prompt { empty: true, busy: false });
        }
    }
}
