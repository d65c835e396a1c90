//! The two ways to reach scuttlebot, behind the one interface of an IRC client.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::account::Account;
use super::api::{Api, status_of};
use super::follow::Follower;
use crate::config::scuttlebot::Transport;
use crate::irc::{self, Backoff, Client, Event, Line, Login, Wires};

const POST_ATTEMPTS: u32 = 4;

pub fn connect(account: Arc<Account>) -> Client {
    Client::over(account.channels(), |wires| async move {
        match (account.settings.transport, account.api.clone()) {
            (Transport::Http, Some(api)) => over_http(api, account, wires).await,
            _ => irc::keep_connected(wires, |was_rejected| irc_settings(&account, was_rejected)).await,
        }
    })
}

async fn irc_settings(account: &Account, was_rejected: bool) -> Result<irc::Settings> {
    let (settings, nick) = (&account.settings, account.nick.clone());
    let login = Some(Login { account: nick.clone(), password: account.irc_password(was_rejected).await? });
    account.fetch_levels().await;
    let (needs_accounts, lines_per_second) = (!settings.operators.is_empty(), settings.lines_per_second);
    Ok(irc::Settings { endpoint: settings.irc.clone(), nick, login, needs_accounts, lines_per_second })
}

async fn over_http(api: Api, account: Arc<Account>, mut wires: Wires) {
    let mut backoff = Backoff::default();
    // A token that may not register can still chat.
    while let Some(error) = account.register().await.err().filter(|error| status_of(error) != Some(403)) {
        wires.tell(Event::Down { cause: format!("{error:#}"), lasting: true, rejected: false }).await;
        tokio::select! {
            () = tokio::time::sleep(backoff.pause()) => {}
            () = wires.outbox.closed() => return,
        }
    }
    account.fetch_levels().await;

    let (joining, mut joined) = watch::channel(HashSet::<String>::new());
    let mut followers = HashMap::new();
    loop {
        let wanted = wires.channels.borrow_and_update().clone();
        followers.retain(|channel, _| wanted.contains(channel));
        joining.send_modify(|joined| joined.retain(|channel| wanted.contains(channel)));
        for channel in wanted {
            followers.entry(channel.clone()).or_insert_with(|| {
                let follower = Follower::new(api.clone(), account.clone(), wires.clone(), channel, joining.clone());
                AbortOnDropHandle::new(tokio::spawn(follower.run()))
            });
        }
        // The server keeps no post to a channel that nobody has read yet.
        let reachable = joined.borrow_and_update().clone();
        tokio::select! {
            line = wires.outbox.next(|target| reachable.contains(target)) => match line {
                Some(line) => post(&api, &account.nick, line, &wires, &joined).await,
                None => return,
            },
            Ok(()) = wires.channels.changed() => {}
            Ok(()) = joined.changed() => {}
        }
    }
}

async fn post(api: &Api, nick: &str, line: Line, wires: &Wires, joined: &watch::Receiver<HashSet<String>>) {
    let mut backoff = Backoff::default();
    wires.sending(&line).await;
    for attempt in 1..=POST_ATTEMPTS {
        let Err(error) = api.post(&line.target, nick, &line.text).await else { return };
        if attempt == POST_ATTEMPTS || status_of(&error).is_some_and(|status| status < 500 && status != 429) {
            // A card with a line missing must not be finished, or it would count as shown.
            wires.outbox.withdraw(|other| line.tag.is_some() && other.tag == line.tag && other.target == line.target);
            let cause = format!("cannot post in {}: {error:#}", line.target);
            return wires.tell(Event::Muted { channel: line.target, cause }).await;
        }
        tokio::time::sleep(backoff.pause()).await;
        // In an outage other text waits, and cards are posted anew after it.
        if !joined.borrow().contains(&line.target) {
            return wires.outbox.put_back(line);
        }
    }
}
