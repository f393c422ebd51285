//! The link to one host. It has a thread of its own, which connects, reads, and connects again.

use std::collections::HashMap;
use std::io::{PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::process::ChildStdin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags};

use super::sources::{Sender, Wake};
use crate::core::{Skew, Time, text};
use crate::hosts::protocol::{
    self, Action, FarPing, FromFar, FromNear, Hello, Id, Request, Response,
};
use crate::hosts::{Connection, Draft, Host, HostName, Status, Trouble, Way};
use crate::sessions::login_variables;
use crate::sys::{self, child, log, notes, socket};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// After a refusal: a server may ban an address that keeps trying.
const LASTING_PAUSE: Duration = Duration::from_mins(5);
/// A link that has held for this long starts the pauses anew.
const STEADY: Duration = Duration::from_secs(10);
/// A request that takes longer to get there is not carried out.
const REQUEST_LASTS: Duration = Duration::from_secs(5);
const UNCONFIRMED: &str = "so it may or may not have been done";

type Outcome = Result<Response, String>;

pub struct State {
    pub host: Host,
    /// The pings that stand, by tag.
    pub pings: HashMap<Id, Arc<FarPing>>,
    /// From its latest sign of life.
    pub clock: Skew,
    /// Counts the links that were made.
    pub generation: u64,
    /// It has asked where the user is.
    pub asks_presence: bool,
    /// The watcher has yet to look at a change.
    pub has_news: bool,
    /// Its sessions' times are converted with this one, which stays the same from link to link.
    skew: Skew,
    heard: Time,
    input: Option<ChildStdin>,
    requests: u64,
    awaited: HashMap<u64, mpsc::Sender<Outcome>>,
    /// A byte on it ends a pause, and closing it ends the link.
    bell: Option<PipeWriter>,
}

pub struct Link(pub Mutex<State>);

impl Link {
    pub fn start(name: HostName, way: Way, sender: Sender) -> std::io::Result<Arc<Link>> {
        let (bell, rope) = std::io::pipe()?;
        rustix::fs::fcntl_setfl(&rope, rustix::fs::OFlags::NONBLOCK)?;
        let link = Arc::new(Link(Mutex::new(State {
            host: Host::new(name.clone(), way.clone()),
            pings: HashMap::new(),
            clock: Skew::default(),
            generation: 0,
            asks_presence: false,
            has_news: true,
            skew: Skew::default(),
            heard: Time(0),
            input: None,
            requests: 0,
            awaited: HashMap::new(),
            bell: Some(rope),
        })));
        let own = link.clone();
        std::thread::Builder::new().spawn(move || own.keep_up(&name, &way, &bell, &sender))?;
        Ok(link)
    }

    pub fn end(&self) {
        let mut state = self.0.lock();
        (state.bell, state.input) = (None, None);
    }

    /// Connects at once if it is pausing, and notices if it has been silent during a sleep.
    pub fn hurry(&self) {
        let _ = self.0.lock().bell.as_mut().map(|bell| bell.write(b"."));
    }

    /// The machine may have just woken, before the thread has noticed.
    pub fn host(&self) -> Host {
        let state = self.0.lock();
        let is_silent =
            state.host.is_linked() && sys::now().since(state.heard) > protocol::LONGEST_SILENCE;
        let lost = is_silent.then(|| Status::OutOfReach(Trouble::passing("it does not answer")));
        Host { status: lost.unwrap_or(state.host.status.clone()), ..state.host.clone() }
    }

    /// Waits for the response.
    pub fn ask(&self, session: Id, action: Action) -> Outcome {
        let (host, patience, (sender, outcome)) = (self.host(), action.patience(), mpsc::channel());
        host.absence().map_or(Ok(()), Err)?;
        let number = self.0.lock().request(session, action, Some(sender));
        let outcome = outcome.recv_timeout(patience);
        self.0.lock().awaited.remove(&number);
        outcome.unwrap_or_else(|_| Err(format!("{} has not answered, {UNCONFIRMED}", host.name)))
    }

    fn keep_up(&self, name: &HostName, way: &Way, bell: &PipeReader, sender: &Sender) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = sys::now();
            let status = self.follow(name, way, bell, sender).unwrap_or_else(Status::OutOfReach);
            let mut state = self.0.lock();
            if state.host.is_linked() && sys::now().since(began) > STEADY {
                pause = FIRST_PAUSE;
            }
            let is_passing = matches!(status, Status::OutOfReach(Trouble { fix: None, .. }));
            (state.input, state.awaited) = Default::default();
            if std::mem::replace(&mut state.host.status, status) != state.host.status {
                state.tell(sender);
            }
            drop(state);
            let deadline = child::within(if is_passing { pause } else { LASTING_PAUSE });
            pause = (2 * pause).min(LONGEST_PAUSE);
            if child::readable(&mut [PollFd::new(bell, PollFlags::IN)], deadline) {
                if rustix::io::read(bell, &mut [0; 4096]) == Ok(0) {
                    return;
                }
                pause = FIRST_PAUSE;
            }
        }
    }

    /// Returns when there is no link any more.
    fn follow(
        &self,
        name: &HostName,
        way: &Way,
        bell: &PipeReader,
        sender: &Sender,
    ) -> Result<Status, Trouble> {
        let (mut connection, input, hello) =
            Connection::open(name, way, login_variables::current(), Some(bell.as_fd()))?;
        if hello.machine == Id::of_this_machine() {
            return Ok(Status::ThisMachine);
        }
        let (skew, mut input) = (steady_skew(name, &hello), Some(input));
        let (mut draft, mut heard) = (Draft::default(), sys::now());
        loop {
            let (told, bytes) = connection.next(heard + protocol::LONGEST_SILENCE)?;
            let FromFar::Now(now) = told else {
                self.take(told, bytes, skew, &mut draft, sender)?;
                continue;
            };
            heard = sys::now();
            let mut state = self.0.lock();
            (state.heard, state.clock) = (heard, Skew::between(heard, now));
            if let Some(input) = input.take() {
                draft.has_changed = true;
                (state.input, state.skew, state.generation) =
                    (Some(input), skew, state.generation + 1);
                let is_plain = hello.program.starts_with('/')
                    && hello.program.len() < 256
                    && hello
                        .program
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "/._+-".contains(c));
                let program = if is_plain { hello.program.clone() } else { "claude-state".into() };
                let (status, machine, version) =
                    (Status::Linked, Some(hello.machine.clone()), connection.version.clone());
                state.host = Host {
                    status,
                    machine,
                    version,
                    program,
                    ..Host::new(name.clone(), way.clone())
                };
            }
            if std::mem::take(&mut draft.has_changed) {
                (state.host.sessions, state.host.terminals) =
                    (draft.sessions.clone(), draft.terminals.clone());
                state.pings = draft.pings.clone();
                state.tell(sender);
            }
        }
    }

    fn take(
        &self,
        told: FromFar,
        bytes: usize,
        skew: Skew,
        draft: &mut Draft,
        sender: &Sender,
    ) -> Result<(), Trouble> {
        match told {
            FromFar::Response(number, outcome) => {
                let outcome = outcome.map(Response::made_harmless).map_err(|why| text::line(&why));
                self.0.lock().awaited.remove(&number).map(|asker| asker.send(outcome));
            }
            FromFar::WhoIsThere => {
                let mut state = self.0.lock();
                state.asks_presence = true;
                state.tell(sender);
            }
            change => draft.apply(change, bytes, skew)?,
        }
        Ok(())
    }
}

impl State {
    fn tell(&mut self, sender: &Sender) {
        if !std::mem::replace(&mut self.has_news, true) {
            sender.send(Wake::Hosts);
        }
    }

    /// A far side that has stopped reading loses its input, and with that ends the link.
    pub fn send(&mut self, message: &FromNear) {
        self.input.take_if(|input| input.write_all(&socket::json_line(message)).is_err());
    }

    /// Returns its number.
    pub fn request(
        &mut self,
        session: Id,
        action: Action,
        asker: Option<mpsc::Sender<Outcome>>,
    ) -> u64 {
        self.requests += 1;
        let (number, expires) = (self.requests, self.clock.to_theirs(sys::now() + REQUEST_LASTS));
        self.send(&FromNear::Request(Request {
            number,
            expires,
            session,
            action: action.with_their_times(self.skew),
        }));
        self.awaited.extend(asker.filter(|_| self.input.is_some()).map(|asker| (number, asker)));
        number
    }
}

/// It is in a file, so that a question keeps its time when the watcher is replaced.
fn steady_skew(name: &HostName, hello: &Hello) -> Skew {
    let measured = Skew::between(sys::now(), hello.now);
    let keep = |all: &mut HashMap<HostName, Skew>| {
        let known = all.entry(name.clone()).or_insert(measured);
        *known = known.or_if_stale(measured);
        *known
    };
    log::failure(notes::update("clocks", keep)).unwrap_or(measured)
}
