//! What the picker shows, and what each key does. It has no I/O.

use std::ops::Range;
use std::time::Duration;

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};

use super::keys;
use crate::core::{Mark, Standing, State, Time, text};
use crate::sessions::store::Key;
use crate::sessions::{Entry, marks};
use crate::tmux::Keystroke;

/// An Enter or an Esc this soon after the keyboard came back was still meant for the agent.
const LATE_KEYS: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub struct Item {
    pub key: Key,
    pub entry: Entry,
    /// See `Session::waits_since`.
    pub question: Option<Time>,
}

/// What the caller has to do, to the chosen session.
#[derive(Debug, PartialEq)]
pub enum Action {
    Close,
    Go,
    /// Calls [`Inbox::begin_typing`] if the pane can take keys.
    OfferKeyboard,
    Send(Keystroke),
    Mark(Mark),
}

#[derive(Default)]
pub struct Inbox {
    all: Vec<Item>,
    /// Indexes into `all` of those that match the filter, the best first.
    matching: Vec<usize>,
    pub filter: String,
    /// By key, so that the choice stays put when the list is sorted anew.
    chosen: Option<Key>,
    /// The chosen session as it was when it got the keyboard, for as long as it has it.
    typing_to: Option<Item>,
    /// When the keyboard was last taken back from a pane.
    taken_back: Time,
    pub notice: String,
    /// The hosts whose sessions are missing.
    pub absent: Vec<String>,
    /// The index of the first row on screen, and the screen's lines that the list has.
    pub first: usize,
    pub list_lines: Range<u16>,
}

impl Inbox {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.matching.iter().map(|at| &self.all[*at])
    }

    pub fn total(&self) -> usize {
        self.all.len()
    }

    pub fn position(&self) -> Option<usize> {
        self.items().position(|item| Some(&item.key) == self.chosen.as_ref())
    }

    pub fn chosen(&self) -> Option<&Item> {
        self.items().nth(self.position()?)
    }

    pub fn is_typing(&self) -> bool {
        self.typing_to.is_some()
    }

    pub fn begin_typing(&mut self) {
        self.typing_to = self.chosen().cloned();
    }

    pub fn end_typing(&mut self) {
        self.typing_to = None;
    }

    pub fn update(&mut self, all: Vec<Item>, now: Time) {
        self.all = all;
        let current = self.all.iter().find(|item| Some(&item.key) == self.chosen.as_ref()).cloned();
        let is_over = self
            .typing_to
            .as_ref()
            .is_some_and(|before| current.as_ref().is_none_or(|it| is_dealt_with(before, it)));
        self.typing_to = current.filter(|_| self.is_typing() && !is_over);
        let left = self.chosen.clone();
        self.apply_filter();
        if is_over {
            self.taken_back = now;
            self.choose_one_that_waits(left);
        }
    }

    /// Another than `left`, so that a stream of dialogs from one session does not hide the others.
    fn choose_one_that_waits(&mut self, left: Option<Key>) {
        let next = self
            .items()
            .find(|item| item.entry.standing.waits() && Some(&item.key) != left.as_ref());
        self.chosen = next.map(|item| item.key.clone()).or(self.chosen.take());
    }

    fn apply_filter(&mut self) {
        let atom = |word| {
            Atom::new(word, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy, false)
        };
        let words: Vec<_> =
            self.filter.split_whitespace().map(|word| (word.to_lowercase(), atom(word))).collect();
        let mut matcher = std::cell::LazyCell::new(|| Matcher::new(Config::DEFAULT));
        let mut score = |item: &Item| {
            let each =
                words.iter().map(|(word, atom)| score(&item.entry, word, atom, &mut matcher));
            // The session that has the keyboard stays, though what matched may have changed.
            each.sum::<Option<u32>>().or(self
                .typing_to
                .as_ref()
                .filter(|it| it.key == item.key)
                .map(|_| 0))
        };
        let mut scored: Vec<_> = self
            .all
            .iter()
            .enumerate()
            .filter_map(|(at, item)| Some((std::cmp::Reverse(score(item)?), at)))
            .collect();
        scored.sort();
        self.matching = scored.into_iter().map(|(_, at)| at).collect();
        if self.position().is_none() {
            self.choose(0);
        }
    }

    fn choose(&mut self, position: usize) {
        let nearest = self.items().take(position.saturating_add(1)).last();
        self.chosen = nearest.map(|item| item.key.clone());
    }

    fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.filter);
        self.chosen = None;
        self.apply_filter();
    }

    pub fn handle(&mut self, event: Event, now: Time) -> Option<Action> {
        match event {
            Event::Mouse(mouse) => self.handle_mouse(mouse),
            Event::Key(key) if self.is_typing() && keys::is_way_back(key) => {
                self.typing_to.take().and(None)
            }
            Event::Key(key) if self.is_typing() => keys::stroke(key).map(Action::Send),
            Event::Paste(text) if self.is_typing() => Some(Action::Send(Keystroke::Paste(text))),
            Event::Paste(pasted) => {
                self.edit_filter(|filter| *filter += &text::line(&pasted));
                None
            }
            Event::Key(key) => self.handle_key(key, now),
            _ => None,
        }
    }

    fn handle_key(
        &mut self,
        KeyEvent { code, modifiers, .. }: KeyEvent,
        now: Time,
    ) -> Option<Action> {
        let (at, count) = (self.position().unwrap_or(0), self.matching.len().max(1));
        let (page, entry) =
            (self.list_lines.len().max(1), self.chosen().map(|it| it.entry.clone()));
        self.notice.clear();
        match (code, modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Enter | KeyCode::Esc, _) if now.since(self.taken_back) < LATE_KEYS => {}
            (KeyCode::Esc, _) | (KeyCode::Char('c' | 'g'), true) => return Some(Action::Close),
            (KeyCode::Enter, _) => return entry.and(Some(Action::Go)),
            (KeyCode::Tab, _) => return entry.and(Some(Action::OfferKeyboard)),
            (KeyCode::Char('d'), true) => return entry.and(Some(Action::Mark(Mark::Dismissed))),
            (KeyCode::Char('r'), true) => return entry.and(Some(Action::Mark(Mark::Unread))),
            (KeyCode::Char('s'), true) => {
                return Some(Action::Mark(Mark::MutedUntil(
                    (!entry?.muted).then(|| now + marks::USUAL_MUTE),
                )));
            }
            (KeyCode::Down, _) | (KeyCode::Char('n' | 'j'), true) => self.choose((at + 1) % count),
            (KeyCode::Up, _) | (KeyCode::Char('p' | 'k'), true) => {
                self.choose((at + count - 1) % count)
            }
            (KeyCode::PageDown, _) => self.choose(at + page),
            (KeyCode::PageUp, _) => self.choose(at.saturating_sub(page)),
            (KeyCode::Home, _) => self.choose(0),
            (KeyCode::End, _) => self.choose(usize::MAX),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => {
                self.edit_filter(|it| _ = it.pop())
            }
            (KeyCode::Char('u' | 'w'), true) => self.edit_filter(String::clear),
            (KeyCode::Char(c), false) => self.edit_filter(|filter| filter.push(c)),
            _ => {}
        }
        None
    }

    fn handle_mouse(&mut self, MouseEvent { kind, row, .. }: MouseEvent) -> Option<Action> {
        let at = self.position()?;
        match kind {
            MouseEventKind::Down(MouseButton::Left) if self.list_lines.contains(&row) => {
                let clicked = self.first + usize::from(row - self.list_lines.start);
                let was_typing = self.typing_to.take().is_some();
                self.choose(clicked);
                return (clicked == at && !was_typing).then_some(Action::Go);
            }
            _ if self.is_typing() => {}
            MouseEventKind::Down(MouseButton::Left) if row >= self.list_lines.end => {
                return Some(Action::OfferKeyboard);
            }
            MouseEventKind::ScrollDown => self.choose(at + 1),
            MouseEventKind::ScrollUp => self.choose(at.saturating_sub(1)),
            _ => {}
        }
        None
    }

    /// After a mark was applied to the chosen session.
    pub fn note_mark(&mut self, mark: Mark) {
        if mark == Mark::Dismissed {
            self.choose_one_that_waits(self.chosen.clone());
        }
    }
}

/// Whether to take the keyboard back: the user is through, or further keys would meet a dialog
/// that they have not read. A turn that ends by itself interrupts nobody's typing.
fn is_dealt_with(before: &Item, now: &Item) -> bool {
    match (before.entry.state, now.entry.state) {
        (State::NeedsYou, State::NeedsYou) => {
            now.entry.standing == Standing::Dialog && before.question != now.question
        }
        (State::Working, State::Done) => false,
        (before, now) => before != now,
    }
}

/// A match in the name counts most. Long texts have nearly any letters somewhere, so there the word has to stand whole.
fn score(entry: &Entry, word: &str, atom: &Atom, matcher: &mut Matcher) -> Option<u32> {
    let mut fuzzy =
        |text: &str| atom.score(Utf32Str::new(text, &mut Vec::new()), matcher).map(u32::from);
    let short =
        [Some(&entry.project), entry.branch.as_ref(), Some(&entry.title), entry.location.as_ref()];
    let is_whole = [entry.state.word(), &entry.agent, &entry.detail]
        .iter()
        .any(|it| it.to_lowercase().contains(word));
    let in_name = fuzzy(&entry.name).map(|score| 2 * score);
    in_name
        .max(short.into_iter().flatten().filter_map(|text| fuzzy(text)).max())
        .or(is_whole.then_some(1))
}
