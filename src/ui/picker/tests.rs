//! Whole screens, and what keys do.

use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};

use super::inbox::{Action, Inbox, Item};
use super::view::{self, Scene};
use crate::core::{Standing, Time};
use crate::sessions::Entry;
use crate::sessions::store::{Key, Name};
use crate::tmux::options::Options;
use crate::tmux::{Capture, Keystroke};

const NOW: Time = Time(600_000);

fn item(window: u64, standing: Standing, name: &str, title: &str, detail: &str) -> Item {
    let entry = Entry {
        state: standing.state(),
        seen: standing.is_seen(),
        muted: false,
        name: name.into(),
        agent: crate::agent::ALL[0].about().name.into(),
        host: None,
        session_id: None,
        pane: Some(format!("%{window}")),
        location: Some(format!("work:{window}.0")),
        socket: None,
        project: if name == "api" { name } else { "shop" }.into(),
        branch: Some(if ["shop", "api"].contains(&name) { "main" } else { name }.into()),
        title: title.into(),
        detail: detail.into(),
        cwd: None,
        since: Time(window * 70_000),
        dated: true,
        standing,
    };
    Item {
        key: Key { record: Name(name.into()), process: None },
        entry,
        question: Some(Time(window)),
    }
}

fn six() -> Vec<Item> {
    vec![
        item(1, Standing::Dialog, "fix-login", "Fix the login redirect", "approve: npm install"),
        item(2, Standing::Dialog, "日本語", "Translate the checkout", "approve: edit src/ja.json"),
        item(3, Standing::Failure, "api", "Add rate limits", "the API is overloaded"),
        item(4, Standing::Question, "gift-cards", "Add gift cards", "Should they expire?"),
        item(5, Standing::Seen, "docs", "Rewrite the README", "Rewrote the install section."),
        item(6, Standing::Working, "shop", "Speed up the search page", ""),
    ]
}

fn inbox(items: Vec<Item>) -> Inbox {
    let mut inbox = Inbox::default();
    inbox.update(items, NOW);
    inbox
}

fn screen(inbox: &mut Inbox, width: u16, height: u16) -> String {
    let (rule, flags) = ("─".repeat(140), "--save-exact ".repeat(7));
    let text = format!(
        "\n\n{rule}\n \x1b[1mBash command\x1b[m\n\n npm install {flags}left-pad\n\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n{}· esc\n\n",
        " ".repeat(130)
    );

    let capture = Capture {
        text,
        cursor_line: 8,
        cursor_column: 1,
        shows_cursor: true,
        ..Capture::default()
    };
    let scene =
        Scene { screen: inbox.chosen().map(|_| &capture), options: &Options::default(), now: NOW };
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(frame, inbox, &scene)).unwrap();
    terminal.backend().to_string()
}

fn press(inbox: &mut Inbox, code: KeyCode) -> Option<Action> {
    inbox.handle(Event::Key(code.into()), NOW)
}

fn chosen(inbox: &Inbox) -> &str {
    &inbox.chosen().unwrap().entry.name
}

#[test]
fn whole_screens() {
    let mut six = inbox(six());
    // The inside of the popup on a terminal of 80 by 24.
    insta::assert_snapshot!("small", screen(&mut six, 78, 22));
    insta::assert_snapshot!("wide", screen(&mut six, 178, 24));
    six.begin_typing();
    insta::assert_snapshot!("typing", screen(&mut six, 78, 22));
    six.end_typing();
    "gcrd".chars().for_each(|c| _ = press(&mut six, KeyCode::Char(c)));
    insta::assert_snapshot!("filtered", screen(&mut six, 78, 22));
    insta::assert_snapshot!("empty", screen(&mut Inbox::default(), 40, 6));
}

#[test]
fn pages_and_the_mouse_move_through_a_long_list() {
    let mut inbox = inbox(
        (0..30).map(|at| item(at, Standing::Working, &format!("job-{at}"), "", "")).collect(),
    );
    screen(&mut inbox, 78, 22);
    [KeyCode::PageDown; 2].into_iter().for_each(|key| _ = press(&mut inbox, key));
    insta::assert_snapshot!("paged", screen(&mut inbox, 78, 22));
    let mut mouse = |kind, row| {
        let action = inbox.handle(
            Event::Mouse(MouseEvent { kind, column: 5, row, modifiers: KeyModifiers::NONE }),
            NOW,
        );
        (action, chosen(&inbox).to_owned())
    };
    let click = MouseEventKind::Down(MouseButton::Left);
    assert_eq!(mouse(MouseEventKind::ScrollUp, 3), (None, "job-11".into()));
    assert_eq!(mouse(click, 1), (None, "job-7".into()));
    assert_eq!(
        [1, 12].map(|row| mouse(click, row).0),
        [Some(Action::Go), Some(Action::OfferKeyboard)]
    );
}

#[test]
fn the_keyboard_comes_back_after_an_answer_and_before_any_new_dialog() {
    let changed = |at: usize, standing: Standing, question| {
        let mut items = six();
        (items[at].entry.standing, items[at].entry.state) = (standing, standing.state());
        items[at].question = Some(Time(question));
        items
    };
    for (at, items, is_typing, name) in [
        (0, six(), true, "fix-login"),
        (0, changed(0, Standing::Working, 1), false, "日本語"),
        (0, changed(0, Standing::Dialog, 9), false, "日本語"),
        (0, six().split_off(1), false, "日本語"),
        (5, changed(5, Standing::Done, 9), true, "shop"),
        (5, changed(5, Standing::Dialog, 9), false, "fix-login"),
    ] {
        let mut inbox = inbox(six());
        (0..at).for_each(|_| _ = press(&mut inbox, KeyCode::Down));
        inbox.begin_typing();
        assert_eq!(
            press(&mut inbox, KeyCode::Esc),
            Some(Action::Send(Keystroke::Named("Escape".into())))
        );
        inbox.update(items, NOW);
        assert_eq!((inbox.is_typing(), chosen(&inbox)), (is_typing, name));
        assert_eq!(
            press(&mut inbox, KeyCode::Enter).is_some(),
            is_typing,
            "a late Enter leaves the list"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_filter_does_nothing_but_filter_at_any_size(text in "\\PC{0,12}", pasted in ".*", width in 0..200u16, height in 0..40u16) {
        let mut inbox = inbox(six());
        let keys = text.chars().map(|c| Event::Key(KeyEvent::from(KeyCode::Char(c))));
        for event in keys.chain([Event::Paste(format!("\t1\r{pasted}"))]) {
            prop_assert_eq!(inbox.handle(event, NOW), None);
            screen(&mut inbox, width, height);
        }
    }
}
