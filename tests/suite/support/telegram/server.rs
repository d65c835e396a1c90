//! From an HTTP request to its answer: the token, injected faults, downloads and the waiting of a long poll.

use std::time::Duration;

use serde_json::{Value, json};

use super::http::{Request, Response};
use super::params::Params;
use super::state::{Refusal, State};
use super::wait::Watched;
use super::{methods, schema};

#[derive(Clone, Debug)]
pub enum Fault {
    /// An API error, by its code and description.
    Error(u16, &'static str),
    /// A 429 that asks for this many seconds.
    RetryAfter(u32),
    /// A 502 whose body is no JSON.
    BadGateway,
    /// No answer until `heal`.
    Hang,
    /// The connection closes, and the call has no effect.
    Disconnect,
    /// The call takes effect, and then the connection closes.
    LoseAnswer,
}

pub fn handle(state: &Watched<State>, token: &str, request: &Request) -> Option<Response> {
    if let Some(path) = request.target.strip_prefix(&format!("/file/bot{token}/files/")) {
        return download(state, path);
    }
    let Some(call) = request.target.strip_prefix(&format!("/bot{token}/")) else {
        return Some(Refusal::new(401, "Unauthorized").response());
    };
    let method = call.split('?').next()?;
    let params = match Params::read(request).and_then(|params| schema::check(method, &params).map(|()| params)) {
        Ok(params) => params,
        Err(refusal) => return Some(respond(state, method, Err(refusal))),
    };
    let fault = state.update(|state| {
        state.calls.push((method.into(), params.values.clone()));
        state.take_fault(method)
    });
    match fault {
        Some(Fault::LoseAnswer) => perform(state, method, &params).and(None),
        Some(fault) => inject(state, fault),
        None => perform(state, method, &params),
    }
}

fn perform(state: &Watched<State>, method: &str, params: &Params) -> Option<Response> {
    if method == "getUpdates" {
        return poll(state, params);
    }
    Some(respond(state, method, state.update(|state| methods::call(state, method, params))))
}

fn poll(state: &Watched<State>, params: &Params) -> Option<Response> {
    let poll = match state.update(|state| state.begin_poll(params)) {
        Ok(poll) => poll,
        Err(refusal) => return Some(respond(state, "getUpdates", Err(refusal))),
    };
    let ended = state.within(poll.timeout, |state| match state.poll_outcome(&poll) {
        Some(outcome) => Some(Ok(outcome)),
        None if state.closed => Some(Err(Fault::Disconnect)),
        None => state.take_fault("getUpdates").map(Err),
    });
    match ended.unwrap_or(Ok(Ok(json!([])))) {
        Ok(outcome) => Some(respond(state, "getUpdates", outcome)),
        Err(fault) => inject(state, fault),
    }
}

/// Faults reach downloads under the method name `download`.
fn download(state: &Watched<State>, id: &str) -> Option<Response> {
    if let Some(fault) = state.update(|state| state.take_fault("download")) {
        return inject(state, fault);
    }
    Some(match state.lock().files.get(id) {
        Some(bytes) => Response { status: 200, content_type: "application/octet-stream", body: bytes.clone() },
        None => Refusal::new(404, "Not Found").response(),
    })
}

fn respond(state: &Watched<State>, method: &str, outcome: Result<Value, Refusal>) -> Response {
    match outcome {
        Ok(result) => Response::json(200, &json!({"ok": true, "result": result})),
        Err(refusal) => {
            if refusal.is_violation {
                state.lock().violations.push(format!("{method}: {}", refusal.description));
            }
            refusal.response()
        }
    }
}

fn inject(state: &Watched<State>, fault: Fault) -> Option<Response> {
    match fault {
        Fault::Error(code, description) => Some(Refusal::new(code, description).response()),
        Fault::RetryAfter(seconds) => {
            let mut body = Refusal::new(429, &format!("Too Many Requests: retry after {seconds}")).body();
            body["parameters"] = json!({"retry_after": seconds});
            Some(Response::json(429, &body))
        }
        Fault::BadGateway => {
            Some(Response { status: 502, content_type: "text/html", body: "<h1>502 Bad Gateway</h1>".into() })
        }
        Fault::Hang => {
            let healings = state.lock().healings;
            state.within(Duration::MAX, |state| state.closed || state.healings != healings);
            None
        }
        Fault::Disconnect | Fault::LoseAnswer => None,
    }
}
