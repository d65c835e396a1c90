//! Capabilities, SASL PLAIN and the choice of a nick. A failed login never goes on as an anonymous one.

use std::fmt;

use anyhow::{Result, bail, ensure};
use base64::Engine;
use irc_proto::{CapSubCommand, Command, Response};

use super::lines::Socket;
use super::{Login, Settings, names};

const SASL_CHUNK: usize = 400;
const MAX_NICK_TRIES: usize = 50;
/// `batch` marks replayed history, which must not be obeyed a second time.
const WANTED: [&str; 3] = ["sasl", "account-tag", "batch"];

/// The server has turned the account or password down.
#[derive(Debug)]
pub(super) struct Rejected(String);

impl fmt::Display for Rejected {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the login as {} failed; check the account and its password", self.0)
    }
}

impl std::error::Error for Rejected {}

/// Returns the connection and the nick that it got.
pub(super) async fn log_in(settings: &Settings) -> Result<(Socket, String)> {
    let Settings { endpoint, login, .. } = settings;
    ensure!(login.is_none() || endpoint.may_carry_password(), "the password is not sent without TLS; switch TLS on");
    let mut socket = Socket::new(endpoint.connect().await?);
    for line in ["CAP LS 302", &format!("NICK {}", settings.nick), "USER gemini 0 * :Gemini Shadow"] {
        socket.write(line).await?;
    }
    let (mut offered, mut is_logged_in) = (Vec::new(), false);
    let (mut tries, mut longest) = (1, names::MAX_NICK);
    loop {
        match (socket.read().await?.command, login) {
            (Command::PING(token, _), _) => socket.write(&format!("PONG :{token}")).await?,
            (Command::CAP(_, CapSubCommand::LS, first, rest), _) => {
                let list = rest.as_deref().or(first.as_deref()).unwrap_or_default();
                let is_listed = |name: &&str| list.split(' ').any(|cap| cap.split('=').next() == Some(name));
                offered.extend(WANTED.into_iter().filter(is_listed).filter(|name| login.is_some() || *name != "sasl"));
                offered.sort_unstable();
                offered.dedup();
                // With a `*` before the list, more of it follows.
                if rest.is_none() {
                    check_offer(settings, &offered)?;
                    let request = format!("CAP REQ :{}", offered.join(" "));
                    socket.write(if offered.is_empty() { "CAP END" } else { &request }).await?;
                }
            }
            (Command::CAP(_, CapSubCommand::ACK, ..), Some(_)) => socket.write("AUTHENTICATE PLAIN").await?,
            (Command::CAP(_, CapSubCommand::ACK, ..), None) => socket.write("CAP END").await?,
            (Command::CAP(_, CapSubCommand::NAK, ..), _) => bail!("the server refused capabilities that it offered"),
            (Command::AUTHENTICATE(_), Some(login)) => {
                for chunk in plain_chunks(login) {
                    socket.write(&format!("AUTHENTICATE {chunk}")).await?;
                }
            }
            (Command::Response(Response::RPL_SASLSUCCESS, _), _) => {
                is_logged_in = true;
                socket.write("CAP END").await?;
            }
            (Command::Response(code, _), Some(login)) if matches!(code as u16, 902 | 904..=906) => {
                return Err(Rejected(login.account.clone()).into());
            }
            (Command::Response(code, _), _) if matches!(code as u16, 432 | 433 | 436 | 437) => {
                if code == Response::ERR_ERRONEOUSNICKNAME {
                    // The server tells its limit only after the welcome. Nine is the least that any allows.
                    longest = longest.min(settings.nick.len() + 3) * 3 / 4;
                }
                tries += 1;
                ensure!(tries <= MAX_NICK_TRIES && longest >= 6, "the server takes no nick like {}", settings.nick);
                let suffix = format!("-{tries}");
                let stem = &settings.nick[..settings.nick.floor_char_boundary(longest - suffix.len())];
                socket.write(&format!("NICK {stem}{suffix}")).await?;
            }
            (Command::Response(Response::RPL_WELCOME, mut words), _) if !words.is_empty() => {
                check_offer(settings, &offered)?;
                ensure!(login.is_none() || is_logged_in, "the server let us in without checking the login");
                return Ok((socket, words.swap_remove(0)));
            }
            _ => {}
        }
    }
}

fn check_offer(settings: &Settings, offered: &[&str]) -> Result<()> {
    ensure!(
        settings.login.is_none() || offered.contains(&"sasl"),
        "the server offers no SASL login; are its services up?"
    );
    ensure!(
        !settings.needs_accounts || offered.contains(&"account-tag"),
        "the server lacks the account-tag capability, without which no operator can be recognised"
    );
    Ok(())
}

/// A last chunk of full length is followed by `+`.
fn plain_chunks(login: &Login) -> Vec<String> {
    let plain = format!("\0{}\0{}", login.account, login.password.expose());
    let encoded = base64::engine::general_purpose::STANDARD.encode(plain);
    let chunks = encoded.as_bytes().chunks(SASL_CHUNK).map(|chunk| String::from_utf8_lossy(chunk).into_owned());
    chunks.chain(encoded.len().is_multiple_of(SASL_CHUNK).then(|| "+".to_owned())).collect()
}
