//! `pick`'s live list, in which what waits is read and answered.

mod afar;
mod inbox;
mod keys;
mod preview;
#[cfg(test)]
mod tests;
mod view;

use std::io;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ratatui::crossterm::event::{self, DisableBracketedPaste, DisableMouseCapture};
use ratatui::crossterm::event::{EnableBracketedPaste, EnableMouseCapture, Event};
use ratatui::crossterm::execute;

use crate::core::Mark;
use crate::hosts::protocol;
use crate::sessions::store::Key;
use crate::sessions::{Board, Changes, Row, marks, navigate};
use crate::sys::{self, child};
use crate::tmux::options::Options;
use crate::tmux::{Capture, Keystroke, Place, Server};
use afar::{Afar, MOST_TYPED, Outcome};
use inbox::{Action, Inbox, Item};
use view::Scene;

/// No event says that a pane has printed, so it is read this often.
const WHILE_READING: Duration = Duration::from_millis(400);
const WHILE_TYPING: Duration = Duration::from_millis(40);
const TMUX_TIMEOUT: Duration = Duration::from_millis(300);

enum Input {
    Terminal(io::Result<Event>),
    Board(Box<Board>),
    Afar(Outcome),
}

struct Picker {
    board: Board,
    inbox: Inbox,
    /// Each session's pane, unless another session is in front there.
    places: Vec<(Key, Place)>,
    /// Typed, and not yet sent: a burst of characters goes in one call.
    typed: Option<(Place, String)>,
    afar: Afar,
    /// When a far screen was last asked for, and whose.
    asked: Option<(Key, Instant)>,
}

/// Returns the session that the user chose to go to, with the board that it is on.
pub fn choose() -> Result<Option<(Board, Key)>> {
    let (changes, (sender, inputs)) = (Changes::subscribe(), mpsc::channel());
    let for_afar = sender.clone();
    let mut picker = Picker {
        board: Board::default(),
        inbox: Inbox::default(),
        places: Vec::new(),
        typed: None,
        afar: Afar::new(move |outcome| _ = for_afar.send(Input::Afar(outcome))),
        asked: None,
    };
    picker.update(Board::load());
    let mut terminal = ratatui::try_init()?;
    let _restore = std::mem::DropGuard::new((), |()| {
        let _ = execute!(io::stdout(), DisableMouseCapture, DisableBracketedPaste);
        ratatui::restore();
    });
    execute!(io::stdout(), EnableMouseCapture, EnableBracketedPaste)?;
    listen(changes, sender);
    loop {
        picker.send_typed();
        let pause = if picker.inbox.is_typing() { WHILE_TYPING } else { WHILE_READING };
        picker.ask_for_far_screen(pause);
        let (screen, default) = (picker.capture(), Options::default());
        let snapshot = Server::around_us().and_then(|own| picker.board.snapshot(&own));
        let scene = Scene {
            screen: screen.as_ref(),
            options: snapshot.map_or(&default, |it| &it.options),
            now: sys::now(),
        };
        terminal.draw(|frame| view::draw(frame, &mut picker.inbox, &scene))?;

        let first = inputs.recv_timeout(pause);
        for input in first.into_iter().chain(inputs.try_iter()) {
            let action = match input {
                Input::Terminal(event) => picker.inbox.handle(event?, sys::now()),
                Input::Board(board) => {
                    picker.update(*board);
                    None
                }
                Input::Afar(outcome) => {
                    picker.note(outcome);
                    None
                }
            };
            match action.map(|action| (picker.act(&action), action)) {
                Some((_, Action::Close)) => return Ok(None),
                Some((Ok(()), Action::Go)) => {
                    return Ok(picker
                        .inbox
                        .chosen()
                        .map(|it| it.key.clone())
                        .map(|key| (picker.board, key)));
                }
                Some((Err(why), _)) => picker.fail(&why),
                _ => {}
            }
        }
    }
}

fn listen(changes: Changes, sender: Sender<Input>) {
    let for_changes = sender.clone();
    sys::spawn(move || while sender.send(Input::Terminal(event::read())).is_ok() {});
    sys::spawn(move || {
        loop {
            // A retry, for one, changes no record.
            changes.wait(Duration::from_secs(2));
            let began = Instant::now();
            if for_changes.send(Input::Board(Box::new(Board::load()))).is_err() {
                return;
            }
            std::thread::sleep(began.elapsed().max(Duration::from_millis(20)));
        }
    });
}

impl Picker {
    fn update(&mut self, board: Board) {
        let rows = board.rows();
        let item = |row: &Row| {
            Some(Item {
                key: row.key()?,
                entry: row.entry(),
                question: row.session().and_then(|it| it.waits_since()),
            })
        };
        self.inbox.update(rows.iter().filter_map(item).collect(), sys::now());
        self.inbox.absent = board
            .hosts
            .iter()
            .filter(|it| it.absence().is_some())
            .map(|it| it.name.to_string())
            .collect();
        self.places = rows
            .iter()
            .filter(|row| row.in_front)
            .filter_map(|row| row.key().zip(row.place()))
            .collect();
        drop(rows);
        self.board = board;
    }

    fn place(&self) -> Option<&Place> {
        let chosen = &self.inbox.chosen()?.key;
        self.places.iter().find(|(key, _)| key == chosen).map(|(_, place)| place)
    }

    fn capture(&self) -> Option<Capture> {
        let far = self.afar.screen(&self.inbox.chosen()?.key).cloned();
        far.or_else(|| self.place()?.capture(child::within(TMUX_TIMEOUT)).ok())
    }

    fn ask_for_far_screen(&mut self, every: Duration) {
        let Some(key) = self.inbox.chosen().map(|it| it.key.clone()) else { return };
        let is_due = self.asked.as_ref().is_none_or(|(of, at)| *of != key || at.elapsed() >= every);
        if let Some(far) = self
            .board
            .far(&key)
            .filter(|far| is_due && far.told.in_front && far.told.server.is_some())
        {
            self.asked = Some((key.clone(), Instant::now()));
            self.afar.ask_for_screen(key, far);
        }
    }

    fn note(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Screen(key, screen) => {
                let is_chosen = self.inbox.chosen().is_some_and(|it| it.key == key);
                self.afar.note_screen(key, screen, is_chosen);
            }
            Outcome::Failed(why) => self.fail(&why),
        }
    }

    fn mark(&mut self, mark: Mark) -> Result<()> {
        match self.inbox.chosen().and_then(|it| self.board.far(&it.key)) {
            Some(far) => self.afar.act(far, protocol::Action::Mark(mark)),
            None => marks::apply(&self.row()?, mark)?,
        }
        Ok(())
    }

    fn fail(&mut self, why: &anyhow::Error) {
        self.inbox.end_typing();
        self.inbox.notice = format!("{why:#}");
    }

    fn send_typed(&mut self) {
        if let Some(Err(why)) =
            self.typed.take().map(|(place, text)| place.send(&Keystroke::Text(text)))
        {
            self.fail(&why);
        }
    }

    fn act(&mut self, action: &Action) -> Result<()> {
        let far = self.inbox.chosen().and_then(|it| Some((self.board.far(&it.key)?, it.question)));
        match action {
            Action::Send(key) if let Some((far, question)) = far => {
                self.afar.act(far, protocol::Action::Key { key: key.clone(), question });
            }
            Action::Send(key) => {
                let place = self.place().context("its pane has closed")?.clone();
                match (key, &mut self.typed) {
                    (Keystroke::Text(text), Some((same, typed)))
                        if *same == place && typed.len() < MOST_TYPED =>
                    {
                        *typed += text
                    }
                    (Keystroke::Text(text), _) => {
                        self.send_typed();
                        self.typed = Some((place, text.clone()));
                    }
                    _ => {
                        self.send_typed();
                        place.send(key)?;
                    }
                }
            }
            Action::Close => self.send_typed(),
            Action::Go => {
                self.send_typed();
                let row = self.row()?;
                if !navigate::needs_window(&row) {
                    navigate::way_to(&self.board, &row)?;
                }
            }
            Action::Mark(mark) => {
                self.mark(*mark)?;
                self.inbox.note_mark(*mark);
            }
            Action::OfferKeyboard => {
                let (row, screen) = (self.row()?, self.capture());
                let is_coming = row.far.is_some_and(|far| far.told.server.is_some());
                let why = if is_coming {
                    "has not sent its screen yet"
                } else {
                    "has no pane to type in"
                };
                let screen = screen.with_context(|| format!("{} {why}", row.name))?;
                ensure!(!screen.in_copy_mode, "its pane is in copy mode");
                ensure!(
                    screen.has_own_input,
                    "its pane takes no input, or shares it with other panes"
                );
                self.mark(Mark::Seen)?;
                self.inbox.begin_typing();
            }
        }
        Ok(())
    }

    fn row(&self) -> Result<Row<'_>> {
        self.inbox
            .chosen()
            .and_then(|chosen| self.board.row(&chosen.key))
            .context("that session has ended")
    }
}
