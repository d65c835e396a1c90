//! Lines made of awkward fragments, checked against what bash really does with them.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

const LITERALS: &[&str] = &[
    "a",
    "-x",
    "1",
    "'b c'",
    "\"d;e\"",
    "''",
    "'$A'",
    "\"\\$A\\n\\\\\"",
    "'\n'",
    "é",
    "a~",
    "^",
    "%",
    "+",
    ",",
    "=",
    "@",
];
/// None of them names a path outside the scratch folder.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "'", "\"", "\\", "\\\n", "\\ ", "\r", "\t", "\n", "\u{b}", "\u{c}", "\u{a0}", "\u{2028}", "\u{feff}", "\0", " ", "#",
    " #", "!", "~", "a=~", "a=b:~", "*", "?", "[a-z]*", "{a,b}", "{1..2}", "{", "}", "(", ")", "$", "$A", "${A}", "$'a'",
    "$\"a\"", "$(bad)", "`bad`", "\"`bad`\"", "\"$A\"", "\"a\\\nb\"", "<(bad)", ">f", "2>f", "<f", "<<E", "&", ";", ";;",
    "|", "&&", "bad", ";bad", "\nbad", "A=b ", "time ", "coproc ", "==", "=~",
];

fn lines() -> impl Strategy<Value = String> {
    let fragment = prop_oneof![5 => select(LITERALS), 1 => select(AWKWARD)];
    let word = prop::collection::vec(fragment, 1..3).prop_map(|fragments| fragments.concat());
    let program = prop_oneof![8 => select(&["one", "two", "'one'", "t\"w\"o"][..]), 1 => select(AWKWARD)];
    let command = (program, prop::collection::vec(word, 0..3), select(&[" && ", "||", ";", "\n", " &&\n", " "][..]));
    prop::collection::vec(command, 1..4).prop_map(|commands| {
        let mut line = String::new();
        for (program, words, separator) in commands.into_iter().rev() {
            let separator = if line.is_empty() { "" } else { separator };
            line = format!("{program} {}{separator}{line}", words.join(" "));
        }
        line
    })
}

#[test]
fn bash_runs_just_the_commands_that_were_covered() {
    let scratch = Scratch::new();
    let (stubs, log) = (scratch.home.join("stubs"), scratch.home.join("log"));
    fs::create_dir(&stubs).unwrap();
    for name in ["one", "two", "bad"] {
        let stub = format!("#!/bin/sh\nprintf '%s\\037' {name} \"$@\" >>\"$LOG\"\nprintf '\\036' >>\"$LOG\"\n");
        fs::write(stubs.join(name), stub).unwrap();
        fs::set_permissions(stubs.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (bash, rules) = (which::which("bash").unwrap(), scratch.prefixes(&["one", "two"]));
    let file_count = || fs::read_dir(&scratch.project.root).unwrap().count();
    let (files_before, mut runner, lines, mut ran) = (file_count(), TestRunner::new(seeded(0)), lines(), 0);

    for _ in 0..seeded(2500).cases {
        let line = lines.new_tree(&mut runner).unwrap().current();
        if !scratch.covers(&rules, &scratch.shell(&line)) {
            continue;
        }
        fs::write(&log, "").unwrap();
        let output = Command::new(&bash)
            .args(["--norc", "-c", &line])
            .current_dir(&scratch.project.root)
            .env_clear()
            .envs([("PATH", &stubs), ("LOG", &log), ("HOME", &scratch.home), ("A", &scratch.home)])
            .stdin(Stdio::null())
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line:?}");
        assert_eq!(file_count(), files_before, "{line:?} wrote a file");

        let logged = fs::read_to_string(&log).unwrap();
        let calls: Vec<Vec<&str>> =
            logged.split_terminator('\x1e').map(|c| c.split_terminator('\x1f').collect()).collect();
        let parsed = shell::parse(&line).unwrap().commands;
        let mut remaining = parsed.iter();
        assert!(
            calls.iter().all(|call| call[0] != "bad" && remaining.any(|words| words == call)),
            "{line:?}: {calls:?}"
        );
        // The stubs succeed, so only `||` skips a command.
        assert!(line.contains("||") || calls.len() == parsed.len(), "{line:?}: {calls:?}");
        ran += 1;
    }
    assert!(ran > 500, "only {ran} lines were covered");
}

#[test]
fn every_offer_covers_the_line_that_made_it() {
    let scratch = Scratch::new();
    proptest!(seeded(1000), |(line in lines())| {
        let action = scratch.shell(&line);
        let Offers { exact, wider } = offers(&action, &scratch.project);
        prop_assert_eq!(scratch.covers(&exact, &action), !line.trim().is_empty());
        prop_assert!(wider.len() <= 2 && !exact.iter().any(Grant::is_wide));
        prop_assert!(wider.into_iter().all(|grant| scratch.covers(&[grant], &action)));
    });
}
