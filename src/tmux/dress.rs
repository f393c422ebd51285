//! Puts the summary, tabs and borders into a server's own formats, and takes them out again.
//!
//! It only ever adds to what the user or a theme has set, and can be run any number of times.

use std::collections::BTreeMap;

use anyhow::Result;
use tmux_interface::{SetOption, ShowOptions, TmuxCommand};

use super::options::{self, Options};
use super::{SEEN, STATE, Server, Version, keys, literal, print, quote, set_global};
use crate::core::State;
use crate::sys::{files, launcher};

/// Set on a server that `init` has run in. It holds, as JSON, what was there before our changes.
pub const MANAGED: &str = "@claude_restore";
const SEGMENT: &str = "#{?@claude_summary, #{@claude_summary},}";
const TAB: &str = "#{E:@claude_tab}";
const BORDER: &str = "#{E:@claude_border}";
const LINE: &str = "#[align=left]#{@claude_summary}";
/// A theme's limit would cut our segment off. The summary fits itself to the client instead.
const NO_LIMIT: &str = "1000";
/// Where the watcher's hooks are while it runs.
pub const WATCHER_SLOT: u32 = 77;
/// Starts the watcher when another program writes a state and none is running.
const SENTINEL: &str = "after-set-option[78]";
const READ: [&str; 17] = [
    MANAGED,
    SENTINEL,
    "status",
    "status-left",
    "status-right",
    "status-right-length",
    "status-format[0]",
    "status-format[1]",
    "status-format[2]",
    "status-format[3]",
    "status-format[4]",
    "window-status-format",
    "window-status-current-format",
    "pane-border-format",
    "pane-border-status",
    "@claude_tab",
    "@claude_border",
];

/// A format whose value changes whenever there may be something to put right.
pub fn fingerprint() -> String {
    READ.iter()
        .filter(|name| **name != "status-format[0]")
        .map(|name| format!("#{{{name}}}"))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    On,
    /// As `On`, but only in a server that `init` has run in.
    Keep,
    Off,
}

/// Returns what the user should know, such as a key that was taken.
pub fn apply(server: &Server, goal: Goal) -> Result<Vec<String>> {
    let _turn = files::turn("dress");
    let (version, options, values) = read(server)?;
    if goal != Goal::On && values[MANAGED].is_empty() {
        return Ok(Vec::new());
    }
    let restore = serde_json::from_str(&values[MANAGED]).unwrap_or_default();
    let mut plan = Plan { values, restore, commands: Vec::new() };
    let on = goal != Goal::Off;
    let wants = |name| on && options.is_on(name);

    plan.set("@claude_tab", on.then(|| tab(&options)).as_deref());
    plan.set("@claude_border", on.then(|| border(&options)).as_deref());
    plan.append("window-status-format", TAB, wants("tabs"));
    plan.append("window-status-current-format", TAB, wants("tabs"));
    plan.append("pane-border-format", BORDER, wants("borders"));
    if !wants("borders") || plan.values["pane-border-status"] == "off" {
        plan.replace("pane-border-status", "top", wants("borders"));
    }
    plan.own_line(wants("line"));
    plan.sentinel(on);
    let segment = wants("status-right") && !wants("line") && !plan.placed_by_hand();
    plan.append("status-right", SEGMENT, segment);
    plan.replace("status-right-length", NO_LIMIT, segment);

    let mut notes =
        keys::bind(server, version, on.then_some(&options), &mut plan.restore, &mut plan.commands)?;
    let restore = on.then(|| serde_json::to_string(&plan.restore)).transpose()?;
    plan.set(MANAGED, restore.as_deref());
    if !plan.commands.is_empty() {
        server.run(plan.commands)?;
    }
    notes.extend(options.mistakes());
    Ok(notes)
}

/// The global values. A format would give those of whichever session tmux picks.
fn read(server: &Server) -> Result<(Version, Options, BTreeMap<&'static str, String>)> {
    const BETWEEN: &str = "\u{2063}";
    let names = READ
        .map(String::from)
        .into_iter()
        .chain(options::DEFAULTS.map(|(name, _)| format!("{}{name}", options::PREFIX)));
    let show =
        |name| [print(BETWEEN), ShowOptions::new().global().quiet().value().option(name).build()];
    let printed = server.run(std::iter::once(print("#{version}")).chain(names.flat_map(show)))?;
    let version = Version::parse(printed.lines().next().unwrap_or_default());
    let (printed, between) = (version.unescape(&printed), format!("{BETWEEN}\n"));
    let mut values =
        printed.split(&between).skip(1).map(|value| value.strip_suffix('\n').unwrap_or(value));
    let read =
        READ.into_iter().map(|name| (name, values.next().unwrap_or_default().into())).collect();
    Ok((version, Options::new(values), read))
}

struct Plan {
    values: BTreeMap<&'static str, String>,
    restore: BTreeMap<String, String>,
    commands: Vec<TmuxCommand<'static>>,
}

impl Plan {
    fn set(&mut self, option: &str, value: Option<&str>) {
        if self.values[option] != value.unwrap_or_default() {
            self.commands.push(set_global(option, value));
        }
    }

    /// tmux compares and sets in one step, so a piece that a theme adds meanwhile is not lost.
    fn set_unless_changed(&mut self, option: &str, value: &str) {
        let unchanged = format!("#{{==:#{{{option}}},#{{@claude_old}}}}");
        let set = format!("set-option -gF {option} '#{{@claude_new}}'");
        self.commands.extend([
            set_global("@claude_old", Some(&self.values[option])),
            set_global("@claude_new", Some(value)),
            super::command("if-shell", &["-F", &unchanged, &set]),
            set_global("@claude_old", None),
            set_global("@claude_new", None),
        ]);
    }

    fn append(&mut self, option: &'static str, piece: &'static str, wanted: bool) {
        let theirs = self.values[option].replace(piece, "");
        match (wanted, self.values[option].matches(piece).count()) {
            // Appending keeps whatever a theme sets between our read and our write.
            (true, 0) => self
                .commands
                .push(SetOption::new().global().append().option(option).value(piece).build()),
            (true, 1) if self.values[option].ends_with(piece) => {}
            // A theme that builds its format piece by piece went on after us.
            (true, 1) => self.set_unless_changed(option, &(theirs + piece)),
            (true, _) => self.set(option, Some(&(theirs + piece))),
            (false, 1..) if self.restore.remove(option).is_some() => {
                self.set(option, Some(&theirs))
            }
            (false, _) => {}
        }
        if wanted {
            // Only what we added is ours to take away.
            self.restore.entry(option.into()).or_default();
        }
    }

    fn replace(&mut self, option: &str, ours: &str, wanted: bool) {
        let current = self.values[option].clone();
        if wanted && current != ours {
            self.restore.insert(option.into(), current);
            self.set(option, Some(ours));
        } else if !wanted
            && let Some(theirs) = self.restore.remove(option).filter(|_| current == ours)
        {
            self.set(option, Some(&theirs));
        }
    }

    /// Below the lines that the user has.
    fn own_line(&mut self, wanted: bool) {
        let format = |line: usize| format!("status-format[{line}]");
        let ours = (1..5).find(|line| self.values[format(*line).as_str()] == LINE);
        let next = match self.values["status"].as_str() {
            "on" => Some(1),
            lines => lines.parse().ok().filter(|lines| (1..5).contains(lines)),
        };
        if let Some(line) = ours.or(next) {
            self.replace(&format(line), LINE, wanted);
            self.replace("status", &(line + 1).to_string(), wanted && next.is_some());
        }
    }

    fn sentinel(&mut self, wanted: bool) {
        let unwatched = format!("#{{?after-set-option[{WATCHER_SLOT}],,#{{{STATE}}}}}");
        let start = literal(&format!("{} summary >/dev/null 2>&1 || true", launcher::quoted()));
        let hook = format!(
            "if-shell -F {} {}",
            quote(&unwatched),
            quote(&format!("run-shell -b {}", quote(&start)))
        );
        if wanted == self.values[SENTINEL].is_empty() {
            self.commands.push(set_global(SENTINEL, wanted.then_some(&hook)));
        }
    }

    fn placed_by_hand(&self) -> bool {
        let mut formats =
            self.values.iter().filter(|(name, value)| name.starts_with("status") && *value != LINE);
        formats.any(|(_, value)| shows_summary(&value.replace(SEGMENT, "")))
    }
}

pub fn shows_summary(format: &str) -> bool {
    format.contains(super::SUMMARY)
        || format.split("claude-state").skip(1).any(|rest| rest.contains(" summary"))
}

/// The state's glyph, and perhaps its word, in its style. Fit to stand inside a conditional.
fn badge(options: &Options, state: State, seen: bool, word: &str) -> String {
    let inside = |text: &str| literal(text).replace(',', "#,").replace('}', "#}");
    let style: String =
        options.style(state, seen).split(',').map(|part| format!("#[{part}]")).collect();
    let glyph = |ascii| inside(options.glyph(state, ascii));
    // With a gap, a tab's badge would stand nearer to the next tab than to its own.
    let gap = if word.is_empty() { "" } else { " " };
    format!("{gap}{style} #{{?client_utf8,{},{}}}{word} #[default]", glyph(false), glyph(true))
}

/// Chooses the first badge whose state is in `states`, which lists `word`, `1` if seen, and `.`.
fn choice(options: &Options, states: &str, with_word: bool) -> String {
    let order = [
        (State::NeedsYou, false),
        (State::Done, false),
        (State::Working, false),
        (State::Done, true),
        (State::Idle, false),
    ];
    order.into_iter().rev().fold(String::new(), |otherwise, (state, seen)| {
        let end = if state == State::Done && !seen { "." } else { "" };
        let word = if with_word { format!(" {state}") } else { String::new() };
        format!(
            "#{{?#{{m:*{state}{end}*,{states}}},{},{otherwise}}}",
            badge(options, state, seen, &word)
        )
    })
}

fn tab(options: &Options) -> String {
    choice(options, &format!("#{{P:#{{{STATE}}}#{{{SEEN}}}.}}"), false)
}

fn border(options: &Options) -> String {
    choice(options, &format!("#{{{STATE}}}#{{{SEEN}}}."), true)
}
