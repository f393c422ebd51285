//! Follows a terminal's output for program status reports, and for a shell's prompt. It changes no byte.

use std::time::{Duration, Instant};

use crate::core::program_status::{MOST_BYTES, Reports};

const REPORT: &[u8] = b"\x1b]7501;";
const SHELL_PROMPT: &[u8] = b"\x1b]133;A";
const PASTE_ON: &[u8] = b"\x1b[?2004h";
const PASTE_OFF: &[u8] = b"\x1b[?2004l";
const RESET: &[u8] = b"\x1bc";
/// Most shells send no [`SHELL_PROMPT`], but turn bracketed paste on. So do agents, but those go on
/// to report or to draw a whole screen. A shell prints less than this, and then falls silent.
const PROMPT_BYTES: usize = 600;
const PROMPT_SETTLES: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Listener {
    pub reports: Reports,
    /// The start of a sequence whose end has not come yet.
    unfinished: Vec<u8>,
    pastes: bool,
    last_newline: Option<Instant>,
    /// When what may be a prompt counts as one, and how many bytes may still follow it.
    prompt: Option<(Instant, usize)>,
    /// The line that the cursor is in, while it is short enough for a prompt.
    line: Option<Vec<u8>>,
    /// When a line that ends like a prompt counts as one. Shells such as dash give no other sign.
    plain_prompt: Option<Instant>,
}

impl Listener {
    /// Returns whether a program has asked if reports are understood.
    pub fn read(&mut self, chunk: &[u8], now: Instant) -> bool {
        self.prompt =
            self.prompt.and_then(|(due, left)| Some((due, left.checked_sub(chunk.len())?)));
        let mut joined = std::mem::take(&mut self.unfinished);
        let bytes = if joined.is_empty() {
            chunk
        } else {
            joined.extend(chunk);
            &joined
        };
        let mut is_asked = false;
        for at in memchr::memchr_iter(0x1b, bytes) {
            let rest = &bytes[at..];
            if rest.starts_with(b"\x1b[") && rest.get(2).is_some_and(|third| *third != b'?') {
                continue;
            }
            if let Some(after) = rest.strip_prefix(REPORT) {
                let (body, end) =
                    after.split_at(memchr::memchr2(0x07, 0x1b, after).unwrap_or(after.len()));
                match end {
                    _ if REPORT.len() + body.len() + 2 > MOST_BYTES => {}
                    [] | [0x1b] | [0x1b, 0x1b] => {
                        self.unfinished = rest.into();
                        break;
                    }
                    // Each escape is doubled in what is wrapped to pass through tmux.
                    [0x07, ..] | [0x1b, b'\\', ..] | [0x1b, 0x1b, b'\\', ..] => {
                        is_asked |= body.trim_ascii() == b"?";
                        self.reports.apply(&String::from_utf8_lossy(body));
                        self.prompt = None;
                    }
                    _ => {}
                }
            } else if rest.starts_with(SHELL_PROMPT) {
                self.reports.note_prompt();
            } else if rest.starts_with(RESET) {
                self.reports = Reports::default();
            } else if rest.starts_with(PASTE_OFF) {
                self.pastes = false;
            } else if rest.starts_with(PASTE_ON) {
                // A killed agent leaves the mode on, and its shell says so in a line. An agent that
                // only repeats the mode prints none.
                let follows_line = bytes[..at].contains(&b'\n')
                    || self.last_newline.is_some_and(|then| now < then + Duration::from_secs(2));
                if !std::mem::replace(&mut self.pastes, true) || follows_line {
                    self.prompt = PROMPT_BYTES
                        .checked_sub(rest.len())
                        .map(|left| (now + PROMPT_SETTLES, left));
                }
            } else if [REPORT, SHELL_PROMPT, PASTE_ON, PASTE_OFF]
                .iter()
                .any(|known| known.starts_with(rest))
            {
                self.unfinished = rest.into();
            }
        }
        self.note_line(chunk, now);
        is_asked
    }

    fn note_line(&mut self, chunk: &[u8], now: Instant) {
        let newline = memchr::memrchr(b'\n', chunk);
        if newline.is_some() {
            (self.last_newline, self.line) = (Some(now), Some(Vec::new()));
        }
        let added = &chunk[newline.map_or(0, |at| at + 1)..];
        self.line.take_if(|line| line.len() + added.len() > PROMPT_BYTES);
        self.line.iter_mut().for_each(|line| line.extend(added));
        // The echo of a key that was typed at once does not make it any less of a prompt.
        let is_echo = matches!(chunk, [b' '..=b'~']);
        let is_prompt = self.line.as_deref().is_some_and(looks_like_prompt);
        self.plain_prompt =
            is_prompt.then(|| now + PROMPT_SETTLES).or(self.plain_prompt.filter(|_| is_echo));
    }

    /// Returns when to call this again, if there is no more output.
    pub fn settle(&mut self, now: Instant) -> Option<Instant> {
        let is_plain = self.plain_prompt.take_if(|due| *due <= now).is_some();
        if self.prompt.take_if(|(due, _)| *due <= now).is_some() || is_plain {
            self.reports.note_prompt();
        }
        self.prompt.map(|(due, _)| due).into_iter().chain(self.plain_prompt).min()
    }
}

/// Text, colours and a title, and then `$ `, `# ` or `% `. An agent moves the cursor as it draws.
fn looks_like_prompt(line: &[u8]) -> bool {
    // BusyBox asks where the cursor is after its prompt.
    let line = line.trim_suffix(b"\x1b[6n");
    let is_harmless = |sequence: &[u8]| match sequence {
        [b'[', rest @ ..] => rest.iter().find(|byte| byte.is_ascii_alphabetic()) == Some(&b'm'),
        _ => !sequence.starts_with(&REPORT[1..]),
    };
    matches!(line, [.., b'$' | b'#' | b'%', b' '])
        && line.split(|byte| *byte == 0x1b).skip(1).all(is_harmless)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::program_status::Status::{self, Blocked, Done, Working};

    fn after(output: &str, chunk_size: usize) -> Option<Status> {
        let (mut listener, now) = (Listener::default(), Instant::now());
        output.as_bytes().chunks(chunk_size).for_each(|chunk| _ = listener.read(chunk, now));
        listener.settle(now + PROMPT_SETTLES);
        listener.reports.shown().map(|entry| entry.status)
    }

    #[test]
    fn it_is_the_same_wherever_the_output_is_cut() {
        let (works, screen) = ("\x1b[?2004h\x1b]7501;state=working\x1b\\", "x".repeat(700));
        for (then, status) in [
            ("\x1b[1mtext\x1b]0;title\x07".into(), Some(Working)),
            ("\x1bPtmux;\x1b\x1b]7501;state=blocked\x1b\x1b\\\x1b\\".into(), Some(Blocked)),
            ("\x1b]7501;state=idle\x1b[m\x07".into(), Some(Working)),
            (format!("\x1b]7501;state=idle:x={}\x07", screen.repeat(6)), Some(Working)),
            ("Killed\r\n\x1b[?2004h$ ".into(), None),
            ("Killed\r\n$ ".into(), None),
            ("Stopped\r\n\x1b]0;box\x07\x1b[32m/\x1b[m # \x1b[6n".into(), None),
            ("\r\n\x1b[2K\x1b[3G$ ".into(), Some(Working)),
            ("\r\n# \x1b[1mA heading".into(), Some(Working)),
            ("\r\nIt is at 50% \r\n".into(), Some(Working)),
            ("\x1b[?2004h".into(), Some(Working)),
            (format!("\x1b[?2004l\x1b[?2004h{screen}"), Some(Working)),
            ("\x1b]7501;state=done\x07\x1b]133;A\x07".into(), Some(Done)),
            ("\x1b]7501;state=done\x07\x1bc".into(), None),
        ] {
            for size in [1, 2, 3, 7, 5000] {
                assert_eq!(after(&format!("{works}{then}"), size), status, "{then:?} by {size}");
            }
        }
    }
}
