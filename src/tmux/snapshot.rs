//! Everything that we need to know about a server, from one call.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tmux_interface::{ListClients, ListPanes};

use super::command::{
    Command, ENTERED, QUESTION, RESTORE, SEEN, STATE, STATUS_FORMATS, SUMMARY, has_summary,
    new_separator, print,
};
use super::options::Options;
use super::{Server, Version, ceiling, hooks, status_line};
use crate::core::program_status::Entry;
use crate::core::{Attention, PaneFacts, State, Time, WallTime, text};
use crate::sys;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pane {
    pub id: String,
    pub pid: u32,
    pub session: String,
    pub window: u32,
    /// The other sessions that have its window, each with its number there.
    pub links: Vec<(String, u32)>,
    pub index: u32,
    pub window_name: String,
    pub title: String,
    pub state: Option<State>,
    pub seen: bool,
    pub is_question: bool,
    pub is_entered: bool,
    /// No hook of ours tells when its title changes.
    pub is_title_silent: bool,
    /// Its program has ended, and `remain-on-exit` keeps it on screen.
    pub dead: bool,
    pub tty: PathBuf,
    /// What a tmux that reads program status reports has of them.
    pub report: Option<Entry>,
}

impl Pane {
    pub fn location(&self) -> String {
        format!("{}:{}.{}", self.session, self.window, self.index)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Client {
    pub name: String,
    pub tty: String,
    /// It speaks tmux's control mode, as iTerm2 does, and tmux draws nothing on its terminal.
    pub control: bool,
    /// The terminal of the pane that it shows.
    pub pane_tty: String,
    pub pid: u32,
    pub pane: String,
    session: String,
    /// Since when it has shown that pane with the focus, as far as the snapshots tell.
    arrived: Time,
    pub width: usize,
    pub height: usize,
    pub utf8: bool,
    pub focused: bool,
    /// The latest input, as tmux stamped it.
    stamp: WallTime,
    /// The same on our clock.
    pub active: Time,
    /// What the terminal calls itself, and its `TERM`.
    pub terminal: String,
    /// Its status line has `#(claude-state summary)`, which redraws only when told to.
    pub runs_summary: bool,
    /// The most columns that its status line can take without the summary, if there is a limit.
    pub ceiling: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// No later than the moment that tmux answered.
    pub taken: Time,
    pub version: Version,
    pub pid: Option<u32>,
    /// By id, so a pane that is in several sessions is here once.
    pub panes: BTreeMap<String, Pane>,
    /// Those that a person looks through.
    pub clients: Vec<Client>,
    pub options: Options,
    pub summary: String,
    /// `status-right-length`, if the summary is in `status-right`.
    pub room: Option<usize>,
    /// A `!` for each of our hooks that is missing or hidden, then the formats that we add to.
    pub setup: String,
    /// `init` has run in it.
    pub is_set_up: bool,
    /// It ends as soon as no client is connected.
    pub ends_unattached: bool,
}

/// Who takes a snapshot. The watcher also needs [`Snapshot::setup`] and [`Client::ceiling`].
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Command,
    Watcher,
}

/// Each record starts with `separator` and a letter. Any field that a user or a program can fill
/// with text starts with `separator` and a tab.
pub fn commands(reader: Reader, separator: &str) -> [Command; 3] {
    let next = format!("{separator}\t");
    let (setup, ceiling) = match reader {
        Reader::Command => Default::default(),
        Reader::Watcher => (setup_format(), ceiling::fields(&next)),
    };
    let options: Vec<_> = Options::formats().collect();
    let title_hook = hooks::title_hook();
    let server = format!(
        "{separator}S#{{version}}{next}#{{pid}}{next}#{{{SUMMARY}}}{next}#{{status-right}}{next}\
         #{{status-right-length}}{next}#{{?{RESTORE},r,}}#{{?exit-unattached,u,}}{next}{}{next}{setup}",
        options.join(&next)
    );
    let pane = format!(
        "{separator}P#{{pane_id}}\t#{{pane_pid}}\t#{{pane_dead}}\t#{{window_index}}\t#{{pane_index}}\t\
         #{{pane_tty}}\t#{{session_name}}{next}\
         #{{?pane_program_state,#{{pane_program_state}} #{{pane_program_name}} #{{pane_program_message}},}}{next}\
         #{{?{SEEN},s,}}#{{?{QUESTION},q,}}#{{?{ENTERED},e,}}#{{?{title_hook},,t}}{next}#{{{STATE}}}{next}#{{pane_title}}{next}#{{window_name}}"
    );
    let client = format!(
        "{separator}C#{{client_name}}\t#{{client_tty}}\t#{{client_control_mode}}\t#{{pane_tty}}\t\
         #{{client_pid}}\t#{{pane_id}}\t#{{client_width}}x#{{client_height}}\t#{{client_utf8}}\t#{{client_flags}}\t\
         #{{client_activity}}\t#{{m:*claude-state*summary*,{STATUS_FORMATS}}}\t\
         #{{client_termtype}} #{{client_termname}}{next}#{{session_name}}{ceiling}"
    );
    let panes = ListPanes::new().all().format(pane).build();
    [print(&server), panes, ListClients::new().format(client).build()]
}

fn setup_format() -> String {
    let missing = hooks::slots(Version::default()).map(|slot| format!("#{{?{slot},,!}}"));
    format!("{}.{}", missing.collect::<String>(), status_line::fingerprint())
}

impl Snapshot {
    pub fn take(server: &Server, reader: Reader, deadline: Instant) -> Result<Snapshot> {
        let (taken, separator) = (sys::now(), new_separator());
        let printed = server.run_until(commands(reader, &separator), deadline)?;
        Ok(Snapshot::parse(&printed, &separator, taken))
    }

    pub fn parse(printed: &str, separator: &str, taken: Time) -> Snapshot {
        let version = printed.split(separator).nth(1).map_or_default(Version::parse);
        let mut snapshot = Snapshot { taken, version, ..Snapshot::default() };
        let printed = version.unescape(printed);
        let (mut parts, mut panes) = (printed.split(separator).skip(1).peekable(), Vec::new());
        while let Some((kind, first)) = parts.next().and_then(|part| part.split_at_checked(1)) {
            let mut fields = vec![first];
            while let Some(field) = parts.next_if(|part| part.starts_with('\t')) {
                fields.push(&field[1..]);
            }
            if let Some(last) = fields.last_mut() {
                *last = last.trim_suffix('\n');
            }
            match kind {
                "S" => snapshot.read_server(&fields),
                "P" => panes.extend(pane(&fields)),
                _ => snapshot.clients.extend(client(&fields, taken)),
            }
        }
        let (clock, now) = (sys::wall_offset(), sys::now());
        for client in &mut snapshot.clients {
            // A stamp in the future is from before the clock was set back, and its age is unknown.
            let active = Some(clock.to_time(client.stamp)).filter(|active| *active <= now);
            client.active = active.unwrap_or_default();
        }
        panes.into_iter().for_each(|pane| snapshot.add(pane));
        snapshot
    }

    /// A pane that is in several sessions counts as in the one that the user was in last.
    fn add(&mut self, mut pane: Pane) {
        let Some(known) = self.panes.get_mut(&pane.id) else {
            self.panes.insert(pane.id.clone(), pane);
            return;
        };
        let used = |pane: &Pane| {
            self.clients.iter().filter(|it| it.session == pane.session).map(|it| it.active).max()
        };
        if used(&pane) > used(known) {
            std::mem::swap(known, &mut pane);
        }
        known.links.extend(pane.links.into_iter().chain([(pane.session, pane.window)]));
    }

    /// Takes over the times that an earlier snapshot gave to the same input, in case the clock
    /// has stepped since.
    pub fn keep_times_of(&mut self, earlier: &Snapshot) {
        for client in &mut self.clients {
            let known = earlier.clients.iter().find(|known| known.name == client.name);
            let stays =
                |known: &&Client| (&known.pane, known.focused) == (&client.pane, client.focused);
            client.arrived = known.filter(stays).map_or(client.arrived, |known| known.arrived);
            match known {
                Some(known) if known.stamp == client.stamp => client.active = known.active,
                // tmux counts in whole seconds.
                Some(_) if client.active + Duration::from_secs(1) < earlier.taken => {
                    client.active = earlier.taken
                }
                _ => {}
            }
        }
    }

    fn read_server(&mut self, fields: &[&str]) {
        let [_, pid, summary, right, length, flags, options @ .., setup] = fields else {
            return;
        };
        self.pid = pid.parse().ok();
        self.summary = summary.to_string();
        self.room = length.parse().ok().filter(|room| *room > 0 && has_summary(right));
        self.options = Options::new(options.iter().copied());
        (self.is_set_up, self.ends_unattached) = (flags.contains('r'), flags.contains('u'));
        self.setup = setup.to_string();
    }

    pub fn lacks_hook(&self) -> bool {
        self.setup.starts_with('!')
    }

    /// The clients on which tmux draws a status line.
    pub fn drawn_clients(&self) -> impl Iterator<Item = &Client> {
        self.clients.iter().filter(|client| !client.control)
    }

    pub fn live_pane(&self, id: &str) -> Option<&Pane> {
        self.panes.get(id).filter(|pane| !pane.dead)
    }

    pub fn facts(&self, pane: &str) -> Option<PaneFacts> {
        self.panes
            .get(pane)
            .map(|pane| PaneFacts { shell: (!pane.dead).then_some(pane.pid), state: pane.state })
    }

    /// The clients that show this pane, in a terminal that has the focus.
    pub fn clients_at(&self, pane: &str) -> impl Iterator<Item = &Client> {
        self.clients.iter().filter(move |client| client.pane == pane && client.focused)
    }

    pub fn shows(&self, pane: &str) -> bool {
        self.clients_at(pane).next().is_some()
    }

    /// A client that has been untouched for `idle_after` has nobody in front of it.
    pub fn attention(&self, pane: &str, idle_after: Duration, now: Time) -> Attention {
        let last_input = self.clients_at(pane).map(|client| client.active).max();
        let in_use = self.clients_at(pane).filter(|client| now.since(client.active) < idle_after);
        Attention {
            arrived: in_use.map(|client| client.arrived).min(),
            last_input,
            as_of: self.taken,
        }
    }

    /// The client in which the user most likely is: the last used, among those at `pane` if any.
    pub fn likely_client(&self, pane: Option<&str>) -> Option<&Client> {
        self.clients.iter().max_by_key(|client| (Some(client.pane.as_str()) == pane, client.active))
    }
}

fn pane(fields: &[&str]) -> Option<Pane> {
    let [first, report, marks, state, title, window_name] = fields else {
        return None;
    };
    let (mut first, mut report) = (first.splitn(7, '\t'), report.splitn(3, ' '));
    let mut reported = || report.next().unwrap_or_default();
    Some(Pane {
        id: first.next()?.into(),
        pid: first.next()?.parse().unwrap_or(0),
        dead: first.next()? == "1",
        window: first.next()?.parse().ok()?,
        index: first.next()?.parse().ok()?,
        tty: first.next()?.into(),
        report: Entry::root(reported(), reported(), reported()),
        session: first.next()?.into(),
        links: Vec::new(),
        seen: marks.contains('s'),
        is_question: marks.contains('q'),
        is_entered: marks.contains('e'),
        is_title_silent: marks.contains('t'),
        state: State::from_word(state),
        title: title.to_string(),
        window_name: text::line(window_name),
    })
}

/// `None` for a script's control client: it has no terminal, or asks not to be shown anything.
fn client(fields: &[&str], taken: Time) -> Option<Client> {
    let [first, session, line @ ..] = fields else { return None };
    let fields: Vec<_> = first.splitn(12, '\t').collect();
    let [name, tty, control, pane_tty, pid, pane, size, utf8, flags, activity, runs, terminal] =
        fields[..]
    else {
        return None;
    };
    let (control, has_flag) = (control == "1", |flag| flags.split(',').any(|set| set == flag));
    if control && (tty.is_empty() || has_flag("no-output")) {
        return None;
    }
    // A control client's keys come as commands, which tmux does not count as activity.
    let read = control.then(|| std::fs::metadata(tty).ok()?.accessed().ok()).flatten();
    let stamp = WallTime::from_seconds(activity.parse().ok()?);
    Some(Client {
        name: name.into(),
        tty: tty.into(),
        control,
        pane_tty: pane_tty.into(),
        pid: pid.parse().ok()?,
        pane: pane.into(),
        session: session.to_string(),
        arrived: taken,
        width: size.split('x').next()?.parse().ok()?,
        // A control client has none.
        height: size.split('x').nth(1)?.parse().unwrap_or(0),
        utf8: utf8 == "1",
        focused: has_flag("focused"),
        stamp: read.map_or(stamp, |read| stamp.max(read.into())),
        active: Time(0),
        runs_summary: runs == "1",
        ceiling: ceiling::read(line),
        terminal: terminal.into(),
    })
}
