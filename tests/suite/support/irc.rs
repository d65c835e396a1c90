//! A real IRC server, and people on it.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use base64::Engine;
use serde_json::{Value, json};

use super::process::{Running, Signal, signal};
use super::wait::{DEADLINE, Watched, until, within};

/// Each has the password that [`password`] gives.
const ACCOUNTS: [&str; 7] = ["alice", "bob", "bridge", "shadow", "gemini", "gemini-fixed", "claude-peer"];

pub fn password(account: &str) -> String {
    format!("{account}-s3cret-word")
}

pub struct IrcServer {
    process: Option<Running>,
    pub port: u16,
    pub tls_port: u16,
    dir: PathBuf,
}

impl IrcServer {
    pub fn start() -> Self {
        Self::on(0)
    }

    fn on(port: u16) -> Self {
        let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/irc-server/start.sh"));
        command.env("TLS_PORT", "0").arg(port.to_string());
        let mut process = Running::spawn(command.args(ACCOUNTS.map(|name| format!("{name}:{}", password(name)))));
        let ready = until("the IRC server", || {
            assert!(process.is_running(), "the IRC server did not start: {}", process.stderr());
            Some(process.stdout()).filter(|line| line.ends_with('\n'))
        });
        let field = |name: &str| ready.split_whitespace().find_map(|word| word.strip_prefix(name)).unwrap();
        let (port, tls_port) = (field("port=").parse().unwrap(), field("tls_port=").parse().unwrap());
        Self { port, tls_port, dir: field("dir=").into(), process: Some(process) }
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            signal(process.pid(), Signal::TERM);
            within(DEADLINE, || !process.is_running());
        }
    }

    /// Comes back on the same plain port, with only the first accounts.
    pub fn restart(&mut self) {
        self.stop();
        *self = Self::on(self.port);
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.dir.join("ca.pem")
    }

    /// The `irc` section for a daemon in `#ops` that obeys alice.
    pub fn config(&self, nick: &str) -> Value {
        json!({
            "address": self.address(), "nick": nick, "account": "shadow", "password": password("shadow"),
            "channels": ["#Ops"], "operators": ["Alice"], "linesPerSecond": 1000,
        })
    }

    /// Someone who is logged in, under the account's name.
    pub fn user(&self, account: &str, channels: &str) -> IrcUser {
        IrcUser::connect(self.port, account, Some((account, &password(account)))).joined(channels)
    }

    /// Someone who is not logged in.
    pub fn guest(&self, nick: &str, channels: &str) -> IrcUser {
        IrcUser::connect(self.port, nick, None).joined(channels)
    }
}

impl Drop for IrcServer {
    fn drop(&mut self) {
        self.stop();
    }
}

pub struct IrcUser {
    stream: TcpStream,
    /// Every line received, and how many of them have been waited past.
    lines: Arc<Watched<(Vec<String>, usize)>>,
}

impl IrcUser {
    pub fn connect(port: u16, nick: &str, login: Option<(&str, &str)>) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        let user = Self { stream: stream.try_clone().unwrap(), lines: Arc::default() };
        let lines = user.lines.clone();
        thread::spawn(move || {
            for line in BufReader::new(&stream).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line).trim_end_matches('\r').to_owned();
                if let Some(token) = line.strip_prefix("PING ") {
                    let _ = (&stream).write_all(format!("PONG {token}\r\n").as_bytes());
                }
                lines.update(|(lines, _)| lines.push(line));
            }
        });
        user.send(format!("CAP REQ :sasl\r\nNICK {nick}\r\nUSER test 0 * :test"));
        if let Some((account, password)) = login {
            user.send("AUTHENTICATE PLAIN");
            user.wait("AUTHENTICATE");
            let plain = base64::engine::general_purpose::STANDARD.encode(format!("\0{account}\0{password}"));
            user.send(format!("AUTHENTICATE {plain}"));
            user.wait(" 903 ");
        }
        user.send("CAP END");
        user.wait(" 001 ");
        user
    }

    fn joined(self, channels: &str) -> Self {
        self.send(format!("JOIN {channels}"));
        channels.split(',').for_each(|_| _ = self.wait(" 366 "));
        self
    }

    pub fn send(&self, line: impl AsRef<[u8]>) {
        (&self.stream).write_all(&[line.as_ref(), b"\r\n"].concat()).unwrap();
    }

    pub fn say(&self, target: &str, text: &str) {
        self.send(format!("PRIVMSG {target} :{text}"));
    }

    /// Returns once the server has passed on all that this user has sent.
    pub fn sync(&self) {
        let token = gemini_shadow::random::name(8);
        self.send(format!("PING {token}"));
        self.lines.until("a pong", |(lines, _)| lines.iter().any(|line| line.ends_with(&token)));
    }

    /// The next line that holds `text`, after the last one waited for.
    #[track_caller]
    pub fn wait(&self, text: &str) -> String {
        let found = self.lines.within(DEADLINE, |(lines, passed)| {
            *passed += lines[*passed..].iter().position(|line| line.contains(text))? + 1;
            Some(lines[*passed - 1].clone())
        });
        found.unwrap_or_else(|| panic!("timed out waiting for {text:?} on IRC:\n{}", self.transcript()))
    }

    /// The first line that holds all of `texts`, whenever it came.
    #[track_caller]
    pub fn find(&self, texts: &[&str]) -> String {
        let has_all = |line: &&String| texts.iter().all(|text| line.contains(text));
        let found = self.lines.within(DEADLINE, |(lines, _)| lines.iter().find(has_all).cloned());
        found.unwrap_or_else(|| panic!("timed out waiting for {texts:?} on IRC:\n{}", self.transcript()))
    }

    /// Waits for the end of the next card, and returns its id.
    #[track_caller]
    pub fn wait_card(&self) -> String {
        card_id(&self.wait("Answer by "))
    }

    /// Returns once the nick is free.
    pub fn quit(self) {
        self.send("QUIT");
        self.wait("ERROR");
    }

    /// The lines that have come since the last one waited for or taken.
    pub fn take_lines(&self) -> Vec<String> {
        let (lines, passed) = &mut *self.lines.lock();
        lines[std::mem::replace(passed, lines.len())..].to_vec()
    }

    pub fn transcript(&self) -> String {
        self.lines.lock().0.join("\n")
    }
}

/// The id in a card's last line.
pub fn card_id(line: &str) -> String {
    line.split_once(": deny ").unwrap().1.split(' ').next().unwrap().to_owned()
}

impl Drop for IrcUser {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}
