//! A real ntfy server, and what its app would do there.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Home, feed, text, until, until_that, web};

pub struct Ntfy {
    pub url: String,
    pub token: String,
    /// The URL of the paired topic.
    pub topic: String,
}

impl Ntfy {
    /// It refuses strangers, and `token` may do anything. `flags` are for `ntfy serve`.
    pub fn private(home: &Home, flags: &str) -> Ntfy {
        let address = format!("127.0.0.1:{}", web::free_port());
        let ntfy = |line: &str| {
            let mut command = home.command("ntfy");
            command.args(line.split_whitespace()).env("NTFY_PASSWORD", "pw");
            command.env("NTFY_AUTH_FILE", home.path.join("users.db"));
            command.env("NTFY_AUTH_DEFAULT_ACCESS", "deny-all");
            command
        };
        let url = format!("http://{address}");
        let always = "--visitor-request-limit-burst 100000";
        serve(home, ntfy(&format!("serve --base-url {url} {always} {flags}")), &address);
        for line in ["user add me", "access me * read-write"] {
            assert!(ntfy(line).output().unwrap().status.success());
        }
        let added = text(&ntfy("token add me").output().unwrap());
        let token = added.split(' ').find(|word| word.starts_with("tk_")).unwrap().into();
        Ntfy { url, token, topic: String::new() }
    }

    pub fn public(home: &Home) -> Ntfy {
        let (address, mut command) =
            (format!("127.0.0.1:{}", web::free_port()), home.command("ntfy"));
        command.arg("serve");
        serve(home, command, &address);
        Ntfy { url: format!("http://{address}"), token: String::new(), topic: String::new() }
    }

    /// Returns what `pair` said.
    pub fn pair(&mut self, home: &Home) -> String {
        let mut pair = home.program(&["pair", "ntfy", "--server", &self.url]);
        pair.args((!self.token.is_empty()).then_some("--with-token"));
        let said = text(&feed(&mut pair, self.token.as_bytes()).wait_with_output().unwrap());
        self.topic = said.lines().find(|line| line.starts_with("http://")).expect(&said).into();
        said
    }

    /// The server can mix up two requests from one address and refuse one, so that is made again.
    fn call(&self, url: &str, body: Option<&str>) -> String {
        until_that(|| {
            let method = if body.is_some() { "POST" } else { "GET" };
            let mut request = ureq::http::Request::builder().method(method).uri(url);
            if !self.token.is_empty() {
                request = request.header("Authorization", format!("Bearer {}", self.token));
            }
            let response = ureq::run(request.body(body.unwrap_or_default()).unwrap());
            Ok(response.map_err(|error| error.to_string())?.body_mut().read_to_string().unwrap())
        })
    }

    /// Every event of the topic, one on a line.
    pub fn history(&self) -> String {
        // Seldom enough to leave the program's own requests alone.
        std::thread::sleep(std::time::Duration::from_millis(150));
        self.call(&format!("{}/json?poll=1", self.topic), None)
    }

    pub fn send(&self, words: &str) {
        self.call(&self.topic, Some(words));
    }

    pub fn messages_today(&self) -> u64 {
        let account = self.call(&format!("{}/v1/account", self.url), None);
        serde_json::from_str::<Value>(&account).unwrap()["stats"]["messages"].as_u64().unwrap()
    }
}

fn serve(home: &Home, mut command: Command, address: &str) {
    home.keep(command.args(["--listen-http", address]).stderr(Stdio::null()));
    until(true, || std::net::TcpStream::connect(address).is_ok());
}
