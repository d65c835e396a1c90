//! Each way to install leads to an approved call in the real Gemini CLI, and `uninstall` leaves no trace in Gemini.
#![cfg(target_os = "linux")]

#[path = "../suite/scene.rs"]
pub mod scene;
#[path = "../suite/support/mod.rs"]
pub mod support;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use scene::{Scene, assert_has};
use support::home::bin_dir;
use support::{Output, Running, Terminal, shell};

/// Someone with a new home, and neither our executables nor Rust on their `PATH`.
struct Newcomer {
    scene: Scene,
    settings: String,
}

impl Newcomer {
    fn new() -> Self {
        assert!(!rustix::process::geteuid().is_root(), "run this as an ordinary user, as root would hide faults");
        let scene = Scene::new();
        scene.home.reserve_gemini();
        Self { settings: scene.home.read(".gemini/settings.json"), scene }
    }

    fn home(&self) -> &Path {
        &self.scene.home.path
    }

    fn command(&self, script: &str) -> Command {
        let mut command = self.scene.home.command("sh");
        let rig = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH")).unwrap().to_owned();
        let own = [".local/bin", ".cargo/bin"].map(|folder| self.home().join(folder));
        let path = own.into_iter().chain(env::split_paths(&rig).filter(|folder| folder != bin_dir()));
        command.env("PATH", env::join_paths(path).unwrap()).args(["-c", script]);
        command
    }

    fn types(&self, script: &str) -> Output {
        Running::spawn(&mut self.command(script)).output()
    }

    /// Runs a script that needs Rust, in a checkout that is gone afterwards.
    fn builds(&self, script: &str) {
        let checkout = TempDir::with_prefix("check out").unwrap();
        let real = |name: &str, usual: &str| env::var_os(name).map_or(env::home_dir().unwrap().join(usual), Into::into);
        let clone = Command::new("git").args(["clone", "-q", env!("CARGO_MANIFEST_DIR")]).arg(checkout.path()).status();
        assert!(clone.unwrap().success());
        let mut build = Command::new("sh");
        build.args(["-ec", script]).current_dir(&checkout).stdin(Stdio::null()).env_remove("XDG_DATA_HOME");
        build.env("HOME", self.home()).env("CARGO_INSTALL_ROOT", self.home().join(".cargo"));
        build.env("CARGO_HOME", real("CARGO_HOME", ".cargo")).env("RUSTUP_HOME", real("RUSTUP_HOME", ".rustup"));
        // One folder for all builds, so that only this crate is compiled again. Not the tests' own, which it would spoil.
        let target = bin_dir().with_file_name("routes");
        assert!(build.env("CARGO_TARGET_DIR", target).status().unwrap().success(), "{script}");
    }

    fn approves_a_call_and_uninstalls(&self) {
        let Scene { home, phone, .. } = &self.scene;
        assert_has(self.types("gemini-shadow doctor").ok(), "No faults found");
        let desk = Terminal::spawn(&self.command("exec gemini"));
        desk.wait_idle();
        let card = self.scene.prompt(&desk, shell("touch approved"));
        assert!(!home.has("approved"));
        phone.tap(&card, "Approve");
        home.wait_file("approved");
        self.scene.finish(&desk);
        drop(desk);

        self.types("gemini-shadow uninstall --yes").ok();
        assert_eq!(home.read(".gemini/settings.json"), self.settings);
        assert_eq!(self.types("find ~/.gemini -name '*gemini-shadow*'").ok(), "");
        assert_eq!(home.daemon_pid(), None);
    }
}

#[test]
fn a_checkout_its_archive_and_the_extension_first() {
    let builder = Newcomer::new();
    builder.builds(r#"install/install.sh; archive=$(install/package.sh); cp "$archive" "$archive.sha256" ~"#);
    builder.approves_a_call_and_uninstalls();

    for extension_first in [false, true] {
        let user = Newcomer::new();
        let download = format!("cd && cp '{}'/*.tar.gz* . && sha256sum -c ./*.sha256", builder.home().display());
        user.types(&format!("{download} && tar -xzf ./*.tar.gz && mv gemini-shadow-*/ release")).ok();
        if extension_first {
            user.types("cd ~/release && gemini extensions install plugin --consent").ok();
            Terminal::spawn(&user.command("exec gemini")).wait_for("Gemini Shadow is not set up yet");
        }
        user.types("~/release/install/install.sh && rm -r ~/release").ok();
        assert_has(&user.scene.home.read(".local/share/man/man1/gemini-relay.1"), "GEMINI_BIN");
        user.approves_a_call_and_uninstalls();
    }
}

#[test]
fn cargo_install_from_the_packaged_crate() {
    let user = Newcomer::new();
    user.builds(
        r#"rm -f "$CARGO_TARGET_DIR"/package/*.crate; cargo package --locked --no-verify
           mkdir ~/crate; tar -xzf "$CARGO_TARGET_DIR"/package/*.crate -C ~/crate
           cd ~/crate/*; cargo install --locked --path .; cd; rm -r ~/crate"#,
    );
    user.types("gemini-shadow setup --yes").ok();
    user.approves_a_call_and_uninstalls();
}

#[test]
fn cargo_install_from_a_git_url() {
    let user = Newcomer::new();
    user.builds(r#"cargo install --locked --git "file://$PWD""#);
    user.types("gemini-shadow setup --yes").ok();
    user.approves_a_call_and_uninstalls();
    user.builds("cargo uninstall gemini-shadow");
    assert_eq!(user.types("ls ~/.cargo/bin").ok(), "");
}

#[test]
fn systemd_accepts_the_unit_and_finds_its_program_in_an_awkward_folder() {
    for folder in ["R&D 100%h $HOME ${X}", r#"it's "a\b" 5% $X"#] {
        let user = Newcomer::new();
        let bin = user.home().join(folder);
        fs::create_dir(&bin).unwrap();
        // A systemctl that fails once the unit is written, so that nothing starts.
        let script = r#"cp "$BUILT" "$BIN"; printf '#!/bin/sh\n[ "$2" = show ]' >"$BIN/systemctl"; chmod +x "$BIN"/*
            PATH=$BIN "$BIN/gemini-shadow" service
            XDG_RUNTIME_DIR=$HOME systemd-analyze --user verify ~/.config/systemd/user/gemini-shadow.service"#;
        let mut verify = user.command(script);
        let output = Running::spawn(verify.env("BIN", &bin).env("BUILT", bin_dir().join("gemini-shadow"))).output();
        output.ok();
        assert!(!output.stderr.contains("gemini-shadow.service"), "{}", output.stderr);
    }
}
