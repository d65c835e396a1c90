//! Gemini Shadow keeps Gemini CLI working while its user is away from the desk.
//!
//! The library exists for this package's executables and promises no stable interface.
//! `docs/architecture.md` is the map.

pub mod agent;
mod channel;
pub mod cli;
pub mod config;
mod console;
mod daemon;
mod feed;
mod files;
pub mod gemini;
pub mod hook;
mod http;
mod hub;
mod irc;
mod operator;
mod paths;
pub mod platform;
pub mod policy;
pub mod random;
pub mod relay;
pub mod setup;
mod store;
pub mod text;
pub mod wire;

/// Property tests try the same cases on every run. `FUZZ_FACTOR` multiplies their number.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let cases = cases * std::env::var("FUZZ_FACTOR").map_or(1, |factor| factor.parse().expect("a whole number"));
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
