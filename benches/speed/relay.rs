//! `gemini-relay`, beside a bare pseudo-terminal and tmux.

use std::io::{Read, Write};
use std::process::Command;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use serde_json::json;

use crate::scene::Scene;
use crate::support::FakeTelegram;
use crate::support::scuttlebot::{FakeScuttlebot, TOKEN};
use crate::timing::{case, interleave, memory, report, time};

/// Unlike the tests' terminal it emulates nothing, so that only the program inside it is timed.
struct RawTerminal {
    child: Box<dyn Child + Send + Sync>,
    output: Box<dyn Read + Send>,
    keys: Box<dyn Write + Send>,
    _master: Box<dyn MasterPty + Send>,
}

impl RawTerminal {
    fn start(command: &Command) -> Self {
        let pair =
            portable_pty::native_pty_system().openpty(PtySize { rows: 50, cols: 120, ..PtySize::default() }).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));
        let (output, keys) = (pair.master.try_clone_reader().unwrap(), pair.master.take_writer().unwrap());
        let mut terminal =
            Self { child: pair.slave.spawn_command(builder).unwrap(), output, keys, _master: pair.master };
        terminal.read_until(b'%');
        terminal
    }

    /// The byte is one that occurs in no escape sequence.
    fn read_until(&mut self, mark: u8) {
        let mut buffer = [0; 64 << 10];
        loop {
            let count = self.output.read(&mut buffer).unwrap();
            assert!(count > 0, "the program ended");
            if buffer[..count].contains(&mark) {
                return;
            }
        }
    }

    fn round_trip(&mut self, key: u8, mark: u8) -> Duration {
        time(|| {
            self.keys.write_all(&[key]).unwrap();
            self.read_until(mark);
        })
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn three_ways(scene: &Scene, script: &str) -> [(&'static str, RawTerminal); 3] {
    let (home, shell) = (&scene.home, ["-c", script]);
    let socket = home.path.join(format!("tmux-{}", script.len()));
    let tmux = [
        "-f",
        "/dev/null",
        "set",
        "-g",
        "exit-unattached",
        "on",
        ";",
        "set",
        "-g",
        "status",
        "off",
        ";",
        "new",
        "bash",
    ];
    [
        ("bare pseudo-terminal", RawTerminal::start(home.command("bash").args(shell))),
        ("gemini-relay", RawTerminal::start(home.command("gemini-relay").env("GEMINI_BIN", "bash").args(shell))),
        ("tmux", RawTerminal::start(home.command("tmux").arg("-S").arg(socket).args(tmux).args(shell))),
    ]
}

pub fn terminal() {
    let phone = FakeTelegram::start();
    let scene = Scene::new(json!({ "telegram": phone.config() }));
    let mut echoes = three_ways(&scene, "stty raw -echo; printf %%; exec cat");
    let cases = echoes.iter_mut().map(|(name, terminal)| case(name, || terminal.round_trip(b'_', b'_')));
    let timings = interleave(1000, cases.collect());
    report("Key echo", &timings);
    let added = |row: usize| timings[row].median() - timings[0].median();
    println!("\nThe relay adds {:.2} of the delay that tmux adds.", added(1) / added(2));

    let line = "\x1b[32m   Compiling\x1b[0m a line of build output, long enough to be like most of them v1.2.3\r\n";
    scene.home.write("project/burst", line.repeat(100_000_000 / line.len()));
    // The mark is wiped after it is seen, so that a redraw cannot show it early.
    let script = r"stty raw -echo; printf %%; while read -rn1; do printf '\e[2J'; cat burst; printf _; read -rn1; printf '\r%%'; done";
    let mut bursts = three_ways(&scene, script);
    let cases = bursts.iter_mut().map(|(name, terminal)| {
        case(name, || {
            let burst = terminal.round_trip(b'g', b'_');
            terminal.round_trip(b'g', b'%');
            burst
        })
    });
    report("A burst of 100 MB", &interleave(5, cases.collect()));
    let relay = bursts[1].1.child.process_id().unwrap();
    let children = std::fs::read_to_string(format!("/proc/{relay}/task/{relay}/children")).unwrap_or_default();
    let peaks = children.split_whitespace().flat_map(str::parse).chain([relay]).filter_map(|pid| memory(pid, "VmHWM"));
    println!("\nThe relay and its monitor held at most {:.1} MB together.", peaks.sum::<f64>());
}

pub fn scuttlebot() {
    let fakes = [(); 2].map(|()| FakeScuttlebot::start());
    (0..200).for_each(|number| fakes[1].say("general", "bob", &format!("earlier message {number}")));
    let scenes = fakes.each_ref().map(|fake| {
        let scuttlebot = json!({ "url": fake.url(), "token": TOKEN, "operators": ["alice"], "trustChatNames": true });
        let scene = Scene::new(json!({ "scuttlebot": scuttlebot }));
        fake.wait_stream("general");
        scene
    });
    let cases = vec![scenes[0].rule_allowed("no history"), scenes[1].rule_allowed("200 messages of history")];
    report("A rule-allowed BeforeTool under scuttlebot", &interleave(500, cases));

    // Shows Gemini's prompt, and takes a paste as Gemini does.
    let script = r#"stty raw -echo; show() { printf '\e[2J\e[H────\r\n > %s\r\n' "$1"; }
        while show 'Type your message'; printf %%; read -rd '~'; do
            printf _; read -rd '~'; show draft; read -rn1
        done"#;
    let mut command = scenes[0].home.command("gemini-relay");
    let mut terminal =
        RawTerminal::start(command.env("GEMINI_BIN", "bash").env("SCUTTLEBOT_NICK", "timed").args(["-c", script]));
    fakes[0].wait_post("general", "timed", "online");
    let mention = case("mention to terminal", || {
        std::thread::sleep(Duration::from_millis(400));
        let pasted = time(|| {
            fakes[0].say("general", "alice", "timed: hello");
            terminal.read_until(b'_');
        });
        terminal.read_until(b'%');
        pasted
    });
    report("A mention in scuttlebot", &interleave(20, vec![mention]));
}
