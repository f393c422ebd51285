//! Puts the summary, tabs and borders into a server's own formats, and takes them out again.
//!
//! It only ever adds to what the user or a theme has set, and can be run any number of times.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use tmux_interface::{IfShell, SetOption, ShowOptions};

use super::command::{
    CONTROL_SEGMENT, Command, RESTORE, has_summary, new_separator, print, quote, set_global,
};
use super::fitting::{self, SEGMENT};
use super::hooks::{self, WATCHER_SLOT};
use super::options::{self, Options};
use super::scan::find_outermost;
use super::{STATE, Server, Version, badges, keys};
use crate::sys::{launcher, notes};

const TAB: &str = "#{E:@claude_tab}";
const BORDER: &str = "#{E:@claude_border}";
const LINE: &str = "#[align=left]#{@claude_summary}";
/// In [`RESTORE`]: the shell line with which the keys and the hooks run this program.
const LAUNCHER: &str = "launcher";
/// These start the watcher if none is running: when a program writes a state, and when one starts.
const START_HOOKS: [&str; 2] = ["after-set-option[78]", "window-renamed[78]"];
/// The other options that a [`Plan`] reads.
const OPTIONS: &str = "status status-left status-right status-right-length status-format[0] \
    status-format[1] status-format[2] status-format[3] status-format[4] window-status-format \
    window-status-current-format pane-border-format pane-border-status @claude_tab @claude_border \
    @claude_measured";

fn names() -> impl Iterator<Item = &'static str> {
    [RESTORE].into_iter().chain(START_HOOKS).chain(OPTIONS.split(' '))
}

/// A format whose value changes whenever there may be something to put right.
pub fn fingerprint() -> String {
    names().map(|name| format!("#{{{name}}}")).collect()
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
    let _lock = notes::named_lock("status-line");
    let (version, options, values) = read(server)?;
    if goal != Goal::On && values[RESTORE].is_empty() {
        return Ok(Vec::new());
    }
    let restore = serde_json::from_str(&values[RESTORE]).unwrap_or_default();
    let mut plan = Plan { values, restore, commands: Vec::new() };
    let on = goal != Goal::Off;
    let wants = |name| on && options.is_on(name);

    plan.set("@claude_tab", on.then(|| badges::tab(&options)).as_deref());
    plan.set("@claude_border", on.then(|| badges::border(&options)).as_deref());
    plan.insert("window-status-format", TAB, wants("tabs"), start_of_tab);
    plan.insert("window-status-current-format", TAB, wants("tabs"), start_of_tab);
    plan.insert("pane-border-format", BORDER, wants("borders"), |_| None);
    plan.show_borders(wants("borders"));
    plan.own_line(wants("line"));
    plan.start_hooks(on);
    plan.undo_version_0_1();
    let segment = wants("status-right") && !wants("line") && !plan.placed_by_hand();
    let theirs = fitting::measurable(&plan.values["status-format[0]"].replace(SEGMENT, ""));
    plan.set(fitting::THEIRS, segment.then_some(&theirs));
    plan.insert("status-format[0]", SEGMENT, segment, end_of_left_side);
    plan.insert("status-right", CONTROL_SEGMENT, segment, |_| None);

    let mut notes =
        keys::bind(server, version, on.then_some(&options), &mut plan.restore, &mut plan.commands)?;
    let restore = on.then(|| serde_json::to_string(&plan.restore)).transpose()?;
    plan.set(RESTORE, restore.as_deref());
    if !plan.commands.is_empty() {
        server.run(plan.commands)?;
    }
    notes.extend(options.mistakes());
    Ok(notes)
}

/// The global values. A format would give those of whichever session tmux picks.
fn read(server: &Server) -> Result<(Version, Options, HashMap<&'static str, String>)> {
    let separator = new_separator();
    let ours = options::DEFAULTS.map(|(name, _)| format!("{}{name}", options::PREFIX));
    let all = names().map(String::from).chain(ours);
    let show = |name| {
        [print(&separator), ShowOptions::new().global().quiet().value().option(name).build()]
    };
    let printed = server.run(std::iter::once(print("#{version}")).chain(all.flat_map(show)))?;
    let version = Version::parse(printed.lines().next().unwrap_or_default());
    let (printed, between) = (version.unescape(&printed), format!("{separator}\n"));
    let mut values = printed.split(&between).skip(1).map(|value| value.trim_suffix('\n'));
    let read = names().map(|name| (name, values.next().unwrap_or_default().into())).collect();
    Ok((version, Options::new(values), read))
}

struct Plan {
    values: HashMap<&'static str, String>,
    restore: BTreeMap<String, String>,
    commands: Vec<Command>,
}

impl Plan {
    fn set(&mut self, option: &str, value: Option<&str>) {
        if self.values[option] != value.unwrap_or_default() {
            self.commands.push(set_global(option, value));
            *self.values.get_mut(option).expect("it was read") = value.unwrap_or_default().into();
        }
    }

    /// tmux compares and sets in one step, so a piece that a theme adds meanwhile is not lost.
    fn set_unless_changed(&mut self, option: &str, value: &str) {
        let unchanged = format!("#{{==:#{{{option}}},#{{@claude_old}}}}");
        let set = format!("set-option -gF {option} '#{{@claude_new}}'");
        self.commands.extend([
            set_global("@claude_old", Some(&self.values[option])),
            set_global("@claude_new", Some(value)),
            IfShell::new().not_execute().shell_command(unchanged).command(set).build(),
            set_global("@claude_old", None),
            set_global("@claude_new", None),
        ]);
    }

    /// `place` finds where in the user's format the piece goes. With no such place, it goes last.
    fn insert(
        &mut self,
        option: &'static str,
        piece: &str,
        wanted: bool,
        place: fn(&str) -> Option<usize>,
    ) {
        let theirs = self.values[option].replace(piece, "");
        let (before, after) = theirs.split_at(place(&theirs).unwrap_or(theirs.len()));
        let whole = format!("{before}{piece}{after}");
        match (wanted, self.values[option].matches(piece).count()) {
            (true, _) if self.values[option] == whole => {}
            // Appending keeps whatever a theme sets between our read and our write.
            (true, 0) if after.is_empty() => self.commands.push(
                SetOption::new().global().append().option(option).value(piece.to_owned()).build(),
            ),
            (true, 0 | 1) => self.set_unless_changed(option, &whole),
            (true, _) => self.set(option, Some(&whole)),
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
            // An empty line of `status-format` is one that did not exist.
            self.set(option, Some(theirs.as_str()).filter(|theirs| !theirs.is_empty()));
        }
    }

    /// Turns the borders' status on, once. If it is turned off after that, it stays off.
    fn show_borders(&mut self, wanted: bool) {
        const OPTION: &str = "pane-border-status";
        if !wanted || (self.values[OPTION] == "off" && !self.restore.contains_key(OPTION)) {
            self.replace(OPTION, "top", wanted);
        } else {
            self.restore.entry(OPTION.into()).or_insert(self.values[OPTION].clone());
        }
    }

    /// In a server that outlived the upgrade: that version added to `status-right`, and lifted its limit.
    fn undo_version_0_1(&mut self) {
        const OLD_SEGMENT: &str = "#{?@claude_summary, #{@claude_summary},}";
        if self.restore.contains_key("status-right")
            && self.values["status-right"].contains(OLD_SEGMENT)
        {
            self.set("status-right", Some(&self.values["status-right"].replace(OLD_SEGMENT, "")));
        }
        self.replace("status-right-length", "1000", false);
    }

    /// Below the lines that the user has.
    fn own_line(&mut self, wanted: bool) {
        let format = |line: usize| format!("status-format[{line}]");
        let ours = (1..5).find(|line| self.values[format(*line).as_str()] == LINE);
        let lines = line_count(&self.values["status"]);
        let Some(line) = ours.or(Some(lines).filter(|lines| (1..5).contains(lines))) else {
            return;
        };
        self.replace(&format(line), LINE, wanted);
        // A status line that is off stays off, and further lines of the user's stay too.
        if !wanted || (1..=line).contains(&lines) {
            self.replace("status", &(line + 1).to_string(), wanted);
        }
    }

    fn start_hooks(&mut self, wanted: bool) {
        let start = quote(&hooks::run_silently("summary"));
        let launcher = launcher::on_this_machine("--version");
        let has_moved = self.restore.insert(LAUNCHER.into(), launcher.clone()) != Some(launcher);
        for (name, condition) in START_HOOKS.into_iter().zip([&format!("#{{{STATE}}}"), "1"]) {
            let unwatched = quote(&format!("#{{?after-set-option[{WATCHER_SLOT}],,{condition}}}"));
            if wanted == self.values[name].is_empty() || (wanted && has_moved) {
                let hook = format!("if-shell -F {unwatched} {start}");
                self.commands.push(set_global(name, wanted.then_some(&hook)));
            }
        }
    }

    fn placed_by_hand(&self) -> bool {
        let formats = self.values.iter().filter(|(name, _)| name.starts_with("status-format"));
        let formats = formats.filter(|(_, value)| *value != LINE);
        let formats: String = formats.map(|(_, value)| value.replace(SEGMENT, "")).collect();
        is_drawn(&formats, &self.values["status-left"], &self.values["status-right"])
    }
}

/// Ahead of the window list, a text can still go to either side. On the right it comes first, so
/// that the user's part stays where it is however the summary grows.
fn end_of_left_side(format: &str) -> Option<usize> {
    let leaves_left = |style: &str| {
        style.contains("align=right") || (style.contains("list=on") && style.contains("align="))
    };
    find_outermost(format, |rest| {
        rest.starts_with("#[") && rest.split(']').next().is_some_and(leaves_left)
    })
}

/// A badge at a tab's end would stand as near to the next tab, or outside a theme's frame.
fn start_of_tab(format: &str) -> Option<usize> {
    let starts = ["#I", "#W", "#{window_index}", "#{window_name}"];
    find_outermost(format, |rest| starts.iter().any(|start| rest.starts_with(start))).or(Some(0))
}

fn line_count(status: &str) -> usize {
    if status == "on" { 1 } else { status.parse().unwrap_or(0) }
}

/// Whether status lines with these formats, and this `status-left` and `status-right`, show the summary.
fn is_drawn(formats: &str, left: &str, right: &str) -> bool {
    let through = |option, value| formats.contains(option) && has_summary(value);
    has_summary(formats) || through("status-left", left) || through("status-right", right)
}

pub enum Visibility {
    Shown,
    StatusIsOff,
    Missing,
}

/// Of the summary, in the session that tmux takes for the current one. `summary` is its text now.
pub fn visibility(server: &Server, summary: &str) -> Result<Visibility> {
    let separator = new_separator();
    let formats = (0..5).map(|line| format!("status-format[{line}]"));
    let names = ["status", "status-left", "status-right", "E:status-right"].map(String::from);
    let fields: Vec<_> =
        names.into_iter().chain(formats).map(|name| format!("#{{{name}}}")).collect();
    let printed = server.run([print(&fields.join(&separator))])?;
    let [status, left, right, expanded, ref formats @ ..] =
        printed.split(&separator).collect::<Vec<_>>()[..]
    else {
        anyhow::bail!("tmux did not give its status line");
    };
    let formats: String = formats.iter().take(line_count(status)).copied().collect();
    // A theme may hold it in an option of its own, which `status-right` names.
    let is_nested =
        !summary.is_empty() && expanded.contains(summary) && formats.contains("status-right");
    Ok(match () {
        () if formats.is_empty() => Visibility::StatusIsOff,
        () if is_nested || is_drawn(&formats, left, right) => Visibility::Shown,
        () => Visibility::Missing,
    })
}

/// The shell line with which the keys run this program, with `--version`, if `init` has bound them.
pub fn launcher_of_keys(server: &Server) -> Option<String> {
    let (_, _, values) = read(server).ok()?;
    serde_json::from_str::<BTreeMap<String, String>>(&values[RESTORE]).ok()?.remove(LAUNCHER)
}
