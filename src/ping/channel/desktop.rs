//! A desktop banner: D-Bus on Linux, `terminal-notifier` or `osascript` on macOS, a toast on WSL.

use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use which::which;

use super::route::escape_markup;
use super::{Channel, Files, Ping, Registration, Route, freedesktop};
use crate::sys::{self, child, launcher, process};
use crate::tmux::{Place, Screens};

const POWERSHELL: &str =
    r"{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe";
const TOASTS: &str = "[Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]";

pub const CHANNEL: Registration =
    Registration { keys: &["desktop", "sound"], routes, pairing: None };

fn routes(files: &Files) -> Result<Vec<Route>> {
    let (is_on, sound) =
        (files.setting("desktop")? == Some(true), files.setting("sound")? != Some(false));
    Ok(is_on.then(|| Route::local("desktop", Desktop { sound })).into_iter().collect())
}

struct Desktop {
    sound: bool,
}

#[derive(Clone, Copy)]
enum Program {
    TerminalNotifier,
    Osascript,
    Powershell,
}

/// `None` means D-Bus.
fn program() -> Option<Program> {
    if cfg!(target_os = "macos") {
        let has_notifier = which("terminal-notifier").is_ok();
        return Some(if has_notifier { Program::TerminalNotifier } else { Program::Osascript });
    }
    // A Docker Desktop container runs on WSL's kernel too, but cannot start Windows' programs.
    let kernel = rustix::system::uname().release().to_string_lossy().to_lowercase();
    let may_be_wsl = sys::var("WSL_DISTRO_NAME").is_some() || kernel.contains("microsoft");
    (may_be_wsl && which("powershell.exe").is_ok()).then_some(Program::Powershell)
}

/// Whether a banner on this machine would be seen by whoever runs this.
pub fn is_available() -> bool {
    sys::var("SSH_CONNECTION").is_none() && (program().is_some() || freedesktop::server().is_ok())
}

/// What the user has to know before they rely on banners.
pub fn advice() -> Option<&'static str> {
    program()?.advice()
}

impl Channel for Desktop {
    fn advice(&self, _: &Screens) -> Option<&'static str> {
        advice()
    }

    fn send(&self, ping: &Ping) -> Result<()> {
        match program() {
            Some(program) => run(&program.show(ping, self.sound, &launcher::quoted())),
            None => freedesktop::show(ping, self.sound),
        }
    }

    fn withdraw(&self, tag: &str) -> Result<()> {
        match program() {
            Some(program) => program.remove(tag).map_or(Ok(()), |words| run(&words)),
            None => freedesktop::close(tag),
        }
    }
}

fn run(words: &[String]) -> Result<()> {
    child::run_words(words, Duration::from_secs(15)).map(drop)
}

fn words(parts: &[&str]) -> Vec<String> {
    parts.iter().map(|part| part.to_string()).collect()
}

impl Program {
    fn advice(self) -> Option<&'static str> {
        matches!(self, Program::Osascript).then_some(
            "macOS shows no banner, and reports no failure, until Script Editor may notify. \
             Open Script Editor, run `display notification \"test\"` and allow it under \
             System Settings > Notifications; or run `brew install terminal-notifier`",
        )
    }

    /// `own` is this program as a shell word.
    fn show(self, ping: &Ping, sound: bool, own: &str) -> Vec<String> {
        let (title, body, urgent) = (&ping.title, ping.body(), ping.kind.is_urgent());
        let mac_sound = if urgent { "Funk" } else { "Glass" };
        match self {
            Program::TerminalNotifier => {
                // terminal-notifier strips one backslash, and without it would read `[` or `-` as syntax.
                let (title, body) = (format!("\\{title}"), format!("\\{body}"));
                let mut line = words(&["terminal-notifier", "-title", &title, "-message", &body]);
                line.extend(["-group".into(), group(&ping.tag)]);
                line.extend(["-sound", mac_sound].map(String::from).into_iter().filter(|_| sound));
                if let Some(Place { server, pane }) = &ping.screens.place {
                    let server =
                        format!("{},{},0", server.socket.display(), server.pid.unwrap_or(0));
                    let server = shlex::try_quote(&server).unwrap_or_default();
                    line.extend(["-execute".into(), format!("TMUX={server} {own} jump {pane}")]);
                }
                let far =
                    ping.screens.far_target.iter().map(|target| format!("{own} jump {target}"));
                line.extend(far.flat_map(|jump| ["-execute".into(), jump]));
                let terminal = ping.screens.clients.iter().max_by_key(|(_, client)| client.active);
                let bundle = terminal
                    .and_then(|(_, client)| process::variable(client.pid, "__CFBundleIdentifier"));
                line.extend(bundle.into_iter().flat_map(|bundle| ["-activate".into(), bundle]));
                line
            }
            Program::Osascript => {
                let sound =
                    if sound { format!(" sound name \"{mac_sound}\"") } else { String::new() };
                let show = format!(
                    "display notification (item 2 of argv) with title (item 1 of argv){sound}"
                );
                let script = ["osascript", "-e", "on run argv", "-e", &show, "-e", "end run"];
                [words(&script), words(&["--", title, &body])].concat()
            }
            Program::Powershell => {
                let audio = match (sound, urgent) {
                    (false, _) => "silent=\"true\"",
                    (true, true) => "src=\"ms-winsoundevent:Notification.Reminder\"",
                    (true, false) => "src=\"ms-winsoundevent:Notification.Default\"",
                };
                let [title, body] = [title, &body].map(|text| escape_markup(text));
                let toast = format!(
                    "<toast><visual><binding template=\"ToastGeneric\"><text>{title}</text><text>{body}</text></binding></visual><audio {audio}/></toast>"
                );
                powershell(&format!(
                    "$m = {TOASTS}; \
                     $x = [Windows.Data.Xml.Dom.XmlDocument, Windows.Data.Xml.Dom, ContentType = WindowsRuntime]::new(); \
                     $x.LoadXml([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{}'))); \
                     $t = [Windows.UI.Notifications.ToastNotification]::new($x); $t.Tag = '{}'; $t.Group = 'claude-state'; \
                     $m::CreateToastNotifier('{POWERSHELL}').Show($t)",
                    BASE64_STANDARD.encode(toast),
                    ping.tag
                ))
            }
        }
    }

    fn remove(self, tag: &str) -> Option<Vec<String>> {
        match self {
            Program::TerminalNotifier => {
                Some(words(&["terminal-notifier", "-remove", &group(tag)]))
            }
            Program::Osascript => None,
            Program::Powershell => Some(powershell(&format!(
                "{TOASTS}::History.Remove('{tag}', 'claude-state', '{POWERSHELL}')"
            ))),
        }
    }
}

fn group(tag: &str) -> String {
    format!("claude-state-{tag}")
}

fn powershell(script: &str) -> Vec<String> {
    words(&["powershell.exe", "-NoProfile", "-NonInteractive", "-Command", script])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::schedule::Kind;
    use crate::tmux::Server;

    fn ping() -> Ping {
        let server = Server { id: "1".into(), socket: "/tmp/my tmux".into(), pid: Some(7) };
        let ping =
            Ping::new("abc", Kind::NeedsYou, "[x] 'a' · shop", "Needs input", "-rf \"<b>\" $(x)");
        let place = Some(Place { server, pane: "%3".into() });
        Ping { screens: Screens { place, ..Screens::default() }, ..ping }
    }

    #[test]
    fn terminal_notifier_gets_guarded_text_and_a_click() {
        let line = Program::TerminalNotifier.show(&ping(), true, "/bin/claude-state");
        assert_eq!(line[..3], ["terminal-notifier", "-title", "\\[x] 'a' · shop"]);
        assert_eq!(line[3..5], ["-message", "\\Needs input: -rf \"<b>\" $(x)"]);
        assert_eq!(line[5..9], ["-group", "claude-state-abc", "-sound", "Funk"]);
        assert_eq!(line[9..], ["-execute", "TMUX='/tmp/my tmux,7,0' /bin/claude-state jump %3"]);
        let removal = Program::TerminalNotifier.remove("abc").unwrap();
        assert_eq!(removal, ["terminal-notifier", "-remove", "claude-state-abc"]);
    }

    #[test]
    fn only_osascript_needs_script_editors_permission() {
        assert!(Program::Osascript.advice().unwrap().contains("Script Editor"));
        assert_eq!(Program::TerminalNotifier.advice(), None);
    }

    #[test]
    fn osascript_gets_text_as_arguments() {
        let show = "display notification (item 2 of argv) with title (item 1 of argv) sound name \"Glass\"";
        let line = Program::Osascript.show(&Ping { kind: Kind::Done, ..ping() }, true, "");
        assert_eq!(line[..7], ["osascript", "-e", "on run argv", "-e", show, "-e", "end run"]);
        assert_eq!(line[7..], ["--", "[x] 'a' · shop", "Needs input: -rf \"<b>\" $(x)"]);
    }

    #[test]
    fn powershell_gets_text_as_escaped_xml_in_base64() {
        let line = Program::Powershell.show(&ping(), false, "");
        let toast = line[4].split('\'').nth(1).unwrap();
        let xml = String::from_utf8(BASE64_STANDARD.decode(toast).unwrap()).unwrap();
        let readable = line.join(" ").replace(toast, &xml);
        insta::assert_snapshot!(readable.replace("; $", ";\n$"));
    }
}
