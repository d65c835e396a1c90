//! The stand-ins for Gemini, and what became of their calls.

use std::io::Write;
use std::time::Instant;

use serde::Deserialize;

use super::people::People;
use crate::support::home::fixture;
use crate::support::wait::DEADLINE;
use crate::support::{Home, Running};

#[derive(Debug, Deserialize)]
pub struct Call {
    pub job: String,
    pub decision: String,
    pub reason: String,
    pub ran: bool,
}

pub struct Sessions<'a> {
    home: &'a Home,
    pub running: Vec<Running>,
    pub started: usize,
    /// Those of the sessions that have ended.
    pub calls: Vec<Call>,
}

impl<'a> Sessions<'a> {
    pub fn new(home: &'a Home) -> Self {
        home.write("stand-in/gemini", std::fs::read(fixture("gemini-gate-stand-in.js")).unwrap());
        Self { home, running: Vec::new(), started: 0, calls: Vec::new() }
    }

    /// Starts them one after another, and then lets all go at once.
    pub fn start(&mut self, count: usize, calls_each: usize) {
        (0..count).for_each(|_| self.launch(calls_each).wait_for("ready"));
        self.running.iter_mut().for_each(go);
    }

    /// Does not wait for it.
    pub fn add(&mut self, calls: usize) {
        go(self.launch(calls));
    }

    fn launch(&mut self, calls: usize) -> &mut Running {
        self.started += 1;
        let (script, name) = (self.home.path.join("stand-in/gemini"), format!("s{}", self.started));
        self.running.push(self.home.spawn("node", &[script.to_str().unwrap(), &name, &calls.to_string()]));
        self.running.last_mut().unwrap()
    }

    pub fn collect_ended(&mut self) {
        for session in self.running.extract_if(.., |session| !session.is_running()) {
            let output = session.output();
            assert!(output.success || output.code.is_none(), "{output:?}");
            self.calls.extend(output.stdout.lines().map(|line| serde_json::from_str::<Call>(line).unwrap()));
        }
    }

    /// Lasts for as long as cards keep coming.
    pub fn finish(&mut self, people: &mut People) {
        let mut last_card = Instant::now();
        while !self.running.is_empty() {
            if people.act() {
                last_card = Instant::now();
            }
            assert!(last_card.elapsed() < DEADLINE, "stuck: {}", self.home.cli(&["pending"]).stdout);
            self.collect_ended();
        }
    }
}

fn go(session: &mut Running) {
    writeln!(session.stdin()).unwrap();
}
