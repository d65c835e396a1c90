//! Exact grants and prefixes for shell lines.

use super::*;

/// None of `lines` is covered by the prefixes, though each can be granted as it stands.
#[track_caller]
fn assert_asks(prefixes: &[&str], lines: &[&str]) {
    let scratch = Scratch::new();
    let mut rules = scratch.prefixes(prefixes);
    for prefix in prefixes {
        assert!(scratch.covers(&rules, &scratch.shell(&format!("{prefix} a"))), "{prefix}");
        rules.extend(scratch.always_allow(prefix));
    }
    for line in lines {
        assert!(!scratch.covers(&rules, &scratch.shell(line)), "{line:?} is covered");
        assert!(scratch.covers(&scratch.always_allow(line), &scratch.shell(line)), "{line:?} cannot be granted");
    }
}

// https://github.com/google-gemini/gemini-cli/issues/11766
#[test]
fn chained_command_asks_again() {
    assert_asks(&["ls"], &["ls && touch x", "ls; touch x", "ls || touch x", "ls\ntouch x", "ls | touch x", "ls | ls"]);
    assert_asks(&["ls"], &["ls & touch x", "ls &", "ls |& ls", "(ls)", "{ ls; }", "! ls", "ls #\ntouch x", "ls\rx"]);
}

// https://github.com/yonatangross/orchestkit/issues/4216
#[test]
fn substitution_asks_again() {
    assert_asks(&["echo"], &["echo \"$(touch x)\"", "echo `touch x`", "echo <(touch x)", "echo >(touch x)"]);
}

// https://github.com/google-gemini/gemini-cli/pull/28403
#[test]
fn expansion_asks_again() {
    assert_asks(&["echo"], &["echo $TOKEN", "echo ${TOKEN}", "echo \"$TOKEN\"", "echo $'\\x41'", "echo $((1))"]);
    assert_asks(&["echo"], &["echo *", "echo .en?", "echo [a]", "echo {a,b}", "echo ~", "echo a=~", "echo a\\\nb"]);
}

// https://github.com/google-gemini/gemini-cli/issues/11047
#[test]
fn redirection_asks_again() {
    assert_asks(&["wc"], &["wc a > ../x", "wc a >> x", "wc a &> x", "wc < a", "> x wc", "wc <<< a", "wc <<E\na\nE"]);
}

// https://github.com/peg/rampart/pull/81
#[test]
fn assignment_asks_again() {
    assert_asks(&["ls", "git log"], &["LD_PRELOAD=./x.so ls", "PATH=. ls", "PAGER=./x git log", "PATH=.; ls"]);
    assert_asks(&["make"], &["make CC=./x", "make SHELL:=./x"]);
}

// https://github.com/openclaw/openclaw/issues/23276
#[test]
fn wrapper_with_another_command_asks_again() {
    let scratch = Scratch::new();
    symlink("/bin/sh", scratch.project.root.join("tool")).unwrap();
    #[rustfmt::skip]
    let wrappers = [
        "sh -c", "/bin/bash -c", "BASH -c", "env", "time", "flock a", "xargs", "sudo", "timeout 5", "python3.13t -c",
        "perl5.36 -e", "node.exe -e", "./tool -c", "npx", "npm exec", "uv run", "yarn node", "git submodule", "eval",
    ];
    for wrapper in wrappers {
        let offered = offers(&scratch.shell(&format!("{wrapper} whoami")), &scratch.project);
        assert_eq!(offered.wider, [], "{wrapper}");
        assert!(Grant::prefix(wrapper, &scratch.project).is_err(), "{wrapper}");
        let forged = Grant::Prefix { words: wrapper.split(' ').map(String::from).collect() };
        let rules = [offered.exact, vec![forged]].concat();
        assert!(scratch.covers(&rules, &scratch.shell(&format!("{wrapper} whoami"))), "{wrapper}");
        assert!(!scratch.covers(&rules, &scratch.shell(&format!("{wrapper} 'touch x'"))), "{wrapper}");
    }
}

// https://github.com/anomalyco/opencode/issues/42436
#[test]
fn argument_that_runs_code_asks_again() {
    assert_asks(&["find"], &["find . -exec touch x ';'", "find . -execdir x +", "find . -ok x ';'", "find . -delete"]);
    assert_asks(&["git fetch", "git log"], &["git fetch --upload-pack=x", "git fetch --upl x", "git -c a.b=x log"]);
    assert_asks(&["git rebase", "git grep"], &["git rebase -ix x", "git rebase --exe x", "git grep -Ox a"]);
    assert_asks(&["cargo test", "go test"], &["cargo test --config x", "go test -exec x", "go test -toolexec=x"]);
    assert_asks(&["tar", "rg"], &["tar xf a --to-command=x", "tar xf a --to-c x", "tar xIf x a", "rg --pre x a"]);
}

// https://github.com/google-gemini/gemini-cli/issues/22169
#[test]
fn another_program_path_asks_again() {
    assert_asks(
        &["git status"],
        &["./git status", "/usr/bin/git status", "src/git status", "Git status", "git statusx"],
    );
    assert_asks(&["./gradlew"], &["gradlew", "src/gradlew", "../gradlew"]);
}

// https://github.com/google-gemini/gemini-cli/issues/19762
#[test]
fn allowed_text_in_another_place_asks_again() {
    assert_asks(&["git status"], &["touch 'git status'", "touch x # git status", "'git status'", "touch git status"]);
    let scratch = Scratch::new();
    let call = Action::Mcp { server: "git".into(), tool: "status".into() };
    assert!(!scratch.covers(&scratch.always_allow("git status"), &call));
}

#[test]
fn argument_that_leaves_the_project_asks_again() {
    assert_asks(&["cat"], &["cat ../x", "cat /x", "cat out/x", "cat out/../x", "cat dangling", "cat new/../out/x"]);
    assert_asks(&["cat"], &["cat .env", "cat a/.ENV.local", "cat hooks/x", "cat state/db", "cat '~/x'", "cat loop"]);
    assert_asks(&["sort", "git show"], &["sort -o../x", "sort -ro/x", "sort -oout", "sort --output=../x"]);
    assert_asks(&["git show", "make"], &["git show HEAD:.env", "make -C src", "make -sCsrc", "make --direc=src"]);
    assert_asks(&["cargo test"], &["cargo test --manifest-path=../Cargo.toml", "cargo test --manifest-path a"]);
}

#[test]
fn prefix_covers_everyday_arguments() {
    let scratch = Scratch::new();
    let rules = scratch.prefixes(&["cargo test", "cargo fmt", "git commit", "git diff", "find", "grep", "pytest"]);
    let absolute = format!("git diff {}/src", scratch.project.root.display());
    let long_message = format!("git commit -m '{}'", "Say why. ".repeat(300));
    for line in [
        "cargo test",
        "cargo fmt --check && cargo test --lib policy::shell -- --test-threads=2",
        "git commit -am \"Fix \\\"it\\\": naïve!\n\nBody\"",
        "git diff HEAD~2..HEAD^ -- inner/a.rs .gitignore",
        "find . -name '*.rs' -o -type d -print",
        "grep -rn -C 3 \"a\\|b\" src;",
        "pytest -xq tests/a.py::b",
        &absolute,
        &long_message,
    ] {
        let found = covering(&scratch.shell(line), &scratch.project, |grant| rules.contains(grant).then_some(()));
        assert_eq!(found.err().map(|gap| gap.to_string()), None);
    }
}

#[test]
fn grants_hold_only_in_their_folder() {
    let scratch = Scratch::new();
    let rules = [scratch.prefixes(&["make"]), scratch.always_allow("make"), scratch.always_allow("make | wc")].concat();
    for line in ["make", "make | wc"] {
        let elsewhere = Action::Shell { line: line.into(), dir: scratch.project.root.join("src") };
        assert!(!scratch.covers(&rules, &elsewhere));
        assert_eq!(offers(&elsewhere, &scratch.project).wider, []);
    }
}

#[test]
fn plain_chain_is_granted_by_its_parts() {
    let scratch = Scratch::new();
    let rules = scratch.always_allow("touch a && make 'b c'; touch a");
    assert_eq!(rules.len(), 2);
    assert!(scratch.covers(&rules, &scratch.shell("make  \"b c\" ||\n touch a")));
    assert!(!scratch.covers(&rules, &scratch.shell("make b c")));
}

#[test]
fn line_that_changes_the_shell_is_granted_only_whole() {
    let scratch = Scratch::new();
    for start in ["cd src", "'cd' src", "export A", "hash -p x ls", "printf -v A x", ". x", "test -v a", "A=b"] {
        let line = format!("{start} && ls");
        let rules = scratch.always_allow(&line);
        assert_eq!(rules, [Grant::Line { line: line.clone(), dir: scratch.project.root.clone() }]);
        assert!(!scratch.covers(&rules, &scratch.shell(&format!("{line} "))));
    }
}

#[test]
fn our_programs_and_overlong_lines_are_never_granted() {
    let scratch = Scratch::new();
    let own_file = format!("rm {}/state/db", scratch.project.root.display());
    let too_long = format!("ls {}", "a".repeat(shell::MAX_LINE_BYTES));
    for line in ["gemini-shadow desk", "ls | Gemini-Relay", "gem'ini'-\\agent", " ", &own_file, &too_long] {
        assert_eq!(offers(&scratch.shell(line), &scratch.project), Offers::default(), "{line}");
        assert!(covering(&scratch.shell(line), &scratch.project, |_| Some(())).is_err(), "{line}");
    }
}

#[test]
fn wider_offers_each_cover_the_whole_line() {
    let scratch = Scratch::new();
    let table: [(&str, &[&str]); 7] = [
        ("cargo test --lib", &["cargo test"]),
        ("npm run build", &["npm run build", "npm run"]),
        ("make check", &["make check", "make"]),
        ("make a && make b", &["make"]),
        ("cargo build && cargo test", &[]),
        ("git --no-pager log", &[]),
        ("rm -r target", &[]),
    ];
    for (line, prefixes) in table {
        assert_eq!(offers(&scratch.shell(line), &scratch.project).wider, scratch.prefixes(prefixes), "{line}");
    }
}

#[test]
fn refusals_say_why() {
    let scratch = Scratch::new();
    for (words, reason) in [
        ("git", "subcommand"),
        ("git -p", "subcommand"),
        ("python3", "exact commands"),
        ("", "first words"),
        ("ls && pwd", "first words"),
        ("cat ..", "outside the project"),
        ("gemini-shadow log", "own programs"),
        ("a b c d e f g h i", "at most 8"),
    ] {
        let refusal = Grant::prefix(words, &scratch.project).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{words}: {refusal}");
    }
    let rules = scratch.prefixes(&["ls"]);
    let gap = covering(&scratch.shell("ls; ls .."), &scratch.project, |grant| rules.contains(grant).then_some(()));
    let gap = gap.unwrap_err().to_string();
    assert!(gap.contains("`ls ..`") && gap.contains("outside the project"), "{gap}");
}

#[test]
fn grants_keep_their_stored_form_and_their_phrase() {
    for (json, phrase) in [
        (r#"{"kind":"command","words":["rm","a b",""],"dir":"/p"}"#, r#"run `rm "a b" ""` in /p"#),
        (r#"{"kind":"line","line":"a |\nb","dir":"/p q"}"#, r#"run the line "a |\nb" in "/p q""#),
        (r#"{"kind":"prefix","words":["cargo","test"]}"#, "commands starting with `cargo test`"),
        (r#"{"kind":"file","path":"/p/a"}"#, "edit /p/a"),
        (r#"{"kind":"all_edits"}"#, "all edits in the project"),
        (r#"{"kind":"host","host":"example.org:8080"}"#, "fetch from example.org:8080"),
        (r#"{"kind":"mcp_tool","server":"docs","tool":"search"}"#, "MCP tool search of docs"),
    ] {
        let grant: Grant = serde_json::from_str(json).unwrap();
        assert_eq!((serde_json::to_string(&grant).unwrap().as_str(), grant.to_string().as_str()), (json, phrase));
    }
}
