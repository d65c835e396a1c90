//! Interleaved runs, and the table that reports them.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::seq::SliceRandom;

/// Lets the daemon finish with one run and go back to sleep, as it would between real calls.
const PAUSE: Duration = Duration::from_millis(2);

pub type Case<'a> = (String, Box<dyn FnMut() -> Duration + 'a>);

pub fn case<'a>(name: &str, run: impl FnMut() -> Duration + 'a) -> Case<'a> {
    (name.into(), Box::new(run))
}

pub struct Timings {
    pub name: String,
    samples: Vec<Duration>,
}

impl Timings {
    pub fn new(name: &str, mut samples: Vec<Duration>) -> Self {
        samples.sort();
        Self { name: name.into(), samples }
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    /// In milliseconds.
    fn percentile(&self, percent: usize) -> f64 {
        self.samples[(self.samples.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
    }
}

/// Runs every case once a round, in a new order each time. The first round warms up and is not counted.
pub fn interleave(rounds: usize, mut cases: Vec<Case>) -> Vec<Timings> {
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let (mut order, mut samples) = ((0..cases.len()).collect::<Vec<_>>(), vec![Vec::new(); cases.len()]);
    for round in 0..=rounds {
        order.shuffle(&mut random);
        for &index in &order {
            std::thread::sleep(PAUSE);
            samples[index].extend(Some(cases[index].1()).filter(|_| round > 0));
        }
    }
    cases.iter().zip(samples).map(|((name, _), samples)| Timings::new(name, samples)).collect()
}

/// Ratios are to the first row.
pub fn report(title: &str, timings: &[Timings]) {
    println!(
        "\n## {title} ({} runs)\n\n| | median ms | p99 ms | ratio |\n|---|---:|---:|---:|",
        timings[0].samples.len()
    );
    for row in timings {
        let ratio = row.median() / timings[0].median();
        println!("| {} | {:.3} | {:.3} | {ratio:.2} |", row.name, row.median(), row.percentile(99));
    }
}

pub fn time(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

/// The whole process, from its start until it is reaped. Its output must hold `expected`.
#[track_caller]
pub fn process(command: &mut Command, input: &Path, expected: &str) -> Duration {
    command.stdin(File::open(input).unwrap()).stdout(Stdio::piped()).stderr(Stdio::null());
    let began = Instant::now();
    let output = command.spawn().unwrap().wait_with_output().unwrap();
    let elapsed = began.elapsed();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(expected), "{command:?} printed {:.400}", printed);
    elapsed
}

/// A line of the process's status, such as `VmRSS`, in MB.
pub fn memory(pid: u32, kind: &str) -> Option<f64> {
    Some(crate::support::process::kilobytes(pid, kind)? as f64 / 1024.0)
}
