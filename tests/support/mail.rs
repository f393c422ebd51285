//! A real Exim and Dovecot, and what a phone's mail program would do there.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use mail_parser::MessageParser;

use super::{Home, until, until_that, web};

pub const PASSWORD: &str = "right pässword";
pub const ACCOUNT: &str = "me@example.test";
pub const PHONE: &str = "phone@example.test";

pub struct MailServer {
    folder: tempfile::TempDir,
    script: Child,
    /// SMTP with TLS and with STARTTLS, and then the same for IMAP.
    pub ports: [u16; 4],
}

#[derive(Clone, Debug)]
pub struct Mail {
    pub id: String,
    pub subject: String,
    /// The first of its references.
    pub thread: String,
    pub text: String,
}

impl MailServer {
    /// `home` trusts its certificate from now on.
    pub fn start(home: &mut Home) -> MailServer {
        let folder = tempfile::Builder::new().prefix("mail").tempdir_in("/tmp").unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        let ports = [(); 4].map(|()| web::free_port());
        let mut script =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/mail-server"));
        script.arg(folder.path()).args(ports.map(|port| port.to_string())).stdin(Stdio::piped());
        let server = MailServer { script: script.spawn().unwrap(), folder, ports };
        // If this fails, scripts/test installs them.
        until([true; 4], || ports.map(|port| TcpStream::connect(("127.0.0.1", port)).is_ok()));
        home.env.push(("SSL_CERT_FILE".into(), server.path("ca.pem").display().to_string()));
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives the account this password, and these further fields of Dovecot's. The phone's stay.
    pub fn set_account(&self, password: &str, more: &str) {
        let users =
            format!("{ACCOUNT}:{{PLAIN}}{password}::::::{more}\n{PHONE}:{{PLAIN}}x::::::\n");
        // Dovecot looks at the file once a second.
        std::fs::write(self.path("users"), users).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1100));
    }

    pub fn drop_connections(&self) {
        let mut kick = Command::new("doveadm");
        kick.arg("-c").arg(self.path("dovecot.conf")).args(["kick", ACCOUNT]).stdout(Stdio::null());
        until(true, || kick.status().unwrap().success());
    }

    /// The files of a user's inbox. Each name ends in the mail's flags.
    pub fn files(&self, address: &str) -> Vec<PathBuf> {
        let inbox = self.path(address.split('@').next().unwrap());
        let all = ["new", "cur"].into_iter().flat_map(|part| inbox.join(part).read_dir()).flatten();
        all.map(|file| file.unwrap().path()).collect()
    }

    /// Those from the program.
    pub fn mails(&self, address: &str, part: &str) -> Vec<Mail> {
        let read = |file: PathBuf| {
            let bytes = std::fs::read(file).ok()?;
            let mail = MessageParser::default().parse(&bytes)?;
            mail.from()?.first()?.name().filter(|name| *name == "claude-state")?;
            let thread = mail.references()?.first()?.to_string();
            let text = mail.body_text(0)?.replace("\r\n", "\n");
            Some(Mail {
                id: mail.message_id()?.into(),
                subject: mail.subject()?.into(),
                thread,
                text,
            })
        };
        self.files(address)
            .into_iter()
            .filter_map(read)
            .filter(|mail| mail.text.contains(part))
            .collect()
    }

    #[track_caller]
    pub fn receives(&self, address: &str, part: &str) -> Mail {
        until_that(|| {
            self.mails(address, part)
                .pop()
                .ok_or_else(|| format!("no {part:?} in {:#?}", self.mails(address, "")))
        })
    }

    /// Returns once it is in the account's inbox.
    pub fn deliver(&self, mail: &str) {
        let before = self.files(ACCOUNT).len();
        self.submit(mail);
        until(true, || self.files(ACCOUNT).len() > before);
    }

    /// Hands it to the account's server, as any server on the internet could.
    pub fn submit(&self, mail: &str) {
        let mut stream = TcpStream::connect(("127.0.0.1", self.ports[1])).unwrap();
        let mut answers = BufReader::new(stream.try_clone().unwrap()).lines();
        let (to, data) =
            (format!("RCPT TO:<{ACCOUNT}>"), format!("{mail}\n.").replace('\n', "\r\n"));
        for line in ["HELO phone", &format!("MAIL FROM:<{PHONE}>"), &to, "DATA", &data, "QUIT"] {
            assert!(answers.next().unwrap().unwrap().starts_with(['2', '3']));
            stream.write_all(format!("{line}\r\n").as_bytes()).unwrap();
        }
    }
}

impl Drop for MailServer {
    fn drop(&mut self) {
        let _ = self.script.wait();
    }
}

impl Mail {
    /// With the whole of it quoted below.
    pub fn reply(&self, from: &str, words: &str) -> String {
        let (Mail { id, subject, text, .. }, own) = (self, fastrand::u64(..));
        format!(
            "From: <{from}>\nSubject: Re: {subject}\nMessage-ID: <{own}@example.test>\nIn-Reply-To: <{id}>\n\
             Content-Type: text/plain; charset=utf-8\n\n{words}\n\nOn 1/4/27 14:00, claude-state wrote:\n> {}",
            text.replace('\n', "\n> ")
        )
    }
}
