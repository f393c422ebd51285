//! Another machine: a home of its own behind a real sshd, whose link can be stalled and cut.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process_group};

use super::{Home, text};

const SSHD: &str = "/usr/sbin/sshd";

#[derive(Default)]
struct Link {
    is_down: bool,
    sessions: Vec<Child>,
}

pub struct Sshd(Arc<Mutex<Link>>);

/// Sets up both ends' keys and configuration, and returns the command that is `far`'s sshd.
pub fn introduce(near: &Home, name: &str, far: &Home, address: &str, port: u16) -> Command {
    if rustix::process::geteuid().is_root() {
        // The system's service would make it. Only root's sshd needs it.
        std::fs::create_dir_all("/run/sshd").unwrap();
    }
    let key = far.path.join("key");
    if !key.exists() {
        let mut keygen = far.command("ssh-keygen");
        assert!(keygen.args(["-qt", "ed25519", "-N", "", "-f", "key"]).status().unwrap().success());
    }
    let (key, own) = (key.display(), far.command("true"));
    let variables = own.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let variables: String = variables
        .filter(|(name, _)| *name != "TERM")
        .map(|(name, value)| format!(" \"{}={}\"", name.display(), value.display()))
        .collect();
    let config = format!(
        "HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPermitUserRC no\n\
         PidFile none\nListenAddress {address}:{port}\nSetEnv{variables}\n"
    );
    let config = far.write("sshd_config", config);

    let append = |file: &str, line: String| near.write(file, near.read(file) + &line);
    let known = append(".ssh/known_hosts", format!("{name} {}", far.read("key.pub")));
    let entry = format!(
        "Host {name}\nHostName {address}\nPort {port}\nHostKeyAlias {name}\nIdentityFile {key}\n\
         IdentitiesOnly yes\nUserKnownHostsFile {}\n",
        known.display()
    );
    append(".ssh/config", entry);
    if !near.path.join("bin/ssh").exists() {
        // It finds its configuration by the account, whatever `HOME` says.
        let ssh = text(&near.command("which").arg("ssh").output().unwrap());
        near.script("bin/ssh", &format!("exec {ssh} -F \"$HOME/.ssh/config\" \"$@\""));
    }
    let mut sshd = far.command(SSHD);
    sshd.arg("-f").arg(config).stderr(Stdio::null());
    sshd
}

impl Sshd {
    /// From now on `ssh NAME` leads from `near` to `far`.
    pub fn start(near: &Home, name: &str, far: &Home) -> Sshd {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (mut sshd, link) = (introduce(near, name, far, "127.0.0.1", port), Arc::default());
        sshd.args(["-i", "-e"]).process_group(0);
        let shared: Arc<Mutex<Link>> = Arc::clone(&link);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().map(OwnedFd::from) {
                let mut link = shared.lock().unwrap();
                if !link.is_down {
                    let session = sshd.stdin(stream.try_clone().unwrap()).stdout(stream).spawn();
                    link.sessions.push(session.expect("scripts/test installs sshd"));
                    sshd.stdin(Stdio::null()).stdout(Stdio::null());
                }
            }
        });
        Sshd(link)
    }

    fn signal(&self, signal: Signal, is_down: bool) {
        let mut link = self.0.lock().unwrap();
        link.is_down = is_down;
        for session in &link.sessions {
            let _ = kill_process_group(Pid::from_child(session), signal);
        }
    }

    /// Nothing passes, and neither end is told. What was sent arrives after `restore`.
    pub fn stall(&self) {
        self.signal(Signal::STOP, true);
    }

    pub fn cut(&self) {
        self.signal(Signal::KILL, true);
        self.0.lock().unwrap().sessions.drain(..).for_each(|mut session| _ = session.wait());
    }

    pub fn restore(&self) {
        self.signal(Signal::CONT, false);
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.cut();
    }
}
