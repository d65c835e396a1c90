//! A stand-in for the ShadowBridge relay and one phone, with the real relay's faults.
//!
//! Like the real one it leaves Nagle's algorithm on and writes length and body apart, which is what stalls its acks.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::wait::Watched;

const MAX_FRAME: usize = 1_000_000;
const PLACES: usize = 10;
const HOLD_AFTER_CLOSE: Duration = Duration::from_millis(500);
const ACKED: [&str; 4] = ["approval_dismiss", "notification", "session_complete", "session_end"];

type Responder = Box<dyn FnMut(&Value) -> Option<Value> + Send>;

#[derive(Default)]
struct State {
    /// Delivers `session_start` and `permission_request`, and acks nothing.
    published: bool,
    no_phone: bool,
    frozen: bool,
    stopped: bool,
    idle_limit: Option<Duration>,
    places_taken: usize,
    accepted: usize,
    idle_drops: usize,
    open: Vec<Arc<TcpStream>>,
    slot: Option<Arc<TcpStream>>,
    received: Vec<Value>,
    on_phone: Vec<Value>,
    /// How many of the requests `next_request` has returned.
    requests_seen: usize,
    responder: Option<Responder>,
}

pub struct FakeBridge {
    pub port: u16,
    state: Arc<Watched<State>>,
}

impl FakeBridge {
    /// With a phone connected.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Watched::new(State { idle_limit: Some(Duration::from_secs(30)), ..State::default() }));
        let bridge = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.lock().stopped) {
                let state = state.clone();
                thread::spawn(move || serve(&state, &Arc::new(stream)));
            }
        });
        bridge
    }

    /// A listener written to the frames that gemini-shadow 1.0.0 published.
    pub fn published() -> Self {
        let bridge = Self::start();
        bridge.state.lock().published = true;
        bridge
    }

    /// The whole of a config that uses this relay.
    pub fn config(&self) -> Value {
        let protocol = if self.state.lock().published { "published" } else { "relay" };
        json!({"bridgeHost": "127.0.0.1", "bridgePort": self.port, "bridgeProtocol": protocol})
    }

    /// For connections made from now on.
    pub fn set_idle_limit(&self, limit: Duration) {
        self.state.lock().idle_limit = Some(limit);
    }

    pub fn set_phone(&self, connected: bool) {
        self.state.update(|state| state.no_phone = !connected);
    }

    /// Drops every connection, and thaws.
    pub fn restart(&self) {
        self.state.update(|state| {
            state.open.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
            (state.frozen, state.slot) = (false, None);
        });
    }

    /// Connects as another plugin, and sends this.
    pub fn plugin_sends(&self, message: Value) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.write_all(&framed(message.to_string().as_bytes())).unwrap();
        self.state.until("the relay to read a frame", |state| state.received.contains(&message));
        stream
    }

    /// Has the phone answer each request at once, with whatever this returns.
    pub fn respond(&self, responder: impl FnMut(&Value) -> Option<Value> + Send + 'static) {
        self.state.lock().responder = Some(Box::new(responder));
    }

    /// The phone sends this. It is lost if no plugin holds the slot.
    pub fn send(&self, message: Value) {
        self.state.lock().forward(&message);
    }

    /// Puts bytes on the slot's connection as they are.
    pub fn send_raw(&self, bytes: &[u8]) {
        let _ = self.state.lock().slot.as_deref().expect("a plugin in the slot").write_all(bytes);
    }

    /// The next request to reach the phone.
    #[track_caller]
    pub fn next_request(&self) -> Value {
        self.state.until("a request on the phone", |state| {
            let request = state.on_phone.iter().filter(|message| is_request(message)).nth(state.requests_seen)?.clone();
            state.requests_seen += 1;
            Some(request)
        })
    }

    /// The first message of this type on the phone that has the text in it.
    #[track_caller]
    pub fn wait_for(&self, kind: &str, text: &str) -> Value {
        let matches = |message: &&Value| message["type"] == kind && message.to_string().contains(text);
        self.state.until(&format!("{kind} with {text:?}"), |state| state.on_phone.iter().find(matches).cloned())
    }

    #[track_caller]
    pub fn wait_slot_free(&self) {
        self.state.until("the slot to be free", |state| state.slot.is_none());
    }

    #[track_caller]
    pub fn wait_slot_taken_from(&self, other: &TcpStream) {
        let is_new = |slot: &Arc<TcpStream>| slot.peer_addr().ok() != other.local_addr().ok();
        self.state.until("the slot to change hands", |state| state.slot.as_ref().is_some_and(is_new));
    }

    #[track_caller]
    pub fn wait_idle_drops(&self, count: usize) {
        self.state.until("idle connections to be dropped", |state| state.idle_drops >= count);
    }

    /// All that plugins have sent, delivered or not.
    pub fn received(&self) -> Vec<Value> {
        self.state.lock().received.clone()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().on_phone.iter().filter(|message| is_request(message)).cloned().collect()
    }

    pub fn connections(&self) -> usize {
        self.state.lock().accepted
    }
}

impl Drop for FakeBridge {
    fn drop(&mut self) {
        self.state.lock().stopped = true;
        self.restart();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// An answer in the shape that claude-shadow reads, with the request's id.
pub fn answer(request: &Value, approved: bool, message: &str) -> Value {
    let id = &request["payload"]["approvalId"];
    json!({"type": "approval_response", "payload": {"approvalId": id, "approved": approved, "message": message}})
}

pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

fn is_request(message: &Value) -> bool {
    matches!(message["type"].as_str(), Some("approval_request" | "permission_request"))
}

fn serve(state: &Watched<State>, stream: &Arc<TcpStream>) {
    state.within(Duration::MAX, |state| {
        (state.places_taken + usize::from(!state.no_phone) < PLACES).then(|| state.places_taken += 1)
    });
    state.update(|state| {
        stream.set_read_timeout(state.idle_limit).unwrap();
        state.accepted += 1;
        state.open.push(stream.clone());
    });
    while let Some(body) = read_frame(state, stream) {
        let Ok(message) = serde_json::from_slice(&body) else { continue };
        if !state.update(|state| state.route(stream, message)) {
            state.within(Duration::MAX, |state| !state.frozen);
        }
    }
    let _ = stream.shutdown(Shutdown::Both);
    state.update(|state| {
        state.slot.take_if(|slot| Arc::ptr_eq(slot, stream));
        state.open.retain(|open| !Arc::ptr_eq(open, stream));
    });
    thread::sleep(HOLD_AFTER_CLOSE);
    state.update(|state| state.places_taken -= 1);
}

fn read_frame(state: &Watched<State>, mut stream: &TcpStream) -> Option<Vec<u8>> {
    let mut length = [0; 4];
    match stream.read(&mut length) {
        Ok(4) => {}
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
            state.update(|state| state.idle_drops += 1);
            return None;
        }
        // Also a length that comes in pieces.
        _ => return None,
    }
    let length = Some(u32::from_be_bytes(length) as usize).filter(|length| (1..=MAX_FRAME).contains(length))?;
    let mut body = vec![0; length];
    stream.read_exact(&mut body).ok().map(|()| body)
}

fn write_in_two(mut stream: &TcpStream, message: &Value) {
    let frame = framed(message.to_string().as_bytes());
    let _ = stream.write_all(&frame[..4]).and_then(|()| stream.write_all(&frame[4..]));
}

impl State {
    /// Returns false when the connection's worker is stuck.
    fn route(&mut self, stream: &Arc<TcpStream>, message: Value) -> bool {
        self.received.push(message.clone());
        match message["type"].as_str().unwrap_or_default() {
            "handshake" => {
                self.slot = Some(stream.clone());
                write_in_two(stream, &json!({"type": "handshake_ack", "success": true}));
            }
            _ if self.published => self.deliver(&message),
            "session_start" if message["payload"]["transcriptPath"].as_str().is_none_or(str::is_empty) => {
                self.frozen = true;
                return false;
            }
            kind if kind != "approval_request" && !ACKED.contains(&kind) => {}
            _ if self.frozen => return false,
            "approval_request" => self.deliver(&message),
            kind => {
                self.deliver(&message);
                write_in_two(stream, &json!({"type": "ack", "success": !self.no_phone, "originalType": kind}));
            }
        }
        true
    }

    fn deliver(&mut self, message: &Value) {
        if self.no_phone {
            return;
        }
        self.on_phone.push(message.clone());
        if let Some(reply) = self.responder.as_mut().filter(|_| is_request(message)).and_then(|reply| reply(message)) {
            self.forward(&reply);
        }
    }

    fn forward(&self, message: &Value) {
        self.slot.iter().for_each(|slot| write_in_two(slot, message));
    }
}
