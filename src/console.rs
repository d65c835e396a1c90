//! Talks with the user of a command, in a terminal or through pipes.

use std::fmt::Display;
use std::io::{IsTerminal, Write};

use anyhow::Result;

/// Unlike `println!`, a closed pipe is an error and no panic.
pub fn say(line: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

/// `None` at the end of the input.
pub fn ask(question: &str) -> Result<Option<String>> {
    prompt(question)?;
    let mut line = String::new();
    if std::io::stdin().read_line(&mut line)? == 0 {
        say("")?;
        return Ok(None);
    }
    Ok(Some(line.trim().to_owned()))
}

/// What is typed stays off the screen.
pub fn ask_secret(question: &str) -> Result<Option<String>> {
    if !std::io::stdin().is_terminal() {
        return ask(question);
    }
    Ok(Some(rpassword::prompt_password(format!("{question} "))?.trim().to_owned()))
}

/// Enter takes the default. The end of the input is a no.
pub fn confirm(question: &str, default: bool) -> Result<bool> {
    loop {
        let answer = ask(&format!("{question} {}", if default { "[Y/n]" } else { "[y/N]" }))?;
        match answer.map(|answer| answer.to_lowercase()).as_deref() {
            Some("") => return Ok(default),
            Some("y" | "yes") => return Ok(true),
            Some("n" | "no") | None => return Ok(false),
            Some(_) => {}
        }
    }
}

fn prompt(question: &str) -> Result<()> {
    write!(std::io::stdout(), "{question} ")?;
    Ok(std::io::stdout().flush()?)
}
