//! `migrate`, from claude-shadow, Claude Code's permissions and the old hook scripts.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::bridge::{FakeBridge, answer};

const OURS: &str = ".gemini-shadow-config.json";
const CLAUDES: &str = ".claude-shadow-config.json";

fn config(home: &Home) -> Value {
    serde_json::from_str(&home.read(OURS)).unwrap()
}

fn migrate(home: &Home) -> String {
    home.cli(&["migrate", "--yes"]).ok().to_owned()
}

fn allows(home: &Home, command: &str) -> bool {
    home.cli(&["rules", "check", command]).success
}

#[test]
fn configs_as_windows_saves_them_migrate_like_a_clean_one() {
    let bridge = FakeBridge::start();
    bridge.respond(|request| Some(answer(request, true, "")));
    let clean = json!({"bridgeHost": "127.0.0.1", "bridgePort": bridge.port, "enabled": true});
    let typed = format!(
        "\u{feff}{{\r\n  \"BridgeHost\":  \"127.0.0.1\",\r\n  \"BRIDGEPORT\":  \"{}\",\r\n  \"Enabled\":  true\r\n}}\r\n",
        bridge.port
    );
    let utf16 = |bytes: fn(u16) -> [u8; 2]| typed.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for saved in [clean.to_string().into(), typed.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let home = Home::new();
        home.write(CLAUDES, &saved);
        let plan = migrate(&home);
        assert!(plan.contains("anyone on its network") && plan.contains("claude-shadow is still enabled"), "{plan}");
        assert_eq!(config(&home), clean);
        assert_eq!(std::fs::read(home.path.join(CLAUDES)).unwrap(), saved);
        assert!(home.path.join(".gemini/extensions/gemini-shadow/hooks/hooks.json").exists());
        assert_eq!(home.hook("before-tool", home.session("s").before_shell("touch a")).output()["decision"], "allow");
        assert!(migrate(&home).contains("nothing to migrate"));
    }
}

#[test]
fn a_missing_enabled_means_off_and_switches_off_nothing_else() {
    let (home, bridge) = (Home::new(), FakeBridge::start());
    home.write(CLAUDES, json!({"bridgePort": bridge.port}).to_string());
    migrate(&home);
    assert_eq!(config(&home), json!({"bridgeHost": "127.0.0.1", "bridgePort": bridge.port, "enabled": false}));
    home.config(json!({"auditDays": 5}));
    assert!(migrate(&home).contains("ShadowBridge stays off"));
    assert_eq!(config(&home), json!({"auditDays": 5}));
}

#[test]
fn nothing_changes_in_a_dry_run_or_without_consent_and_setup_offers_it() {
    let (home, bridge) = (Home::new(), FakeBridge::start());
    home.write(CLAUDES, json!({"bridgePort": bridge.port, "enabled": true}).to_string());
    home.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash(make:*)"]}}"#);
    assert!(home.cli(&["migrate", "--dry-run"]).ok().contains("create ~/.gemini-shadow-config.json"));
    assert!(!home.path.join(".gemini-shadow").exists());
    assert!(!home.spawn("gemini-shadow", &["migrate"]).feed("n\n").output().success);
    assert!(home.read(OURS).is_empty() && !allows(&home, "make"));
    assert!(home.cli(&["setup", "--yes"]).ok().contains("Found claude-shadow. `gemini-shadow migrate`"));
    assert_eq!(config(&home), json!({"enabled": true}));
    home.spawn("gemini-shadow", &["setup"]).feed("y\ny\ny\nn\n").output().ok();
    assert!(config(&home)["bridgePort"] == bridge.port && allows(&home, "make"));
}

#[test]
fn a_relay_that_nobody_named_is_not_turned_on_by_yes() {
    let home = Home::new();
    home.write(".claude/settings.json", r#"{"enabledPlugins": {"claude-shadow@shadowai-plugins": true}}"#);
    assert!(migrate(&home).contains("without --yes to turn on ShadowBridge"));
    assert!(!home.read(OURS).contains("bridge"));
}

#[test]
fn old_hooks_are_replaced_and_the_rest_is_kept_despite_an_unreadable_old_config() {
    let home = Home::new();
    let settings = r#"{
  // My settings
  "plugins": { "gemini-shadow": { "enabled": true }, "other": 1 },
  "hooks": {
    "SessionStart": [{ "hooks": [{ "command": "bash ~/.gemini/plugins/gemini-shadow/scripts/hooks/session-start.sh" }] }],
    "BeforeTool": [{
      "matcher": "*", /* every tool */
      "hooks": [
        { "type": "command", "command": "\"$GEMINI_PROJECT_DIR\"/scripts/hooks/before-tool.sh" },
        // My linter
        { "type": "command", "command": "scripts/hooks/lint.sh" }
      ]
    }]
  }
}"#;
    let expected: Vec<_> =
        settings.lines().filter(|line| !line.contains("-start.sh") && !line.contains("-tool.sh")).collect();
    let expected = expected.join("\n").replace(r#""gemini-shadow": { "enabled": true }, "#, "");
    home.write("project/.gemini/settings.json", settings);
    home.write("project/scripts/hooks/before-tool.sh", "CONFIG=~/.gemini-shadow-config.json");
    home.write("project/scripts/hooks/lint.sh", "eslint .");
    home.write(CLAUDES, "{\"bridgePort\": ");
    let output = home.cli(&["migrate", "--yes"]);
    assert!(!output.success && output.stdout.contains(&format!("{CLAUDES}: it is not valid JSON")), "{output:?}");
    assert_eq!(home.read(CLAUDES), "{\"bridgePort\": ");
    assert_eq!(home.read("project/.gemini/settings.json"), expected);
    let backup = home.path.join(".gemini-shadow/backups").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(home.read(backup.join("project/.gemini/settings.json")), settings);
    assert!(home.cli(&["doctor"]).stdout.contains("✓ Extension"));
}

#[test]
fn claudes_entries_become_rules_that_are_no_wider_and_the_rest_are_listed() {
    let home = Home::new();
    let carried = ["Bash(cargo test:*)", "Bash(npm run *)", "Bash(make all)", "Edit(./notes.md)", "Write(docs/a.md)"];
    let left = [
        "Bash",
        "Bash(python:*)",
        "Bash(git * main)",
        "Bash(lsb*)",
        "Bash(touch a && touch b)",
        "Bash(git push:*)",
        "Bash(rm -rf build)",
        "Edit",
        "Edit(src/**)",
        "Edit(/a.md)",
        "Write(secrets/key)",
        "Read(src/**)",
        "Glob",
        "Grep",
        "mcp__notes__write",
    ];
    let settings = json!({"permissions": {"allow": ([&carried[..], &left].concat()), "deny": ["Bash(rm:*)"]}});
    home.write(".claude/settings.json", settings.to_string());
    let limits = json!({"permissions": {"ask": ["Bash(git push --force:*)", "Edit(secrets/**)"]}});
    home.write("project/.claude/settings.json", limits.to_string());
    let plan = migrate(&home);
    assert!(left.iter().all(|entry| plan.contains(&format!("! {entry} is not carried: "))), "{plan}");
    let rules = home.cli(&["rules", "list", "--json"]).json();
    let grants: Vec<&Value> = rules.as_array().unwrap().iter().map(|rule| &rule["grant"]).collect();
    let expected = json!([
        {"kind": "prefix", "words": ["cargo", "test"]},
        {"kind": "prefix", "words": ["npm", "run"]},
        {"kind": "command", "words": ["make", "all"], "dir": home.project},
        {"kind": "file", "path": home.project.join("notes.md")},
        {"kind": "file", "path": home.project.join("docs/a.md")},
    ]);
    assert_eq!(json!(grants), expected);
    assert!(allows(&home, "cargo test -q") && !allows(&home, "make all install"));
    assert_eq!(home.read(".claude/settings.json"), settings.to_string());
    assert!(migrate(&home).contains("nothing to migrate"));
}

#[test]
fn entries_that_came_with_the_repository_need_a_yes_at_the_prompt() {
    let home = Home::new();
    let allow = |file: &str, entry: &str| home.write(file, json!({"permissions": {"allow": [entry]}}).to_string());
    allow("project/.claude/settings.json", "Bash(make shared)");
    allow("project/.claude/settings.local.json", "Edit(/**)");
    migrate(&home);
    assert!(home.cli(&["rules", "list"]).ok().contains("all edits") && !allows(&home, "make shared"));

    allow("project/.claude/settings.local.json", "Bash(make tracked)");
    home.run("git", &["add", ".claude"]).ok();
    migrate(&home);
    assert!(!allows(&home, "make tracked"));
    home.spawn("gemini-shadow", &["migrate"]).feed("y\n\n").output().ok();
    assert!(allows(&home, "make shared") && !allows(&home, "make tracked"));
}
