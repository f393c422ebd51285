//! Follows each tmux server, and keeps its `@claude_summary`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use tmux_interface::{RefreshClient, SetHook, TmuxCommand, WaitFor};

use super::Watcher;
use super::records::TMUX_PATIENCE;
use super::sources::{Sender, Wake};
use crate::board::View;
use crate::core::{Agent, Phase, Session, State, Time};
use crate::draw::bar::Bar;
use crate::store::{self, Name, Written};
use crate::sys::{self, child, log};
use crate::tmux::snapshot::{self, Snapshot};
use crate::tmux::{self, Server, Version, dress};
use crate::wake::Changes;

const CHANNEL: &str = "claude-state";
const END: &str = "\u{2063}end";
const HOOKS: &str = "after-set-option after-set-hook after-kill-pane pane-exited pane-died \
    window-linked window-unlinked window-layout-changed window-renamed window-pane-changed \
    session-closed session-renamed session-window-changed \
    client-session-changed client-detached client-resized";
const HOOKS_FROM_3_3: &str = "client-focus-in client-focus-out";
/// For a title that is a witness, and for a user whose first key must release a hook.
const CLOSE_POLL: Duration = Duration::from_millis(200);
/// For labels that hold a window's number: renumbering fires no hook.
const LOOSE_POLL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Followed {
    /// The server has not answered, so nothing more is asked of it until it does.
    pub stalled: bool,
    leaving: Arc<AtomicBool>,
    next_poll: Option<Time>,
    bar: Bar,
    /// The line that we last wrote, and when.
    pushed: Option<(String, Time)>,
    last_input: Time,
}

impl Followed {
    pub fn poll_now(&mut self) {
        self.next_poll = Some(Time(0));
    }

    fn poll_by(&mut self, time: Time) {
        self.next_poll = Some(self.next_poll.map_or(time, |planned| planned.min(time)));
    }

    /// After a visit to one of its records, whose pane was last written at `written`.
    pub fn note(&mut self, result: Result<()>, written: Time, now: Time) {
        self.check(result);
        if now.since(written) < CLOSE_POLL {
            // The write's own hook brings a snapshot, unless a session's hook hides ours.
            self.poll_by(now + CLOSE_POLL);
        }
    }

    fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        if result.as_ref().is_err_and(|error| error.is::<child::TimedOut>()) {
            (self.stalled, self.pushed) = (true, None);
            self.poll_now();
        }
        log::failure(result)
    }
}

fn hook_slots(version: Version) -> impl Iterator<Item = String> {
    let newer = HOOKS_FROM_3_3.split(' ').filter(move |_| version >= Version(3, 3));
    HOOKS.split(' ').chain(newer).map(|name| format!("{name}[77]"))
}

/// A mark for each of our hooks that is missing, then the formats that we add to.
fn extra() -> String {
    let missing = hook_slots(Version::default()).map(|slot| format!("#{{?{slot},,!}}"));
    format!("{}.{}", missing.collect::<String>(), dress::fingerprint())
}

fn signal() -> TmuxCommand<'static> {
    WaitFor::new().woken().channel(CHANNEL).build()
}

/// Each round asks for a snapshot and waits for the next signal in one client, so that no change
/// can fall between the two. Unlike a control client, a waiter does not count as attached.
fn follow(server: &Server, sender: &Sender, leaving: &AtomicBool) -> Result<()> {
    let extra = extra();
    while server.is_current() && !leaving.load(Ordering::Relaxed) {
        let (taken, began) = (sys::now(), Instant::now());
        let chain = snapshot::commands(&extra)
            .into_iter()
            .chain([tmux::print(END), WaitFor::new().channel(CHANNEL).build()]);
        let mut command = server.command(chain);
        let mut client =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut lines = client
            .stdout
            .take()
            .map(|out| BufReader::new(out).split(b'\n'))
            .into_iter()
            .flatten()
            .map_while(Result::ok);
        let mut printed = String::new();
        let complete = lines.any(|line| {
            line == END.as_bytes() || {
                printed += &(String::from_utf8_lossy(&line) + "\n");
                false
            }
        });
        let took = began.elapsed();
        if complete {
            sender.send(Wake::Snapshot(
                server.id.clone(),
                Box::new(Snapshot::parse(&printed, taken)),
            ));
        }
        let said = String::from_utf8_lossy(&client.wait_with_output()?.stderr).into_owned();
        if tmux::is_gone(&anyhow::anyhow!(said)) {
            break;
        }
        // Lets the write that woke us reach the screen first, and bounds our load on the server.
        let rest = (2 * took).clamp(Duration::from_millis(10), CLOSE_POLL);
        std::thread::sleep(if complete { rest } else { CLOSE_POLL });
    }
    Ok(())
}

impl Watcher {
    pub(super) fn follow_server(&mut self, server: Server) {
        if self.followed.contains_key(&server.id) {
            return;
        }
        let followed = Followed::default();
        let (own, sender, leaving) =
            (server.clone(), self.sources.sender(), followed.leaving.clone());
        std::thread::spawn(move || {
            while log::failure(follow(&own, &sender, &leaving)).is_none() {
                std::thread::sleep(LOOSE_POLL);
            }
            sender.send(Wake::ServerGone(own.id));
        });
        self.followed.insert(server.id.clone(), followed);
        self.board.servers.insert(server.id.clone(), View { server, snapshot: None });
    }

    pub(super) fn drop_server(&mut self, id: &str) {
        self.followed.remove(id);
        self.board.servers.remove(id);
        store::unregister(id);
        let names = self
            .board
            .records
            .keys()
            .filter(|name| name.place().is_some_and(|(server, _)| server == id));
        self.due.extend(names.map(|name| (name.clone(), Time(0))));
        self.changed = true;
    }

    pub(super) fn take_snapshot(&mut self, id: &str, snapshot: Snapshot) {
        let (Some(view), Some(followed)) =
            (self.board.servers.get_mut(id), self.followed.get_mut(id))
        else {
            return;
        };
        let old = view.snapshot.as_ref();
        followed.stalled = false;
        if old.is_some_and(|old| old.taken > snapshot.taken) {
            return;
        }
        view.server.pid = snapshot.pid;
        if snapshot.extra.starts_with('!') {
            let set = |slot| {
                SetHook::new()
                    .global()
                    .hook_name(slot)
                    .command(format!("wait-for -S {CHANNEL}"))
                    .build()
            };
            followed.check(
                view.server
                    .run_until(hook_slots(snapshot.version).map(set), child::within(TMUX_PATIENCE)),
            );
        }
        if old.is_none_or(|old| (&old.extra, &old.options) != (&snapshot.extra, &snapshot.options))
        {
            let server = view.server.clone();
            self.dressing.retain(|thread| !thread.is_finished());
            self.dressing.push(std::thread::spawn(move || {
                _ = log::failure(dress::apply(&server, dress::Goal::Keep))
            }));
        }
        for (name, record) in &self.board.records {
            let Some((_, pane_id)) = name.place().filter(|(server, _)| *server == id) else {
                continue;
            };
            let pane = snapshot.panes.get(pane_id);
            let agrees = pane.is_some_and(|pane| {
                !pane.dead
                    && pane.state == record.state()
                    && record.written == Written::Word(pane.state)
                    && Some(pane.pid) == record.shell
            });
            let watched = snapshot.clients_at(pane_id).next().is_some();
            let uses_title = record.sessions.iter().any(|session| session.agent == Agent::Codex);
            if !agrees || watched || uses_title || record.sessions.is_empty() {
                self.due.insert(name.clone(), Time(0));
            }
        }
        self.changed |=
            old.is_none_or(|old| Snapshot { taken: snapshot.taken, ..old.clone() } != snapshot);
        view.snapshot = Some(snapshot);
    }

    pub(super) fn next_poll(&self) -> Option<Time> {
        self.followed.values().filter_map(|followed| followed.next_poll).min()
    }

    pub(super) fn poll_servers(&mut self) {
        let now = sys::now();
        let is_due =
            |followed: &mut Followed| followed.next_poll.take_if(|due| *due <= now).is_some();
        let due: Vec<_> = self
            .followed
            .iter_mut()
            .filter_map(|(id, followed)| is_due(followed).then(|| id.clone()))
            .collect();
        for id in due {
            let (Some(view), Some(followed)) =
                (self.board.servers.get(&id), self.followed.get_mut(&id))
            else {
                continue;
            };
            if followed.stalled {
                // The signal waits in the socket, and brings a snapshot once the server goes on.
                let _ = view.server.run_until([signal()], child::within(Duration::from_millis(50)));
                followed.poll_by(now + LOOSE_POLL);
            } else if view.snapshot.is_some() {
                let taken = Snapshot::take(&view.server, &extra(), child::within(TMUX_PATIENCE));
                if taken.as_ref().is_err_and(tmux::is_gone) {
                    self.drop_server(&id);
                } else if let Some(snapshot) = followed.check(taken) {
                    self.take_snapshot(&id, snapshot);
                    self.plan_polls(now);
                }
            }
        }
    }

    fn plan_polls(&mut self, now: Time) {
        let needs_close_look = |session: &Session| {
            let at_work = session.phase == Phase::Turn
                || session.state() == Some(State::Working)
                || !session.dialogs.is_empty();
            session.holds().any(|hold| hold.hides_dialog)
                || (session.agent == Agent::Codex
                    && at_work
                    && session.state() != Some(State::Idle))
        };
        for (name, _) in self.board.sessions().filter(|(_, session)| needs_close_look(session)) {
            if let Some(followed) =
                name.place().and_then(|(server, _)| self.followed.get_mut(server))
            {
                followed.poll_by(now + CLOSE_POLL);
            }
        }
        for (id, followed) in
            self.followed.iter_mut().filter(|(_, followed)| followed.bar.has_locations)
        {
            let attached = self.board.servers[id]
                .snapshot
                .as_ref()
                .is_some_and(|snapshot| !snapshot.clients.is_empty());
            let shown = followed.pushed.as_ref().is_some_and(|(line, _)| line.contains(':'));
            if attached && shown {
                followed.poll_by(now + LOOSE_POLL);
            }
        }
    }

    /// A user who comes back to a pane that is already on screen fires no hook, but types.
    pub(super) fn check_clients(&mut self) {
        for (id, followed) in &mut self.followed {
            let View { server, snapshot } = &self.board.servers[id];
            let waits = |pane: &str| {
                let front = self
                    .board
                    .records
                    .get(&Name::of_pane(server, pane))
                    .and_then(|record| record.front());
                front.is_some_and(|front| front.state() <= Some(State::Done) && !front.seen)
            };
            let clients = snapshot
                .iter()
                .flat_map(|snapshot| &snapshot.clients)
                .filter(|client| waits(&client.pane));
            let input = clients
                .filter_map(|client| std::fs::metadata(&client.tty).ok()?.accessed().ok())
                .map(Time::from)
                .max();
            if input
                .is_some_and(|input| std::mem::replace(&mut followed.last_input, input) != input)
            {
                followed.poll_now();
            }
        }
    }

    pub(super) fn draw(&mut self) {
        let (rows, now) = (self.board.rows(), sys::now());
        for (id, followed) in self.followed.iter_mut().filter(|(_, followed)| !followed.stalled) {
            let View { server, snapshot: Some(snapshot) } = &self.board.servers[id] else {
                continue;
            };
            let here =
                || rows.iter().filter(|row| row.server.is_some_and(|server| server.id == *id));
            let bar = Bar::new(here(), snapshot, self.modes, now);
            let line = bar.styled(snapshot, None);
            let mut commands = Vec::new();
            // A snapshot from before our write does not count against it.
            let held = match &followed.pushed {
                Some((pushed, at)) if snapshot.taken < *at + Duration::from_secs(1) => pushed,
                _ => &snapshot.summary,
            };
            let rewrite = line != *held;
            commands.extend(rewrite.then(|| tmux::set_global(tmux::SUMMARY, Some(&line))));
            commands.extend(seen_marks(
                here(),
                snapshot,
                self.modes.is_away(),
                self.pings.config().idle_after,
                now,
            ));
            if rewrite || bar != followed.bar {
                let waiting = snapshot.clients.iter().filter(|client| client.runs_summary);
                commands.extend(waiting.map(|client| {
                    RefreshClient::new().status_line().target_client(client.name.clone()).build()
                }));
            }
            followed.bar = bar;
            if rewrite || followed.pushed.is_none() {
                followed.pushed = Some((line, now));
            }
            if !commands.is_empty() {
                followed.check(server.run_until(commands, child::within(TMUX_PATIENCE)));
            }
        }
        self.pings.show_status(&rows, self.modes);
        Changes::announce();
        self.plan_polls(now);
    }

    pub(super) fn leave_servers(&mut self) {
        self.dressing.drain(..).for_each(|thread| _ = thread.join());
        for (id, followed) in &self.followed {
            followed.leaving.store(true, Ordering::Relaxed);
            let view = &self.board.servers[id];
            let version =
                view.snapshot.as_ref().map(|snapshot| snapshot.version).unwrap_or_default();
            let unset = hook_slots(version)
                .map(|slot| SetHook::new().global().unset().hook_name(slot).build());
            let _ = view.server.run_until(unset.chain([signal()]), child::within(TMUX_PATIENCE));
        }
    }
}

/// Brings `@claude_seen` in line, for tabs and borders. For a pane with no record it is the flag itself.
fn seen_marks<'a>(
    rows: impl Iterator<Item = &'a crate::board::Row<'a>>,
    snapshot: &Snapshot,
    away: bool,
    idle_after: Duration,
    now: Time,
) -> Vec<TmuxCommand<'static>> {
    let looked_at = |row: &crate::board::Row, pane| {
        row.owner.is_none()
            && row.state == State::Done
            && !away
            && snapshot.is_looked_at(pane, idle_after, now)
    };
    let seen: Vec<_> = rows
        .filter_map(|row| {
            row.pane_id.filter(|pane| row.in_front && (row.seen() || looked_at(row, *pane)))
        })
        .collect();
    let wrong =
        snapshot.panes.values().filter(|pane| pane.seen != seen.contains(&pane.id.as_str()));
    // The rest follow with the next snapshot: one command takes only so many.
    wrong
        .take(50)
        .map(|pane| tmux::set_pane(&pane.id, tmux::SEEN, (!pane.seen).then_some("1")))
        .collect()
}
