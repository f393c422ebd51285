//! `pick`'s live list, in which what waits is read and answered.

mod inbox;
mod keys;
mod preview;
#[cfg(test)]
mod tests;
mod view;

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ratatui::crossterm::event::{self, DisableBracketedPaste, DisableMouseCapture};
use ratatui::crossterm::event::{EnableBracketedPaste, EnableMouseCapture, Event};
use ratatui::crossterm::execute;

use crate::core::Mark;
use crate::sessions::store::Key;
use crate::sessions::{Board, Changes, Row, marks, navigate};
use crate::sys::{self, child};
use crate::tmux::options::Options;
use crate::tmux::{Capture, Keystroke, Place, Server};
use inbox::{Action, Inbox, Item};
use view::Scene;

/// No event says that a pane has printed, so it is read this often.
const WHILE_READING: Duration = Duration::from_millis(400);
const WHILE_TYPING: Duration = Duration::from_millis(40);
const TMUX_TIMEOUT: Duration = Duration::from_millis(300);

/// In bytes, well within what one tmux command takes.
const MOST_TYPED: usize = 4000;

enum Input {
    Terminal(io::Result<Event>),
    Board(Box<Board>),
}

struct Picker {
    board: Board,
    inbox: Inbox,
    /// Each session's pane, unless another session is in front there.
    places: Vec<(Key, Place)>,
    /// Typed, and not yet sent: a burst of characters goes in one call.
    typed: Option<(Place, String)>,
}

/// Returns the session that the user chose to go to, with the board that it is on.
pub fn choose() -> Result<Option<(Board, Key)>> {
    let changes = Changes::subscribe();
    let mut picker = Picker {
        board: Board::default(),
        inbox: Inbox::default(),
        places: Vec::new(),
        typed: None,
    };
    picker.update(Board::load());
    let (mut terminal, _restore) = (ratatui::try_init()?, Restore);
    execute!(io::stdout(), EnableMouseCapture, EnableBracketedPaste)?;
    let inputs = listen(changes);
    loop {
        picker.send_typed();
        let (screen, default) = (picker.capture(), Options::default());
        let snapshot = Server::around_us().and_then(|own| picker.board.snapshot(&own));
        let scene = Scene {
            screen: screen.as_ref(),
            options: snapshot.map_or(&default, |it| &it.options),
            now: sys::now(),
        };
        terminal.draw(|frame| view::draw(frame, &mut picker.inbox, &scene))?;

        let first = inputs.recv_timeout(if picker.inbox.is_typing() {
            WHILE_TYPING
        } else {
            WHILE_READING
        });
        for input in first.into_iter().chain(inputs.try_iter()) {
            let action = match input {
                Input::Terminal(event) => picker.inbox.handle(event?, sys::now()),
                Input::Board(board) => {
                    picker.update(*board);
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

fn listen(changes: Changes) -> Receiver<Input> {
    let (sender, inputs) = mpsc::channel();
    let for_changes = sender.clone();
    std::thread::spawn(move || while sender.send(Input::Terminal(event::read())).is_ok() {});
    std::thread::spawn(move || {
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
    inputs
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
        self.place()?.capture(child::within(TMUX_TIMEOUT)).ok()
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
        match action {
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
                navigate::way_to(&self.board, &self.row()?)?;
            }
            Action::Mark(mark) => {
                marks::apply(&self.row()?, *mark)?;
                self.inbox.note_mark(*mark);
            }
            Action::OfferKeyboard => {
                let (row, screen) = (self.row()?, self.capture());
                let screen =
                    screen.with_context(|| format!("{} has no pane to type in", row.name))?;
                ensure!(!screen.in_copy_mode, "its pane is in copy mode");
                ensure!(
                    screen.has_own_input,
                    "its pane takes no input, or shares it with other panes"
                );
                marks::apply(&row, Mark::Seen)?;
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

/// Gives the terminal back when it is dropped.
struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableMouseCapture, DisableBracketedPaste);
        ratatui::restore();
    }
}
