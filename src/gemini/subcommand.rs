//! Runs a short command, such as `gemini skills list`, and collects what it prints.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::program::Running;

const MAX_OUTPUT_BYTES: usize = 16 << 20;
const QUESTION: &str = "Do you want to continue? [y/N]:";
/// What is printed may only quote the question. A program that really asks then falls silent.
const SILENCE: Duration = Duration::from_millis(200);

pub struct Subcommand {
    pub process: Running,
    timeout: Duration,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    pub ending: Ending,
}

#[derive(PartialEq)]
pub enum Ending {
    Success,
    Failure,
    /// It waits for [`Subcommand::consent`].
    Question,
}

impl Subcommand {
    pub fn new(process: Running, timeout: Duration) -> Self {
        Self { process, timeout }
    }

    /// With nothing to read, a command that asks takes the answer for no.
    pub fn without_input(mut self) -> Self {
        self.process.child.stdin = None;
        self
    }

    /// Runs until the command ends or asks.
    pub async fn advance(&mut self) -> Result<Printed> {
        let Ok(printed) = tokio::time::timeout(self.timeout, self.collect()).await else {
            bail!("the command did not finish within {}", humantime::format_duration(self.timeout));
        };
        printed
    }

    pub async fn consent(&mut self) -> Result<()> {
        let mut input = self.process.child.stdin.take().context("the command takes no answer")?;
        input.write_all(b"y\n").await.context("the command no longer waits for an answer")
    }

    async fn collect(&mut self) -> Result<Printed> {
        let child = &mut self.process.child;
        let (out, err) = child.stdout.as_mut().zip(child.stderr.as_mut()).context("the command has no output")?;
        let (mut stdout, mut stderr, mut out_open, mut err_open) = (Vec::new(), Vec::new(), true, true);
        let ending = loop {
            if !out_open && !err_open {
                break if child.wait().await?.success() { Ending::Success } else { Ending::Failure };
            }
            ensure!(stdout.len() + stderr.len() <= MAX_OUTPUT_BYTES, "it printed over {} MB", MAX_OUTPUT_BYTES >> 20);
            let asks = [&stdout, &stderr].iter().any(|bytes| bytes.trim_ascii_end().ends_with(QUESTION.as_bytes()));
            tokio::select! {
                count = out.read_buf(&mut stdout), if out_open => out_open = count? > 0,
                count = err.read_buf(&mut stderr), if err_open => err_open = count? > 0,
                () = tokio::time::sleep(SILENCE), if asks && child.stdin.is_some() => break Ending::Question,
            }
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Printed { stdout: text(&stdout), stderr: text(&stderr), ending })
    }
}

impl Printed {
    pub fn all(&self) -> String {
        let parts = [&self.stdout, &self.stderr].map(|part| part.trim().trim_end_matches(QUESTION).trim_end());
        parts.join("\n").trim().to_owned()
    }
}
