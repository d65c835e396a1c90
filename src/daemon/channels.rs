//! Keeps the running channels in step with the config.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::GRACE;
use crate::channel::{Channel, Shared};
use crate::config::Config;
use crate::hub::{Event, Hub, Link};

#[derive(Default)]
pub(super) struct Running(Vec<Started>);

struct Started {
    channel: Channel,
    link: Link,
    task: JoinHandle<()>,
}

impl Running {
    pub fn apply(&mut self, config: &Config, hub: &Arc<Hub>, shared: &Arc<Shared>) {
        let wanted = Channel::configured(config);
        let mut outdated: Vec<Started> = self.0.extract_if(.., |started| !wanted.contains(&started.channel)).collect();
        for channel in wanted {
            if self.0.iter().any(|started| started.channel == channel) {
                continue;
            }
            // Attached before the old one is detached, so that no pending request finds nobody there.
            let (link, mut events) = hub.attach(channel.name(), channel.takes_cards());
            let predecessor =
                outdated.extract_if(.., |old| old.channel.name() == channel.name()).next().map(Started::stop);
            let (settings, reporter, shared) = (channel.clone(), link.clone(), shared.clone());
            let task = tokio::spawn(async move {
                if let Some(predecessor) = predecessor {
                    predecessor.await;
                }
                let Err(error) = settings.run(reporter.clone(), &mut events, shared).await else { return };
                // It stays attached, so that `status` shows the fault and calls are not simply left ungated.
                let fault = format!("{error:#}");
                reporter.report_fault(&fault);
                while let Some(event) = events.next().await {
                    if let Event::Opened(card) = event {
                        reporter.cannot_show(&card, &fault);
                    }
                }
            });
            self.0.push(Started { channel, link, task });
        }
        outdated.into_iter().for_each(|started| _ = tokio::spawn(started.stop()));
    }

    pub fn stop_all(&mut self) -> impl Future<Output = ()> + use<> {
        let stopping: Vec<_> = self.0.drain(..).map(|started| tokio::spawn(started.stop())).collect();
        async move {
            for channel in stopping {
                let _ = channel.await;
            }
        }
    }
}

impl Started {
    /// Detaches at once. The future gives the channel a moment to send what it holds.
    fn stop(mut self) -> impl Future<Output = ()> {
        self.link.detach();
        async move {
            let _ = tokio::time::timeout(GRACE, &mut self.task).await;
            self.task.abort();
        }
    }
}
