//! The command line of the monitor, which stands between the relay and Gemini in the pseudo-terminal.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use portable_pty::CommandBuilder;

use super::terminal::Pty;

/// A started monitor, its output and its input.
pub type Started = (Arc<Pty>, Box<dyn Read + Send>, Box<dyn Write + Send>);

const FLAG: &str = "--gemini-relay-monitor";

/// Runs this executable again as the program's monitor, with one more variable.
pub fn command(program: &Path, arguments: &[OsString], (variable, value): (&str, &str)) -> io::Result<CommandBuilder> {
    let mut command = CommandBuilder::new(std::env::current_exe()?);
    command.args([FLAG.as_ref(), program.as_os_str()]);
    command.args(arguments);
    command.cwd(std::env::current_dir()?);
    // On Windows the builder starts from the registry's values, which would undo a shell's changes to PATH.
    command.env_clear();
    std::env::vars_os().for_each(|(name, value)| command.env(name, value));
    command.env(variable, value);
    Ok(command)
}

/// What to run, if this process was started as a monitor.
pub fn job() -> Option<Command> {
    let mut arguments = std::env::args_os().skip(1);
    let mut job = Command::new(arguments.next().filter(|flag| flag == FLAG).and_then(|_| arguments.next())?);
    job.args(arguments);
    Some(job)
}
