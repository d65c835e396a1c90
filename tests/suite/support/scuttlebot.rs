//! A stand-in for scuttlebot's HTTP API, with its scopes, status codes and quirks.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, FixedOffset, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::http::{Request, Response, Server};
use super::irc::IrcUser;
use super::wait::{DEADLINE, Watched};

/// Has every scope.
pub const TOKEN: &str = "sb-admin-3f9a1c7e5b2d";
/// Has only the scopes `chat` and `channels`.
pub const CHAT_TOKEN: &str = "sb-chat-8d41e6a0c2f7";
/// The key that the gateway lets slip when its provider fails.
pub const PROVIDER_KEY: &str = "provider-key-of-the-daemon";
const HISTORY: usize = 200;
const STREAM_QUEUE: usize = 64;

#[derive(Default)]
pub struct State {
    /// Only the channels that the server has joined, which a GET makes it do.
    pub history: HashMap<String, VecDeque<Value>>,
    /// `METHOD path` of each request, without the query.
    pub requests: Vec<String>,
    /// Each agent's type, channels and passphrase.
    pub agents: HashMap<String, Value>,
    /// The channel and nick of each heartbeat.
    pub presence: Vec<(String, String)>,
    pub resolutions: Value,
    pub prompts: Vec<String>,
    /// What the gateway says next. With nothing left, its provider fails.
    pub completions: VecDeque<String>,
    /// Cuts every stream, and answers 503 to everything.
    pub is_down: bool,
    /// Answers 404 for streams, as behind a proxy that cannot carry them.
    pub lacks_streams: bool,
    /// Holds streams back, so that their queues overflow.
    pub is_congested: bool,
    streams: HashMap<usize, (String, VecDeque<Value>)>,
    irc_port: Option<u16>,
}

pub struct FakeScuttlebot {
    pub state: Arc<Watched<State>>,
    server: Server,
}

impl FakeScuttlebot {
    pub fn start() -> Self {
        let state = Arc::<Watched<State>>::default();
        let shared = state.clone();
        let server = Server::start_raw(move |request, socket| match shared.update(|state| state.answer(&request)) {
            Ok(stream) => {
                stream_to(socket, &shared, stream);
                shared.update(|state| state.streams.remove(&stream));
                None
            }
            Err(response) => Some(response),
        });
        Self { state, server }
    }

    /// Registering an agent then makes an account on that server.
    pub fn with_irc(port: u16) -> Self {
        let fake = Self::start();
        fake.state.lock().irc_port = Some(port);
        fake
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Someone's message in a channel, named without its `#`.
    pub fn say(&self, channel: &str, nick: &str, text: &str) {
        self.state.update(|state| {
            state.history.entry(channel.into()).or_default();
            state.add(channel, nick, text, true);
        });
    }

    /// The texts that `nick` has posted in a channel.
    pub fn posts(&self, channel: &str, nick: &str) -> Vec<String> {
        self.state.lock().posts(channel, nick)
    }

    #[track_caller]
    pub fn wait_post(&self, channel: &str, nick: &str, text: &str) -> String {
        let find = |state: &mut State| state.posts(channel, nick).into_iter().find(|post| post.contains(text));
        let found = self.state.within(DEADLINE, find);
        found.unwrap_or_else(|| panic!("timed out waiting for {text:?} in {channel}: {:#?}", self.state.lock().history))
    }

    /// Waits until a client follows the channel's stream.
    #[track_caller]
    pub fn wait_stream(&self, channel: &str) {
        self.state.until("a stream", |state| state.streams.values().any(|(name, _)| name == channel));
    }

    pub fn count(&self, request: &str) -> usize {
        self.state.lock().requests.iter().filter(|line| line.contains(request)).count()
    }
}

impl Drop for FakeScuttlebot {
    fn drop(&mut self) {
        self.state.update(|state| state.is_down = true);
    }
}

fn stream_to(mut socket: &std::net::TcpStream, state: &Watched<State>, stream: usize) -> Option<()> {
    socket.write_all(b"HTTP/1.1 200 \r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n").ok()?;
    loop {
        let next = state.within(Duration::from_secs(25), |state| match state {
            State { is_down: true, .. } => Some(None),
            State { is_congested: true, .. } => None,
            _ => state.streams.get_mut(&stream)?.1.pop_front().map(Some),
        });
        let event = match next {
            Some(message) => format!("data: {}\n\n", message?),
            None => ": heartbeat\n\n".into(),
        };
        socket.write_all(event.as_bytes()).ok()?;
    }
}

fn error(status: u16, why: &str) -> Response {
    Response::json(status, &json!({ "error": why }))
}

fn plain(status: u16, text: &str) -> Response {
    Response { status, content_type: "text/plain", body: text.into() }
}

impl State {
    fn posts(&self, channel: &str, nick: &str) -> Vec<String> {
        let messages = self.history.get(channel).into_iter().flatten().filter(|message| message["nick"] == nick);
        messages.map(|message| message["text"].as_str().unwrap().to_owned()).collect()
    }

    fn add(&mut self, channel: &str, nick: &str, text: &str, is_from_irc: bool) {
        let Some(history) = self.history.get_mut(channel) else { return };
        // The server's clock is not the client's.
        let now = (Utc::now() - Duration::from_secs(3600)).with_timezone(&FixedOffset::east_opt(7200).unwrap());
        let at = now.to_rfc3339_opts(if is_from_irc { SecondsFormat::Millis } else { SecondsFormat::Nanos }, false);
        let mut message = json!({"at": at, "channel": format!("#{channel}"), "nick": nick, "text": text});
        if is_from_irc {
            message["msgid"] = gemini_shadow::random::name(16).into();
        }
        history.push_back(message.clone());
        history.drain(..history.len().saturating_sub(HISTORY));
        let open = self.streams.values_mut().filter(|(name, queue)| name == channel && queue.len() < STREAM_QUEUE);
        open.for_each(|(_, queue)| queue.push_back(message.clone()));
    }

    /// The number of a new stream, or else the response.
    fn answer(&mut self, request: &Request) -> Result<usize, Response> {
        let url = url::Url::parse(&format!("http://fake{}", request.target)).unwrap();
        let query = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let path: Vec<&str> = url.path_segments().unwrap().collect();
        self.requests.push(format!("{} {}", request.method, url.path()));
        let is_stream = matches!(path[..], ["v1", "channels", _, "stream"]);
        let bearer = request.header("authorization").strip_prefix("Bearer ").map(str::to_owned);
        match if is_stream { query("token") } else { bearer }.as_deref() {
            _ if self.is_down => return Err(plain(503, "unavailable")),
            Some(TOKEN) => {}
            Some(CHAT_TOKEN) if path.get(1) == Some(&"channels") => {}
            Some(CHAT_TOKEN) => return Err(error(403, "insufficient scope")),
            _ => return Err(error(401, "invalid token")),
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let field = |name: &str| body[name].as_str().unwrap_or_default();
        Err(match (request.method.as_str(), &path[..]) {
            (_, ["v1", "channels", channel, ..]) if channel.starts_with("%23") => error(404, "channel not found"),
            ("GET", ["v1", "status"]) => {
                let status =
                    json!({"status": "ok", "uptime": "1s", "agents": self.agents.len(), "started": Utc::now()});
                Response::json(200, &status)
            }
            ("GET", ["v1", "channels", channel, "stream"]) if !self.lacks_streams => {
                self.history.entry((*channel).into()).or_default();
                self.streams.insert(self.requests.len(), ((*channel).into(), VecDeque::new()));
                return Ok(self.requests.len());
            }
            ("GET", ["v1", "channels", channel, "messages"]) => {
                let time = |text: &str| DateTime::parse_from_rfc3339(text).ok();
                let since = query("since").and_then(|since| time(&since));
                let all = self.history.entry((*channel).into()).or_default().iter();
                let newer: Vec<_> = all.filter(|message| time(message["at"].as_str().unwrap()) > since).collect();
                Response::json(200, &json!({ "messages": newer }))
            }
            ("POST", ["v1", "channels", _, "messages"]) if field("text").is_empty() => error(400, "text is required"),
            ("POST", ["v1", "channels", channel, "messages"]) => {
                self.add(channel, field("nick"), field("text"), false);
                plain(204, "")
            }
            ("POST", ["v1", "channels", _, "presence"] | ["v1", "agents", "register"]) if field("nick").is_empty() => {
                error(400, "nick is required")
            }
            ("POST", ["v1", "channels", channel, "presence"]) => {
                self.presence.push(((*channel).into(), field("nick").into()));
                plain(204, "")
            }
            ("POST", ["v1", "agents", "register"]) => self.register(field("nick"), &body),
            (method, ["v1", "agents", nick, rest @ ..]) => self.change_agent(method, nick, rest, &body),
            ("GET", ["v1", "relay", "config"]) => {
                Response::json(200, &json!({"channel_resolutions": self.resolutions}))
            }
            ("POST", ["v1", "llm", "complete"]) => self.complete(field("backend"), field("prompt")),
            _ => plain(404, "404 page not found"),
        })
    }

    fn register(&mut self, nick: &str, body: &Value) -> Response {
        if self.agents.contains_key(nick) {
            return error(409, "already registered");
        }
        if !body["channels"].as_array().into_iter().flatten().all(|name| name.as_str().unwrap().starts_with('#')) {
            return error(500, "registration failed");
        }
        let passphrase = passphrase();
        if let Some(port) = self.irc_port {
            let user = IrcUser::connect(port, nick, None);
            user.say("NickServ", &format!("REGISTER {passphrase} test@test.invalid"));
            user.wait(" 900 ");
            user.quit();
        }
        self.agents
            .insert(nick.into(), json!({"type": body["type"], "channels": body["channels"], "pass": passphrase}));
        Response::json(201, &json!({"credentials": {"nick": nick, "passphrase": passphrase}, "payload": {}}))
    }

    fn change_agent(&mut self, method: &str, nick: &str, rest: &[&str], body: &Value) -> Response {
        let Some(agent) = self.agents.get_mut(nick) else { return error(404, "agent not found") };
        match (method, rest) {
            ("PATCH", []) => agent["channels"] = body["channels"].clone(),
            ("DELETE", []) => _ = self.agents.remove(nick),
            ("POST", ["rotate"]) => {
                let new = passphrase();
                if let Some(port) = self.irc_port {
                    let user = IrcUser::connect(port, "rotation", Some((nick, agent["pass"].as_str().unwrap())));
                    user.say("NickServ", &format!("SET PASSWORD {new}"));
                    user.wait("has been changed");
                    user.quit();
                }
                agent["pass"] = new.as_str().into();
                return Response::json(200, &json!({"nick": nick, "passphrase": new}));
            }
            _ => return plain(405, "method not allowed"),
        }
        plain(204, "")
    }

    fn complete(&mut self, backend: &str, prompt: &str) -> Response {
        self.prompts.push(prompt.into());
        match backend {
            _ if backend.is_empty() || prompt.is_empty() => plain(400, "backend and prompt are required"),
            "gemini" => match self.completions.pop_front() {
                Some(text) => Response::json(200, &json!({ "text": text })),
                None => plain(502, &format!("Post \"https://provider.invalid/?key={PROVIDER_KEY}\": refused")),
            },
            _ => plain(404, "backend not found"),
        }
    }
}

fn passphrase() -> String {
    (0..32).map(|_| format!("{:02x}", rand::random::<u8>())).collect()
}
