//! Recognises Gemini CLI among processes, and reads how it was started.

use std::path::{Path, PathBuf};

use crate::platform::HOME_VARIABLE;
use crate::platform::process::{self, Process, ProcessId};
use crate::wire::relay::RELAY_VARIABLE;

/// In the environment of whatever Gemini runs.
const MARK: &str = "GEMINI_CLI=1";
const INTERPRETERS: [&str; 7] = ["node", "nodejs", "bun", "deno", "sh", "bash", "python3"];

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub id: ProcessId,
    pub parent: u32,
    pub headless: bool,
    pub yolo: bool,
    pub acp: bool,
    arguments: Vec<String>,
}

impl Launch {
    fn of(process: Process) -> Option<Self> {
        Self::from_command_line(process, &process::arguments(process.id.pid))
    }

    fn from_command_line(process: Process, command_line: &[String]) -> Option<Self> {
        let arguments = gemini_arguments(command_line)?;
        let options = || arguments.iter().take_while(|argument| *argument != "--");
        let long = |name: &str| options().any(|option| option.split('=').next() == Some(name));
        let short = |letter: char| {
            let mut clusters = options().filter_map(|option| option.split('=').next()?.strip_prefix('-'));
            clusters.any(|cluster| cluster.chars().all(|c| c.is_ascii_alphabetic()) && cluster.contains(letter))
        };
        let yolo_mode = options().any(|option| option == "--approval-mode=yolo")
            || arguments.windows(2).any(|pair| pair == ["--approval-mode", "yolo"]);
        Some(Self {
            id: process.id,
            parent: process.parent,
            headless: long("--prompt") || short('p'),
            yolo: long("--yolo") || short('y') || yolo_mode,
            acp: long("--acp") || long("--experimental-acp"),
            arguments: arguments.to_vec(),
        })
    }

    /// The process of the `gemini-relay` that owns this Gemini's terminal. One that another Gemini runs has none.
    pub fn relay(&self) -> Option<u32> {
        let environment = process::environment(self.id.pid).filter(|entries| !entries.iter().any(|e| e == MARK))?;
        let named = environment.iter().find_map(|entry| entry.strip_prefix(RELAY_VARIABLE)?.strip_prefix('='));
        let relay = named?.parse().ok()?;
        process::lineage(self.parent).any(|ancestor| ancestor.id.pid == relay).then_some(relay)
    }

    /// Gemini starts as a small launcher, which runs the real program as its child and reads no policy itself.
    pub fn launched(&self, other: &Self) -> bool {
        other.parent == self.id.pid && other.arguments == self.arguments
    }
}

/// The nearest Gemini among the process and its ancestors.
pub fn above(pid: u32) -> Option<Launch> {
    process::lineage(pid).find_map(Launch::of)
}

/// Every living Gemini that takes its policies from this home.
pub fn running_in(home: &Path) -> Vec<Launch> {
    let home = home.canonicalize().ok();
    let shares_home = |launch: &Launch| {
        let Some(environment) = process::environment(launch.id.pid) else { return false };
        let named = ["GEMINI_CLI_HOME", HOME_VARIABLE].iter().find_map(|name| {
            let value = environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
            value.filter(|value| !value.is_empty())
        });
        named.is_none_or(|named| PathBuf::from(named).canonicalize().ok() == home)
    };
    let candidates = process::with_arguments(|arguments| gemini_arguments(arguments).is_some()).into_iter();
    let programs = candidates.filter_map(process::find).filter(|process| !is_mere_fork(process));
    programs.filter_map(Launch::of).filter(shares_home).collect()
}

/// Whatever Gemini runs is at first a copy of it, which would pass for the real program and make Gemini its launcher.
/// The copy may become its own program at any moment, so its command line must be read again after this.
fn is_mere_fork(child: &Process) -> bool {
    let image = |pid| (process::environment(pid), process::arguments(pid));
    image(child.id.pid) == image(child.parent)
}

/// Whether a model may be behind this process. Gemini marks the environment of what it runs, which also gives away a
/// command that has detached itself. A process that is already gone cannot be cleared.
pub fn descends_from_gemini(pid: u32) -> bool {
    let marked = |pid| process::environment(pid).is_some_and(|entries| entries.iter().any(|e| e == MARK));
    let mut lineage = process::lineage(pid).peekable();
    lineage.peek().is_none() || lineage.any(|ancestor| Launch::of(ancestor).is_some() || marked(ancestor.id.pid))
}

/// What follows the program's name, if the program is Gemini.
fn gemini_arguments(command_line: &[String]) -> Option<&[String]> {
    let (first, rest) = command_line.split_first()?;
    if is_gemini(first) {
        return Some(rest);
    }
    if !INTERPRETERS.contains(&stem(first)) {
        return None;
    }
    let script = rest.iter().position(|argument| !argument.starts_with('-'))?;
    // `bash -c gemini` names a command, not a script.
    (is_gemini(&rest[script]) && !rest[..script].iter().any(|option| option == "-c")).then(|| &rest[script + 1..])
}

fn is_gemini(program: &str) -> bool {
    stem(program) == "gemini" || program.ends_with(".js") && program.split(['/', '\\']).any(|part| part == "gemini-cli")
}

fn stem(program: &str) -> &str {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
    name.split('.').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_tells_whether_and_how_gemini_runs() {
        let process = Process { id: ProcessId { pid: 2, started: 0 }, parent: 1 };
        for (line, expected) in [
            ("node /usr/bin/gemini", Some((false, false, false))),
            ("/usr/bin/node --max-old-space-size=9 /x/bundle/gemini.js -p hi", Some((true, false, false))),
            (r"C:\node.exe C:\@google\gemini-cli\dist\index.js --prompt=hi --yolo", Some((true, true, false))),
            ("gemini -yp hi", Some((true, true, false))),
            ("gemini --approval-mode yolo --prompt-interactive hi", Some((false, true, false))),
            ("gemini --acp -- -p", Some((false, false, true))),
            ("gemini-relay -p hi", None),
            ("vim gemini", None),
            ("node server.js gemini", None),
            ("bash -c gemini", None),
        ] {
            let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            let launch = Launch::from_command_line(process, &words);
            assert_eq!(launch.map(|launch| (launch.headless, launch.yolo, launch.acp)), expected, "{line}");
        }
    }
}
