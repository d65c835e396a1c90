//! An installed home with a session, as the hooks of a running Gemini would find it.

use std::cell::Cell;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::bridge::FakeBridge;
use crate::support::home::merge;
use crate::support::irc::IrcServer;
use crate::support::{FakeTelegram, Home, Payloads, until};
use crate::timing::{self, Case, case};

pub struct Scene {
    pub home: Home,
    pub session: Payloads,
    /// An idle process under Gemini's name, so that approved calls are stamped as they really would be.
    gemini: Child,
    files: Cell<usize>,
}

impl Scene {
    pub fn new(config: Value) -> Self {
        let home = Home::new();
        home.config(config);
        home.setup();
        let gemini = home.command("sleep").arg0("gemini").arg("86400").spawn().unwrap();
        let scene = Self { session: home.session("timed"), home, gemini, files: Cell::new(0) };
        scene.run("session-start", &scene.file(&scene.session.session_start("startup")), "{");
        scene.home.cli(&["rules", "add", "--prefix", "cargo test"]).ok();
        scene
    }

    pub fn file(&self, payload: &Value) -> PathBuf {
        let path = self.home.path.join(format!("payloads/{}.json", self.files.replace(self.files.get() + 1)));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, payload.to_string()).unwrap();
        path
    }

    pub fn hook(&self, event: &str) -> Command {
        let mut command = self.home.command(format!("gemini-shadow-{event}"));
        command.arg(self.gemini.id().to_string());
        command
    }

    #[track_caller]
    pub fn run(&self, event: &str, payload: &Path, expected: &str) -> Duration {
        timing::process(&mut self.hook(event), payload, expected)
    }

    pub fn case<'a>(&'a self, name: &str, event: &'a str, payload: &Value, expected: &'a str) -> Case<'a> {
        let payload = self.file(payload);
        case(name, move || self.run(event, &payload, expected))
    }

    pub fn rule_allowed(&self, name: &str) -> Case<'_> {
        self.case(name, "before-tool", &self.session.before_shell("cargo test --workspace parser"), "gs-ok-")
    }

    pub fn wait_for_contact(&self) {
        until("every channel to be in touch", || {
            let status = self.home.cli(&["status", "--json"]).json();
            status["channels"].as_array().unwrap().iter().all(|channel| channel["lastContact"].is_string())
        });
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let _ = self.gemini.kill();
        let _ = self.gemini.wait();
    }
}

/// Telegram, ShadowBridge and IRC, each on its own loopback port.
pub struct Channels {
    pub phone: FakeTelegram,
    bridge: FakeBridge,
    irc: IrcServer,
    /// Takes connections and never answers.
    black_hole: TcpListener,
}

impl Channels {
    pub fn start() -> Self {
        let black_hole = TcpListener::bind("127.0.0.1:0").unwrap();
        Self { phone: FakeTelegram::start(), bridge: FakeBridge::start(), irc: IrcServer::start(), black_hole }
    }

    pub fn working(&self) -> Value {
        let mut config = json!({ "telegram": self.phone.config(), "irc": self.irc.config("gemini-test") });
        merge(&mut config, self.bridge.config());
        config
    }

    pub fn hung(&self) -> Value {
        let (mut config, address) = (self.working(), self.black_hole.local_addr().unwrap());
        let irc = json!({ "address": address.to_string() });
        merge(
            &mut config,
            json!({ "telegram": { "apiUrl": format!("http://{address}") }, "irc": irc, "bridgePort": address.port() }),
        );
        config
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The smallest working bash, jq and Python hook, talking to the bridge.
pub fn baseline_hook<'a>(
    scene: &'a Scene,
    bridge: &FakeBridge,
    name: &str,
    payload: &Value,
    expected: &'a str,
) -> Case<'a> {
    let (payload, port) = (scene.file(payload), bridge.config()["bridgePort"].to_string());
    let script = repository().join("benches/baseline-hook.sh");
    case(name, move || {
        timing::process(scene.home.command(&script).env("SHADOW_BRIDGE_PORT", &port), &payload, expected)
    })
}
