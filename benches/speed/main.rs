//! Times the real executables beside their baselines and rivals. `benches/run.sh [SECTION…]` runs it.
#![cfg(unix)]

mod commands;
mod hooks;
mod phone;
mod relay;
mod scene;
#[path = "../../tests/suite/support/mod.rs"]
pub mod support;
mod timing;

const SECTIONS: [(&str, fn()); 11] = [
    ("hooks", hooks::each_hook),
    ("rivals", hooks::rivals),
    ("store", hooks::full_store),
    ("payloads", hooks::large_payloads),
    ("start", hooks::first_hook),
    ("telegram", phone::telegram),
    ("bridge", phone::bridge),
    ("relay", relay::terminal),
    ("scuttlebot", relay::scuttlebot),
    ("chat", phone::chat),
    ("commands", commands::all),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = SECTIONS.map(|(name, _)| name);
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the sections are {}", names.join(", "));
    for (name, run) in SECTIONS {
        if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            run();
        }
    }
}
