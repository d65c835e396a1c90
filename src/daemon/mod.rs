//! The resident daemon: one for each home, started by the first client that needs it.

mod channels;
mod commands;
pub mod keeper;
mod lock;
mod server;
mod settings;
mod upkeep;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use commands::Checked;

use crate::channel::{Shared, scuttlebot};
use crate::config::{self, Config, Install, Variables};
use crate::feed;
use crate::gemini::gate::Gate;
use crate::hub::{Hub, Ruling};
use crate::operator::Operator;
use crate::paths::Paths;
use crate::platform::{self, Listener};
use crate::store::Store;

/// How long a stopping daemon gives its clients, and then its channels, to finish.
const GRACE: Duration = Duration::from_secs(2);

struct Daemon {
    paths: Paths,
    in_background: bool,
    hub: Arc<Hub>,
    gate: Gate,
    shared: Arc<Shared>,
    settings: Mutex<settings::Source>,
    channels: Mutex<channels::Running>,
    ending: watch::Sender<Option<Ending>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// Waiting requests go back to the desk.
    Stop,
    /// Clients send their requests again, to the daemon that asked for this one's place.
    HandOver,
    /// Likewise, to a newer build.
    Upgrade,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Starter {
    /// In a terminal.
    User,
    /// A hook or a command, in case no other daemon runs.
    Client,
    /// The login service's [`keeper`].
    Keeper,
}

/// A daemon in the background takes nothing from its environment, which a hook's repository may have filled.
pub fn run(paths: Paths, starter: Starter, env_file: Option<PathBuf>) -> Result<ExitCode> {
    let in_background = starter != Starter::User;
    let mut variables = if in_background { Variables::default() } else { Variables::of_this_process() };
    if let Some(file) = env_file {
        let file = std::path::absolute(file)?.to_string_lossy().into_owned();
        variables.0.insert(config::Operator::ENV_FILE_VARIABLE.into(), file);
    }
    if !in_background {
        ensure_started_by_user()?;
        Config::load(&paths.config(), &variables)?;
    }
    let released = if starter == Starter::Keeper { keeper::released() } else { CancellationToken::new() };
    let Some(_lock) = lock::take(&paths, starter, &released)? else { return Ok(ExitCode::SUCCESS) };
    feed::start(paths.log(), !in_background, Config::default().feed);
    std::panic::set_hook(Box::new(|panic| feed::error("panic", panic).emit()));
    let runtime = platform::runtime()?;
    let result = runtime.block_on(serve(paths, variables, starter, released));
    runtime.shutdown_background();
    Ok(match result.inspect_err(|error| feed::error("daemon_failed", error).emit())? {
        Ending::HandOver if starter == Starter::Keeper => keeper::HANDED_OVER.into(),
        Ending::Upgrade if starter == Starter::Keeper => keeper::OUTDATED.into(),
        _ => ExitCode::SUCCESS,
    })
}

pub fn ensure_started_by_user() -> Result<()> {
    ensure!(
        !crate::gemini::launch::descends_from_gemini(std::process::id()),
        "a command that Gemini runs may not start the daemon or change its service; use a terminal of your own"
    );
    Ok(())
}

async fn serve(paths: Paths, variables: Variables, starter: Starter, released: CancellationToken) -> Result<Ending> {
    let termination = platform::termination()?;
    let daemon = Daemon::start(paths, variables, starter != Starter::User)?;
    let (fleet, fleet_task) = scuttlebot::Fleet::start(daemon.hub.clone());
    let socket = daemon.paths.socket();
    let listener = Listener::bind(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    if starter == Starter::Client {
        platform::report_ready()?;
    }
    feed::info("daemon_start").with("version", env!("CARGO_PKG_VERSION")).with("pid", std::process::id()).emit();
    tokio::spawn(daemon.clone().watch_files());
    tokio::spawn(daemon.clone().tidy());
    tokio::spawn(daemon.clone().report_repairs());

    let clients = TaskTracker::new();
    // A task of its own, which wakes more cheaply than this one.
    let accepting = tokio::spawn(daemon.clone().accept(listener, clients.clone()));
    let ending = tokio::select! {
        () = termination => Ending::Stop,
        () = released.cancelled() => Ending::Stop,
        ending = daemon.ended() => ending,
    };
    daemon.end(ending);
    let operator_deadline = tokio::time::Instant::now() + 2 * GRACE;
    let stop_operator = || tokio::time::timeout_at(operator_deadline, daemon.shared.operator.stop());
    if ending == Ending::Stop {
        // While we still listen: the last hook of a Gemini of ours would otherwise start the next daemon.
        let _ = stop_operator().await;
    }
    let _ = std::fs::remove_file(&socket);
    accepting.abort();
    if ending == Ending::Stop {
        daemon.hub.release(&Ruling::Unreachable("the daemon was stopped".into()).into(), |_| true);
    }
    clients.close();
    let _ = tokio::join!(tokio::time::timeout(GRACE, clients.wait()), stop_operator());
    let channels = daemon.channels.lock().stop_all();
    fleet.detach();
    let _ = tokio::join!(channels, tokio::time::timeout(GRACE, fleet_task));
    feed::info("daemon_stop").emit();
    Ok(ending)
}

impl Daemon {
    fn start(paths: Paths, variables: Variables, in_background: bool) -> Result<Arc<Self>> {
        let install = Install::load(&paths)?;
        let store = Store::open(&install.store())?;
        let own = vec![
            paths.config(),
            paths.log(),
            paths.runtime(),
            paths.extension(),
            paths.stamp_policy(),
            config::Scuttlebot::default_file(paths.home()),
            install.state_dir,
        ];
        let hub = Hub::new(store, paths.home().to_owned(), own)?;
        let gate = Gate::new(hub.clone(), paths.clone())?;
        let started_in = std::env::current_dir().ok().filter(|_| !in_background);
        let operator = Operator::start(hub.clone(), gate.stamps.clone(), paths.clone(), started_in)?;
        let daemon = Arc::new(Self {
            gate,
            settings: Mutex::new(settings::Source::new(variables)),
            channels: Mutex::default(),
            shared: Arc::new(Shared { operator, pairing: Default::default() }),
            ending: watch::Sender::new(None),
            paths,
            in_background,
            hub,
        });
        daemon.refresh_settings();
        daemon.hub.await_end_of_stay();
        Ok(daemon)
    }

    /// The first ending stands.
    fn end(&self, ending: Ending) {
        self.ending.send_modify(|present| _ = present.get_or_insert(ending));
    }

    async fn ended(&self) -> Ending {
        let mut ending = self.ending.subscribe();
        ending.wait_for(Option::is_some).await.ok().and_then(|ending| *ending).unwrap_or(Ending::Stop)
    }
}
