//! Everything that we need to know about a server, from one call.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use tmux_interface::{ListClients, ListPanes, TmuxCommand};

use super::options::Options;
use super::{SEEN, STATE, STATUS_FORMATS, SUMMARY, Server, Version, print};
use crate::core::{State, Time, WallTime, text};
use crate::sys::{self, clock};

/// Each record starts with one of these. Window names can hold newlines, so a line is not enough.
const RECORD: &str = "\u{2063}cs";
/// Between the values of options, which can hold tabs.
const BETWEEN: &str = "\u{2063}";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pane {
    pub id: String,
    pub pid: u32,
    pub session: String,
    pub window: u32,
    pub index: u32,
    pub window_name: String,
    pub title: String,
    pub state: Option<State>,
    pub seen: bool,
    /// Its program has ended, and `remain-on-exit` keeps it on screen.
    pub dead: bool,
}

impl Pane {
    pub fn location(&self) -> String {
        format!("{}:{}.{}", self.session, self.window, self.index)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Client {
    pub name: String,
    pub tty: String,
    pub pid: u32,
    pub pane: String,
    pub width: usize,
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
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// No later than the moment that tmux answered.
    pub taken: Time,
    pub version: Version,
    pub pid: Option<u32>,
    /// By id, so a pane that is in several sessions is here once.
    pub panes: BTreeMap<String, Pane>,
    /// Without control clients: nobody looks through those.
    pub clients: Vec<Client>,
    pub options: Options,
    pub summary: String,
    /// `status-right-length`, if the summary is in `status-right`.
    pub room: Option<usize>,
    /// The values of the extra formats that were asked for.
    pub extra: String,
}

pub fn commands(extra: &str) -> [TmuxCommand<'static>; 3] {
    let options: Vec<_> = Options::formats().collect();
    let server = format!(
        "{RECORD}S#{{version}}{BETWEEN}#{{pid}}{BETWEEN}#{{{SUMMARY}}}{BETWEEN}\
         #{{?#{{m:*claude?s*ummary*,#{{status-right}}}},#{{status-right-length}},}}{BETWEEN}{}{BETWEEN}{extra}",
        options.join(BETWEEN)
    );
    let pane = format!(
        "{RECORD}P#{{pane_id}}\t#{{pane_pid}}\t#{{pane_dead}}\t#{{window_index}}\t#{{pane_index}}\t\
         #{{session_name}}\t#{{{SEEN}}}\t#{{{STATE}}}\t#{{pane_title}}\t#{{window_name}}"
    );
    let client = format!(
        "{RECORD}C#{{client_control_mode}}\t#{{client_name}}\t#{{client_tty}}\t#{{client_pid}}\t#{{pane_id}}\t\
         #{{client_width}}\t#{{client_utf8}}\t#{{client_flags}}\t#{{client_activity}}\t\
         #{{m:*claude-state*summary*,{STATUS_FORMATS}}}\t\
         #{{client_termtype}} #{{client_termname}}"
    );
    [
        print(&server),
        ListPanes::new().all().format(pane).build(),
        ListClients::new().format(client).build(),
    ]
}

impl Snapshot {
    pub fn take(server: &Server, extra: &str, deadline: Instant) -> Result<Snapshot> {
        let taken = sys::now();
        Ok(Snapshot::parse(&server.run_until(commands(extra), deadline)?, taken))
    }

    pub fn parse(printed: &str, taken: Time) -> Snapshot {
        let mut snapshot = Snapshot { taken, ..Snapshot::default() };
        for record in printed.split(RECORD) {
            let record = record.strip_suffix('\n').unwrap_or(record);
            match record.split_at_checked(1) {
                Some(("S", fields)) => snapshot.read_server(fields),
                Some(("P", fields)) => {
                    if let Some(pane) = pane(&snapshot.version.unescape(fields)) {
                        snapshot.panes.entry(pane.id.clone()).or_insert(pane);
                    }
                }
                Some(("C", fields)) => snapshot.clients.extend(client(fields)),
                _ => {}
            }
        }
        let (clock, now) = (clock::offset(), sys::now());
        for client in &mut snapshot.clients {
            // A stamp in the future is from before the clock was set back, and its age is unknown.
            let active = Some(clock.to_time(client.stamp)).filter(|active| *active <= now);
            client.active = active.unwrap_or_default();
        }
        snapshot
    }

    /// Takes over the times that an earlier snapshot gave to the same input, in case the clock
    /// has stepped since.
    pub fn keep_times_of(&mut self, earlier: &Snapshot) {
        for client in &mut self.clients {
            match earlier.clients.iter().find(|known| known.name == client.name) {
                Some(known) if known.stamp == client.stamp => client.active = known.active,
                // tmux counts in whole seconds.
                Some(_) if client.active + Duration::from_secs(1) < earlier.taken => {
                    client.active = earlier.taken
                }
                _ => {}
            }
        }
    }

    fn read_server(&mut self, fields: &str) {
        self.version = Version::parse(fields.split(BETWEEN).next().unwrap_or_default());
        let fields = self.version.unescape(fields);
        let mut fields = fields.split(BETWEEN).skip(1);
        self.pid = fields.next().and_then(|pid| pid.parse().ok());
        self.summary = fields.next().unwrap_or_default().into();
        self.room = fields.next().and_then(|room| room.parse().ok()).filter(|room| *room > 0);
        self.options = Options::new(fields.by_ref());
        self.extra = fields.collect();
    }

    pub fn live_pane(&self, id: &str) -> Option<&Pane> {
        self.panes.get(id).filter(|pane| !pane.dead)
    }

    /// The clients that show this pane, in a terminal that has the focus.
    pub fn clients_at(&self, pane: &str) -> impl Iterator<Item = &Client> {
        self.clients.iter().filter(move |client| client.pane == pane && client.focused)
    }

    /// A client that has been untouched for `idle_after` has nobody in front of it.
    pub fn is_looked_at(&self, pane: &str, idle_after: Duration, now: Time) -> bool {
        self.clients_at(pane).any(|client| now.since(client.active) < idle_after)
    }

    /// The client in which the user most likely is: the last used, among those at `pane` if any.
    pub fn likely_client(&self, pane: Option<&str>) -> Option<&Client> {
        self.clients.iter().max_by_key(|client| (Some(client.pane.as_str()) == pane, client.active))
    }
}

fn pane(fields: &str) -> Option<Pane> {
    let mut fields = fields.splitn(10, '\t');
    Some(Pane {
        id: fields.next()?.into(),
        pid: fields.next()?.parse().unwrap_or(0),
        dead: fields.next()? == "1",
        window: fields.next()?.parse().ok()?,
        index: fields.next()?.parse().ok()?,
        session: fields.next()?.into(),
        seen: fields.next()? == "1",
        state: State::from_word(fields.next()?),
        title: fields.next()?.into(),
        window_name: text::line(fields.next()?),
    })
}

fn client(fields: &str) -> Option<Client> {
    let mut fields = fields.strip_prefix("0\t")?.splitn(10, '\t');
    Some(Client {
        name: fields.next()?.into(),
        tty: fields.next()?.into(),
        pid: fields.next()?.parse().ok()?,
        pane: fields.next()?.into(),
        width: fields.next()?.parse().ok()?,
        utf8: fields.next()? == "1",
        focused: fields.next()?.split(',').any(|flag| flag == "focused"),
        stamp: WallTime::from_seconds(fields.next()?.parse().ok()?),
        active: Time(0),
        runs_summary: fields.next()? == "1",
        terminal: fields.next()?.into(),
    })
}
