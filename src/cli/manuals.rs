//! Man pages and shell completions, made from the definitions that parse the command lines.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;

use crate::console::say;

/// The programs that parse all their own arguments.
fn programs() -> [Command; 2] {
    [super::Arguments::command(), crate::agent::Options::command()]
}

/// The relay hands its arguments to Gemini unparsed, so this only describes it.
fn relay() -> Command {
    Command::new("gemini-relay")
        .about("Run Gemini CLI so that your phone can answer its dialogs and send it messages")
        .long_about(
            "Runs Gemini CLI in a pseudo-terminal. Each dialog is shown at the desk and on your phone, and the first \
             answer wins. A message from the phone starts a turn. It needs the extension that gemini-shadow-setup(1) \
             installs.\n\nGEMINI_BIN names the program to run, if it is not the gemini on your PATH. The exit code is \
             Gemini's.",
        )
        .disable_help_flag(true)
        .arg(Arg::new("cd").short('C').long("cd").value_name("DIR").help("Change to this folder first"))
        .arg(Arg::new("ARGUMENT").num_args(0..).help("Passed to Gemini as it is, --help and --version included"))
}

/// clap_complete would offer them.
fn without_hidden_flags(command: Command) -> Command {
    if !command.get_arguments().any(Arg::is_hide_set) {
        return command;
    }
    let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
    Command::new(command.get_name().to_owned()).about(command.get_about().cloned().unwrap_or_default()).args(shown)
}

fn completions(shell: Shell, program: Command) -> String {
    let (name, mut script) = (program.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut program.mut_subcommands(without_hidden_flags), &name, &mut script);
    // For bash, clap_complete 4.6 spells a hyphen in the program's name in two ways, so that no subcommand completes.
    String::from_utf8_lossy(&script).replace(&name.replace('-', "__subcmd__"), &name.replace('-', "__"))
}

pub fn print_completions(shell: Shell) -> Result<()> {
    // PowerShell takes `using` only at the top of a script, and one time is enough.
    let mut seen = std::collections::HashSet::new();
    let scripts = programs().map(|program| completions(shell, program)).concat();
    let lines = scripts.lines().filter(|line| !line.starts_with("using namespace ") || seen.insert(*line));
    say(lines.collect::<Vec<_>>().join("\n"))
}

/// One for the command, and one for each of its subcommands.
fn write_pages(command: &Command, folder: &Path) -> std::io::Result<()> {
    let built = chrono::DateTime::from_timestamp_secs(crate::wire::BUILD.cast_signed()).unwrap_or_default();
    let page = clap_mangen::Man::new(command.clone()).date(built.date_naive().to_string());
    page.source(concat!("Gemini Shadow ", env!("CARGO_PKG_VERSION"))).generate_to(folder)?;
    command.get_subcommands().try_for_each(|subcommand| write_pages(subcommand, folder))
}

/// Lays the files out as `man` and the shells expect them under a `share` folder.
pub fn write(share: &Path) -> Result<()> {
    let write = || {
        let pages = share.join("man/man1");
        fs::create_dir_all(&pages)?;
        for program in programs().into_iter().chain([relay()]) {
            let mut program = program.disable_help_subcommand(true);
            program.build();
            write_pages(&program, &pages)?;
        }
        for program in programs() {
            let name = program.get_name();
            for (shell, folder, file) in [
                (Shell::Bash, "bash-completion/completions", name.to_owned()),
                (Shell::Zsh, "zsh/site-functions", format!("_{name}")),
                (Shell::Fish, "fish/vendor_completions.d", format!("{name}.fish")),
            ] {
                fs::create_dir_all(share.join(folder))?;
                fs::write(share.join(folder).join(file), completions(shell, program.clone()))?;
            }
        }
        std::io::Result::Ok(())
    };
    write().with_context(|| format!("cannot write under {}", share.display()))?;
    say(format!("Put the man pages and shell completions in {}.", share.display()))
}
