//! The keys that are passed on to a pane, by tmux's names for them.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::tmux::Keystroke;

/// Every other key is the agent's, Esc and Ctrl-C too.
pub fn is_way_back(key: KeyEvent) -> bool {
    (key.code, key.modifiers) == (KeyCode::Char('q'), KeyModifiers::CONTROL)
}

pub fn stroke(KeyEvent { code, modifiers, .. }: KeyEvent) -> Option<Keystroke> {
    let has = |modifier| modifiers.contains(modifier);
    let name = match code {
        KeyCode::Char(c) if !has(KeyModifiers::CONTROL) && !has(KeyModifiers::ALT) => {
            return Some(Keystroke::Text(c.into()));
        }
        KeyCode::Char(' ') => "Space".into(),
        // A terminal sends the same byte for Ctrl with these digits as for Ctrl with these signs.
        KeyCode::Char(digit @ '4'..='7') if has(KeyModifiers::CONTROL) => {
            char::from(digit as u8 - b'4' + b'\\').into()
        }
        KeyCode::Char(c) => c.into(),
        KeyCode::F(number) => format!("F{number}"),
        KeyCode::Esc => "Escape".into(),
        KeyCode::Backspace => "BSpace".into(),
        KeyCode::BackTab => "BTab".into(),
        KeyCode::Delete => "DC".into(),
        KeyCode::Insert => "IC".into(),
        KeyCode::Enter
        | KeyCode::Tab
        | KeyCode::Home
        | KeyCode::End
        | KeyCode::PageUp
        | KeyCode::PageDown => format!("{code:?}"),
        KeyCode::Up | KeyCode::Down | KeyCode::Left | KeyCode::Right => format!("{code:?}"),
        _ => return None,
    };
    let is_shifted =
        has(KeyModifiers::SHIFT) && !matches!(code, KeyCode::Char(_) | KeyCode::BackTab);
    let prefixes =
        [(has(KeyModifiers::CONTROL), "C-"), (has(KeyModifiers::ALT), "M-"), (is_shifted, "S-")];
    let prefixes: String =
        prefixes.into_iter().filter_map(|(is_held, prefix)| is_held.then_some(prefix)).collect();
    Some(Keystroke::Named(prefixes + &name))
}
