//! A host's entry in `config.toml`, and the commands that lead there.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::protocol::Id;
use crate::sys::dirs;
use crate::sys::toml_file::TomlFile;

/// They override the user's configuration, where that is meant for a login: no prompt, no terminal
/// and no command of its own, no new keys, no silence about a refusal, no shared connection that would end with ours, and
/// nothing of this machine's lent to the other.
const UNATTENDED: &str = "-T -a -x -k -oBatchMode=yes -oLogLevel=ERROR -oRemoteCommand=none -oUpdateHostKeys=no \
    -oControlMaster=no -oClearAllForwardings=yes -oPermitLocalCommand=no -oConnectTimeout=10 \
    -oServerAliveInterval=15";
const WITH_TERMINAL: &str = "-t -oRemoteCommand=none";
/// Their `-i` has a `-t` to go with it.
const CONTAINER_TOOLS: [&str; 5] = ["docker", "podman", "nerdctl", "kubectl", "oc"];
const SSH_LIKE: [&str; 5] = ["ssh", "mosh", "mosh-client", "et", "tsh"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct HostName(String);

impl TryFrom<String> for HostName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<HostName, &'static str> {
        let is_valid = name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._@-".contains(c));
        let why = "a host's name is up to 64 letters, digits and . _ @ -, and starts with a letter or digit";
        is_valid.then_some(HostName(name)).ok_or(why)
    }
}

impl std::str::FromStr for HostName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<HostName, &'static str> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.0)
    }
}

impl std::ops::Deref for HostName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub type Ways = BTreeMap<HostName, Way>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Way {
    /// Runs the words after it on that machine. Empty for `ssh NAME`.
    pub command: Vec<String>,
    /// The same with a terminal, where that cannot be made from `command`.
    pub attach: Vec<String>,
}

impl Way {
    pub fn configured() -> Result<Ways> {
        Ok(TomlFile::load(dirs::config_file())?.get(&["hosts"])?.unwrap_or_default())
    }

    /// As the user would type it.
    pub fn words(&self, name: &HostName) -> Vec<String> {
        if self.command.is_empty() {
            vec!["ssh".into(), name.to_string()]
        } else {
            self.command.clone()
        }
    }

    fn with_ssh_options(&self, name: &HostName, options: &str) -> Vec<String> {
        let mut words = self.words(name);
        if program(&words) == "ssh" {
            words.splice(1..1, options.split_whitespace().map(String::from));
        }
        words
    }

    /// Starts a shell there that reads its commands from stdin. `ssh` would parse them as arguments
    /// once more, in the user's own shell, and `docker` would not.
    pub fn to_shell(&self, name: &HostName) -> Vec<String> {
        [self.with_ssh_options(name, UNATTENDED), vec!["sh".into()]].concat()
    }

    /// Attaches to the tmux of this session. `far_program` needs no quotes in any shell.
    pub fn to_session(&self, name: &HostName, far_program: &str, session: &Id) -> Vec<String> {
        let mut words = self.with_ssh_options(name, WITH_TERMINAL);
        let tool = words
            .iter()
            .position(|word| CONTAINER_TOOLS.contains(&stem(word)))
            .unwrap_or(words.len());
        let is_input = |word: &String| ["-i", "--interactive", "--stdin"].contains(&&**word);
        if let Some(input) = words[tool..].iter().position(is_input) {
            words.insert(tool + input + 1, "-t".into());
        }
        let start = if self.attach.is_empty() { words } else { self.attach.clone() };
        [start, vec![far_program.into(), "jump".into(), session.to_string()]].concat()
    }

    /// Of a command that may open a terminal on some machine: whether it names this one.
    pub fn is_named_by(&self, name: &HostName, command: &[String]) -> Option<bool> {
        let (own, other) = (self.words(name), program(command));
        let is_login = SSH_LIKE.contains(&other) || other == program(&own);
        let machine = |word: &str| word.rsplit('@').next().unwrap_or(word).to_lowercase();
        let names = [machine(name), machine(own.iter().rfind(|word| !word.starts_with('-'))?)];
        // mosh puts its whole command line into one argument.
        let mut words = command.iter().skip(1).flat_map(|word| word.split(' '));
        is_login.then(|| words.any(|word| names.contains(&machine(word))))
    }
}

fn stem(word: &str) -> &str {
    Path::new(word).file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn program(words: &[String]) -> &str {
    words.first().map_or("", |word| stem(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn each_way_gets_a_terminal_in_its_own_manner() {
        for (command, attach) in [
            ("", "ssh -t -oRemoteCommand=none box"),
            ("ssh -i key me@10.0.0.5", "ssh -t -oRemoteCommand=none -i key me@10.0.0.5"),
            ("sudo -i docker exec -i box", "sudo -i docker exec -i -t box"),
            ("kubectl exec -i pod --", "kubectl exec -i -t pod --"),
            ("lxc exec box --", "lxc exec box --"),
        ] {
            let way = Way { command: words(command), attach: Vec::new() };
            let line = way.to_session(&"box".parse().unwrap(), "p", &Id::of("1f"));
            assert_eq!(line.join(" "), format!("{attach} p jump 1f"));
        }
    }

    #[test]
    fn a_login_is_known_by_its_program_and_its_destination() {
        let named = ["ssh -t me@Box tmux a", "ssh other", "vim box"]
            .map(|line| Way::default().is_named_by(&"box".parse().unwrap(), &words(line)));
        assert_eq!(named, [Some(true), Some(false), None]);
    }
}
