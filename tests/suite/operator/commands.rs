//! The commands that start no turn.

use super::{Bot, assert_holds};
use crate::support::Home;

const CLAW_COMMANDS: &str = "start help reset status tools plan task tasks task_status cancel stop_all pause resume \
    workers sessions delete_session mcp extensions skills skill_link skill_install skill_enable skill_disable \
    skill_uninstall subagents";

#[test]
fn every_command_is_in_the_menu_once_and_the_reports_show_the_settings() {
    let bot = Bot::start(&[
        ("GEMINI_MODEL", "gemini-test"),
        ("GEMINI_ALLOWED_TOOLS", "write_file, web_fetch"),
        ("GEMINI_EXTENSIONS", "docs"),
        ("GEMINI_SETTINGS", "mine.json"),
        ("GEMINI_MAX_WORKERS", "7"),
    ]);
    let help = bot.ask("/help@shadow_test_bot", "/task PROMPT").text;
    bot.phone.wait_calls("setMyCommands", 1);
    let menu = bot.phone.requests("setMyCommands").remove(0);
    for name in CLAW_COMMANDS.split_whitespace().chain(["diff", "project", "to", "stop", "rules"]) {
        let entries = menu["commands"].as_array().unwrap().iter().filter(|entry| entry["command"] == name);
        assert!(entries.count() == 1 && help.contains(&format!("/{name}")), "{name}");
    }
    bot.ask("/start", "Plain messages go to: this chat's own session");
    let status = bot.ask("/status", "Pending requests: 0").text;
    assert_holds(&status, &["gemini-test", "Approval mode: default. YOLO: off", "0 of 7", "isolated"]);
    assert_holds(
        &bot.ask("/tools", "write_file, web_fetch").text,
        &["Extensions: docs", "GEMINI_SETTINGS has no effect"],
    );
    bot.ask("/plan", "one turn at a time");
    bot.ask("/subagents", "not observed");
    bot.ask("/nonsense", "/help lists them");
    for name in ["task", "task_status", "cancel", "delete_session", "skill_link", "skill_install", "skill_enable"] {
        bot.ask(&format!("/{name}"), &format!("the usage is /{name} "));
    }
    bot.ask("/skill_install --consent", "may not start with a dash");
    assert_eq!(bot.children(), []);
}

#[test]
fn a_skill_is_added_only_after_its_consent_card_and_can_be_switched_and_removed() {
    let home = Home::new();
    for name in ["copied", "linked"] {
        home.write(
            format!("my skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: about-{name}\n---\nHi\n"),
        );
    }
    let bot = Bot::start_in(home, &[]);
    let installed = |name| bot.home.path.join(".gemini/skills").join(name);
    let consent = |command, label, expected| {
        let card = bot.ask(command, "Add this skill?");
        assert_holds(&card.text, &["about-", "Destination"]);
        bot.phone.tap(&card, label);
        bot.phone.wait_message_after(card.id, expected);
    };
    consent("/skill_install ~/my skills/copied", "Deny", "no skill was added");
    assert!(!installed("copied").exists() && bot.children().is_empty());
    consent("/skill_install ~/my skills/copied", "Approve", "Successfully installed");
    consent("/skill_link ../my skills/linked", "Approve", "Successfully linked");
    assert!(installed("copied/SKILL.md").exists() && installed("linked").is_symlink());

    let is_disabled = || {
        bot.home.read(".gemini/settings.json").contains("copied")
            || bot.home.read("project/.gemini/settings.json").contains("copied")
    };
    bot.ask("/skill_disable copied", "disabled");
    assert!(is_disabled());
    bot.ask("/skill_enable copied", "enabled");
    assert!(!is_disabled());
    bot.ask("/skill_uninstall copied", "Successfully uninstalled");
    assert!(!bot.ask("/skills", "about-linked").text.contains("about-copied"));
    bot.ask("/skill_link nowhere", "No valid skills found");
}

#[test]
fn sessions_servers_and_extensions_are_geminis_own() {
    let home = Home::new();
    home.setup();
    home.add_mcp_server();
    let bot = Bot::start_in(home, &[]);
    bot.ask("/mcp", "notes");
    bot.ask("/extensions", "gemini-shadow");
    bot.turn("apricot", []);
    let listing = bot.ask("/sessions", "Available sessions for this project (1)").text;
    let id = listing.rsplit(['[', ']']).nth(1).unwrap();
    bot.ask("/delete_session 1abc", "no such session");
    bot.ask(&format!("/delete_session {id}"), "Deleted session");
    bot.ask("/sessions", "No previous sessions");
}

#[test]
fn diff_shows_the_working_tree_and_sends_a_long_one_as_a_file() {
    let bot = Bot::start(&[]);
    let home = &bot.home;
    bot.ask("/diff", "Nothing has changed");
    home.write("project/old.txt", "before\n");
    home.run("git", &["add", "."]).ok();
    bot.ask("/diff", "+before");
    home.run("git", &["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "first"]).ok();
    home.write("project/old.txt", "after\n");
    home.write("project/new.txt", format!("fresh\nTOKEN={}\n", bot.phone.token));
    let diff = bot.ask("/diff", "-before\n+after").text;
    assert!(diff.contains("+fresh") && !diff.contains(&bot.phone.token));

    home.write("project/new.txt", "many\n".repeat(2000));
    bot.ask("/diff", "in the file above");
    let file = bot.phone.wait_match("a file", |it| it.document.is_some()).document.unwrap();
    assert_eq!((&*file.name, String::from_utf8(file.bytes).unwrap().matches("+many").count()), ("changes.diff", 2000));
    bot.ask("/project ~/.gemini", "This chat works in");
    bot.ask("/diff", "not a git repository");
}
