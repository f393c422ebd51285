//! The Program Status Protocol (OSC 7501, revision 0.4): programs' reports, and the state that they add up to.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::{Event, State, text};

/// Of a whole sequence.
pub const MOST_BYTES: usize = 4096;
const MOST_RECORDS: usize = 64;

/// From most to least urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Blocked,
    Error,
    Working,
    Done,
    Idle,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Empty for the root.
    id: String,
    pub status: Status,
    pub app: Option<String>,
    message: String,
}

impl Entry {
    /// A root record, from the protocol's word for a state.
    pub fn root(state: &str, app: &str, message: &str) -> Option<Entry> {
        let status = match state {
            "blocked" => Status::Blocked,
            "error" => Status::Error,
            "working" => Status::Working,
            "done" => Status::Done,
            "idle" => Status::Idle,
            _ => return None,
        };
        let is_visible = |c: &char| !matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}');
        let message = text::line(&message.chars().filter(is_visible).collect::<String>());
        Some(Entry { id: String::new(), status, app: is_name(app).then(|| app.into()), message })
    }

    pub fn event(&self) -> Event {
        let message = self.message.clone();
        match self.status {
            Status::Blocked => Event::Set(State::NeedsYou, message),
            Status::Error => Event::Failed(message),
            Status::Working => Event::Set(State::Working, message),
            Status::Done => Event::Set(State::Done, message),
            Status::Idle => Event::Set(State::Idle, message),
        }
    }
}

/// The records of one terminal, the one longest without an update first.
#[derive(Default)]
pub struct Reports(Vec<Entry>);

impl Reports {
    /// Applies what stands between `7501;` and the terminator. A bad report changes nothing.
    pub fn apply(&mut self, body: &str) -> Option<()> {
        let pairs: Vec<_> = body
            .split(':')
            .filter_map(|pair| pair.split_once('='))
            .map(|(key, value)| (key.trim(), value.trim()))
            .collect();
        let is_plain = |value: &str| {
            value.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.,+/=-".contains(&b))
        };
        let get = |key| {
            pairs
                .iter()
                .rfind(|(known, value)| *known == key && is_plain(value))
                .map(|(_, value)| *value)
        };
        // An id that cannot be read must not turn a child's report into the root's.
        let id = pairs.iter().rfind(|(key, _)| *key == "id").map(|(_, id)| *id);
        let is_id =
            |id: &str| id.len() <= 128 && id.split('/').count() <= 8 && id.split('/').all(is_name);
        let (id, app) =
            (id.map_or(Some(""), |id| is_id(id).then_some(id))?, get("app").unwrap_or(""));
        let (message, title) = (decode(get("msg"), 2732, 2048)?, decode(get("title"), 256, 192)?);
        (app.len() <= 32 && pairs.iter().all(|(key, _)| key.len() <= 16)).then_some(())?;
        if get("state")? == "clear" {
            self.0.retain(|entry| {
                !id.is_empty() && entry.id != id && !entry.id.starts_with(&format!("{id}/"))
            });
            return Some(());
        }
        let entry =
            Entry::root(get("state")?, app, if message.is_empty() { &title } else { &message })?;
        self.0.retain(|known| known.id != id);
        self.0.drain(..(self.0.len() + 1).saturating_sub(MOST_RECORDS));
        self.0.push(Entry { id: id.into(), ..entry });
        Some(())
    }

    /// A shell's prompt shows that the programs have ended. Only their results are kept.
    pub fn note_prompt(&mut self) {
        self.0.retain(|entry| matches!(entry.status, Status::Done | Status::Error));
    }

    /// The record that the pane shows. A root that is `done` has already judged its children's work.
    pub fn shown(&self) -> Option<Entry> {
        let root = self.0.iter().find(|entry| entry.id.is_empty());
        let counts = |entry: &&Entry| match (root.map(|root| root.status), entry.status) {
            (None, _) | (_, Status::Blocked) | (Some(Status::Idle), Status::Working) => true,
            _ => entry.id.is_empty(),
        };
        let first =
            self.0.iter().rev().filter(counts).min_by_key(|it| (it.status, !it.id.is_empty()))?;
        let is_above = |above: &&Entry| {
            above.id.is_empty() || format!("{}/", first.id).starts_with(&format!("{}/", above.id))
        };
        let named = self.0.iter().filter(is_above).filter(|entry| entry.app.is_some());
        Some(Entry {
            app: named.max_by_key(|it| it.id.len()).and_then(|it| it.app.clone()),
            ..first.clone()
        })
    }
}

fn is_name(name: &str) -> bool {
    (1..=32).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.+-".contains(&b))
}

/// `None` drops the report.
fn decode(value: Option<&str>, most_encoded: usize, most_decoded: usize) -> Option<String> {
    let config =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let encoded = Some(value.unwrap_or("")).filter(|value| value.len() <= most_encoded)?;
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(encoded).ok()?;
    String::from_utf8(bytes)
        .ok()
        .filter(|text| text.len() <= most_decoded && !text.contains(char::is_control))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(bodies: &str) -> Option<(Status, String)> {
        let mut reports = Reports::default();
        bodies.split(';').for_each(|body| _ = reports.apply(body));
        reports.shown().map(|entry| (entry.status, entry.message))
    }

    #[test]
    fn children_count_beside_a_root_at_rest_or_when_they_ask() {
        for (bodies, status) in [
            ("state=idle;state=working:id=a", Some(Status::Working)),
            ("state=done;state=working:id=a", Some(Status::Done)),
            ("state=working;state=blocked:id=a/b", Some(Status::Blocked)),
            ("state=working;state=error:id=a", Some(Status::Working)),
            ("state=idle;state=working:id=a/b;state=clear:id=a", Some(Status::Idle)),
            ("state=idle;state=working:id=ab;state=clear:id=a", Some(Status::Working)),
            ("state=done;state=working:id=a;state=clear", None),
        ] {
            assert_eq!(shown(bodies).map(|(status, _)| status), status, "{bodies}");
        }
    }

    #[test]
    fn a_bad_report_is_dropped_and_a_bad_pair_passed_over() {
        let long = format!("state=done:msg={}", "YWFh".repeat(684));
        for bad in [
            "state=done:id=",
            "state=done:id=a b",
            "state=done:msg=YQpi",
            "state=done:msg=Y",
            "state=x",
            &long,
        ] {
            assert_eq!(shown(bad), None, "{bad}");
        }
        assert_eq!(
            shown("x:state=idle: state = done :y=é:msg=YeKArmI"),
            Some((Status::Done, "a b".into()))
        );
    }
}
