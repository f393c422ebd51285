//! What a hook does with its report: the record, then the pane, then the watcher.

use std::io::ErrorKind;
use std::time::Instant;

use anyhow::Result;

use super::reconcile::{publish, refresh};
use super::store::{self, Locked};
use super::watcher_link::{self, Request};
use super::{Arrival, Heard};
use crate::agent::Look;
use crate::core::{Life, Report, Session, Written};
use crate::sys::{self, log};

/// Records a report and shows the result in the pane. `then` may add to the session before that.
pub fn hear(
    mut arrival: Arrival,
    report: Report,
    deadline: Instant,
    then: impl FnOnce(&mut Session),
) -> Result<()> {
    let name = arrival.key().record;
    let changes_state = report.event.changes_state() && !report.is_overheard;
    if !changes_state && !name.exists() {
        return Ok(());
    }
    let mut locked = match Locked::open(&name, deadline) {
        Err(error) if error.kind() != ErrorKind::WouldBlock => {
            log::write(format_args!("cannot open a record: {error}"));
            // With no watcher, nobody would see the registry change after this hook.
            arrival.identity.registry.take_if(|_| !watcher_link::is_running());
            Locked::in_memory(&name)
        }
        opened => opened?,
    };
    if locked.blank && !changes_state {
        return Ok(());
    }
    let server = arrival.place.as_ref().map(|place| place.server.clone());
    let unregistered = server
        .as_ref()
        .is_some_and(|server| locked.blank && log::failure(store::register(server)).is_none());
    // If it has exited or been suspended since, the watcher either has said so or is about to.
    let known = locked.record.session(arrival.identity.process);
    let running = known.filter(|known| known.life() == Life::Running).and_then(|it| it.process());
    let (heard, before) = (Heard { arrival, report, at: sys::now() }, locked.record.clone());
    heard.clone().apply(&mut locked.record).map(then);
    let again = refresh(&mut locked.record, Look { running, ..Look::at(heard.at) });
    // The watcher writes the pane together with the bar, which is sooner, and is drawn only once.
    let is_known = !locked.blank && matches!(locked.record.written, Written::Word(_));
    if is_known
        && server.is_some()
        && locked.needs_write()
        && locked.save().is_ok()
        && watcher_link::is_running()
    {
        drop(locked);
        watcher_link::notify_and_wait(&name);
        locked = Locked::open(&name, deadline)?;
        // It may have removed the record of a session that has ended.
        if locked.blank {
            locked.remove();
            return Ok(());
        }
        return publish(&mut locked, server.as_ref(), deadline);
    }
    let published = publish(&mut locked, server.as_ref(), deadline);
    if locked.unsaved || unregistered {
        return watcher_link::deliver(Request::Unsaved(Box::new(heard)), deadline).and(published);
    }
    let has_news = again.is_some() || locked.record.has_news_since(before);
    drop(locked);
    // The watcher's round goes over every session, and costs more than this hook does.
    if has_news {
        watcher_link::notify(&name)
    } else {
        watcher_link::ensure_watcher()
    }
    published
}
