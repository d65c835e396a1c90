//! Installing, pairing and uninstalling.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::scene::{Scene, assert_has};
use crate::support::home::bin_dir;
use crate::support::telegram::USER;
use crate::support::{DONE, Home, Running, shell, until};

const CONFIG: &str = ".gemini-shadow-config.json";
const HOOK_TABLE: &str = ".gemini/extensions/gemini-shadow/hooks/hooks.json";

/// Every name and checksum in Gemini's folder.
fn geminis_files(home: &Home) -> String {
    home.run("sh", &["-c", "cd ~/.gemini && (find .; find . -type f -exec cksum {} +) | sort"]).ok().into()
}

fn pairing_code(pair: &Running) -> String {
    pair.wait_for("It works once");
    pair.stdout().split_once("?start=").unwrap().1.lines().next().unwrap().into()
}

#[test]
fn setup_asks_first_can_be_repeated_and_backs_up_what_it_changes() {
    let home = Home::new();
    let untouched = geminis_files(&home);
    let declined = home.spawn("gemini-shadow", &["setup"]).feed("n\n").output();
    assert_has(&declined.stdout, "create ~/.gemini/policies/");
    assert!(!declined.success && geminis_files(&home) == untouched);

    home.write(CONFIG, "{ // mine\n}");
    home.setup();
    let installed = geminis_files(&home);
    assert_has(home.cli(&["setup", "--yes"]).ok(), "up to date");
    assert_eq!((geminis_files(&home), home.read(CONFIG).as_str()), (installed.clone(), "{ // mine\n}"));

    home.write(HOOK_TABLE, "my own edit");
    let again = home.cli(&["setup", "--yes"]);
    let backups = again.ok().split_once("versions are in ").unwrap().1.split_once(".\n").unwrap().0;
    assert_eq!(home.read(format!("{backups}/{HOOK_TABLE}")), "my own edit");
    assert_eq!(geminis_files(&home), installed);
}

#[test]
fn uninstall_leaves_geminis_folder_as_it_was_and_no_daemon() {
    let scene = Scene::new();
    let home = &scene.home;
    home.write(".gemini/policies/mine.toml", "# mine\n");
    let before = geminis_files(home);
    home.setup();
    let (hook, _) = scene.ask("touch x");
    assert_has(home.cli(&["uninstall", "--yes"]).ok(), CONFIG);
    assert_eq!(hook.output()["decision"], "ask");
    assert_eq!((geminis_files(home), home.daemon_pid()), (before, None));
    assert_has(home.cli(&["uninstall", "--yes"]).ok(), "nothing of ours");
}

#[test]
fn the_installer_takes_a_release_to_a_working_demo() {
    let home = Home::new();
    home.write("my release/install/install.sh", include_str!("../../install/install.sh"));
    std::os::unix::fs::symlink(bin_dir(), home.path.join("my release/bin")).unwrap();
    let install = |args: &[&str]| home.run("sh", &[&["../my release/install/install.sh"], args].concat());
    assert_has(&install(&["--what"]).stderr, "unknown argument");
    install(&["--prefix", "../else where", "--no-setup"]).ok();
    let names = |folder: &str| home.run("sh", &["-c", r#"ls -A "$0" | sed 's/[.]rs$//' | sort"#, folder]).stdout;
    assert_eq!(names("../else where/bin"), names(concat!(env!("CARGO_MANIFEST_DIR"), "/src/bin")));
    assert_eq!(home.path.join("else where").read_dir().unwrap().count(), 1);
    assert_eq!(home.read(HOOK_TABLE), "");

    assert_has(install(&[]).ok(), "not on your PATH");
    assert_has(&home.read(".local/share/man/man1/gemini-shadow.1"), "doctor");
    let linked = home.path.join(".gemini/extensions/gemini-shadow/bin/gemini-shadow").canonicalize().unwrap();
    assert_eq!(linked, home.path.join(".local/bin/gemini-shadow"));
    let demo = home.spawn(linked.to_str().unwrap(), &["demo"]).feed("y\n");
    assert_has(demo.output().ok(), "Gemini would now run the command");
}

#[test]
fn the_users_files_keep_their_mode_and_our_config_becomes_private() {
    let home = Home::new();
    let old_hook = json!([{"hooks": [{"type": "command", "command": "bash gemini-shadow/scripts/hooks/ask.sh"}]}]);
    home.gemini_settings(json!({"hooks": {"BeforeTool": old_hook}}));
    home.write(".bashrc", "# mine\nalias gemini=gemini-relay # added by gemini-shadow setup\n");
    home.write(".claude-shadow-config.json", r#"{"enabled": true, "bridgeHost": "127.0.0.1", "bridgePort": 9}"#);
    home.write(CONFIG, "{}");
    let files = [".gemini/settings.json", ".bashrc", CONFIG].map(|name| home.path.join(name));
    let before = files.clone().map(|file| {
        fs::set_permissions(&file, Permissions::from_mode(0o664)).unwrap();
        fs::read(file).unwrap()
    });
    home.cli(&["migrate", "--yes"]).ok();
    home.cli(&["uninstall", "--yes"]).ok();
    assert!(files.iter().zip(before).all(|(file, before)| fs::read(file).unwrap() != before));
    assert_eq!(files.map(|file| file.metadata().unwrap().permissions().mode() & 0o777), [0o664, 0o664, 0o600]);
}

#[test]
fn an_alias_that_was_moved_into_a_block_is_removed_and_the_block_still_parses() {
    let home = Home::new();
    home.write(".bashrc", "if true; then\n  alias gemini=gemini-relay # added by gemini-shadow setup\nfi\n");
    home.cli(&["uninstall", "--yes"]).ok();
    assert_eq!(home.run("bash", &["-c", ". ~/.bashrc && alias"]).ok(), "");
}

#[test]
fn setup_finishes_for_someone_who_has_no_token_yet() {
    let home = Home::new();
    let setup = home.spawn("gemini-shadow", &["setup"]).feed("\n".repeat(5)).output();
    assert_has(setup.ok(), "No phone was paired: no token was given; run `gemini-shadow pair`");
    assert_has(setup.ok(), "Ready.");
}

#[test]
fn the_extension_alone_says_once_what_to_do_and_setup_takes_it_over() {
    let scene = Scene::new();
    let home = &scene.home;
    home.reserve_gemini();
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/plugin");
    home.run("gemini", &["extensions", "install", plugin, "--consent"]).ok();
    let desk = home.gemini(&[]);
    desk.wait_for("Gemini Shadow is not set up yet");
    let told = desk.text().matches("Gemini Shadow").count();
    home.model.script([shell("touch allowed")]);
    desk.submit("go on");
    desk.wait_dialog();
    desk.press("1");
    desk.wait_for(DONE);
    desk.wait_idle();
    assert!(home.has("allowed") && desk.text().matches("Gemini Shadow").count() <= told, "{}", desk.text());
    drop(desk);

    assert_has(&home.cli(&["doctor"]).stdout, "hook executables are missing");
    assert_has(
        home.cli(&["setup", "--yes"]).ok(),
        "remove ~/.gemini/extensions/gemini-shadow/.gemini-extension-install",
    );
    assert_has(home.cli(&["doctor"]).ok(), "No faults found");
}

#[test]
fn setup_pairs_whoever_opens_the_one_time_link() {
    let scene = Scene::new();
    let Scene { home, phone, .. } = &scene;
    home.config(json!({"telegram": {"apiUrl": phone.url()}}));
    let mut setup = home.spawn("gemini-shadow", &["setup"]);
    writeln!(setup.stdin(), "y\ny\nnot a token\n1:wrong\n{}", phone.token).unwrap();
    let code = pairing_code(&setup);
    phone.say_as(666, "/start guess");
    phone.say_in_group(&format!("/start {code}"));
    phone.forward(&format!("/start {code}"));
    phone.say(&format!("/start {code}"));
    phone.say_as(667, &format!("/start {code}"));
    let output = setup.output();
    for part in ["not a bot token", "refuses that token", "█", "Paired with User42"] {
        assert_has(output.ok(), part);
    }
    assert!(!output.stdout.contains(&phone.token));
    let config: Value = serde_json::from_str(&home.read(CONFIG)).unwrap();
    assert_eq!(config["telegram"]["allowedUserIds"], json!([USER]));
    assert_eq!(phone.wait_message("Paired.").chat_id, USER);
    assert_eq!(scene.decide("touch x", "Approve")["decision"], "allow");
}

#[test]
fn pairing_asks_before_it_removes_a_webhook_and_an_abandoned_link_is_dead() {
    let scene = Scene::new();
    let Scene { home, phone, .. } = &scene;
    phone.set_webhook("https://example.org/hook");
    assert!(!home.spawn("gemini-shadow", &["pair"]).feed("\n").output().success);
    assert_eq!(phone.calls("deleteWebhook"), 0);

    let mut pair = home.spawn("gemini-shadow", &["pair"]).feed("y\n");
    let code = pairing_code(&pair);
    pair.kill();
    until("the daemon to answer", || home.daemon_pid());
    phone.say_as(666, &format!("/start {code}"));
    phone.wait_message("not on its allowlist");
}
