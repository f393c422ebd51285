//! Twilio's Messages API for one account. `tests/cli/whatsapp.rs` checks it against the published description.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use serde_json::{Value, json};

use super::web::{self, Request, Web};

pub const ACCOUNT: &str = "AC0123456789abcdef0123456789abcdef";
pub const TOKEN: &str = "SECRET-auth-token";
pub const SENDER: &str = "whatsapp:+15550100000";
pub const USER: &str = "whatsapp:+15550100001";

#[derive(Default)]
pub struct Account {
    /// Oldest first, each with its Unix second.
    pub messages: Vec<(i64, Value)>,
    /// Every request fails with this status.
    pub failure: Option<u16>,
    /// What is sent is taken, and then fails with this code.
    pub late_error: Option<u32>,
    /// Each request that succeeded, with its response's status and body.
    pub exchanges: Vec<(Request, u16, Value)>,
}

pub struct Twilio {
    pub web: Web,
    account: Arc<Mutex<Account>>,
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64
}

impl Account {
    fn add(&mut self, from: &str, to: &str, body: &str) -> &mut Value {
        let date = mail_parser::DateTime::from_timestamp(now()).to_rfc822();
        let (direction, status) =
            if from == SENDER { ("outbound-api", "queued") } else { ("inbound", "received") };
        let sid = format!("SM{:032x}", fastrand::u128(..));
        let message = json!({"sid": sid, "account_sid": ACCOUNT, "from": from, "to": to, "body": body, "direction": direction, "status": status,
            "date_created": date, "date_sent": date, "num_media": "0", "error_code": null, "error_message": null});
        self.messages.push((now(), message));
        &mut self.messages.last_mut().unwrap().1
    }

    fn answer(&mut self, request: &Request) -> (u16, Value) {
        let error = |status, code: u32, message| {
            (status, json!({"code": code, "message": message, "status": status}))
        };
        let login = base64::engine::general_purpose::STANDARD.encode(format!("{ACCOUNT}:{TOKEN}"));
        let path = format!("/2010-04-01/Accounts/{ACCOUNT}/Messages.json");
        if request.authorization != format!("Basic {login}") {
            return error(401, 20003, "Authenticate");
        }
        if let Some(status) = self.failure {
            return error(status, 20500, "Try again");
        }
        if request.line == format!("POST {path}") {
            let [from, to, body] =
                ["From", "To", "Body"].map(|key| request.body[key].as_str().unwrap());
            if body.encode_utf16().count() > 1600 {
                return error(400, 21617, "The message body exceeds the 1600 character limit");
            }
            let is_open =
                self.messages.iter().any(|(at, it)| it["from"] == to && now() - at < 86_400);
            let code = self.late_error.or((!is_open).then_some(63016));
            let message = self.add(from, to, body);
            let queued = message.clone();
            (message["status"], message["error_code"]) =
                (code.map_or("delivered", |_| "undelivered").into(), code.into());
            return (201, queued);
        }
        let Some(query) = request.line.strip_prefix(&format!("GET {path}?")) else {
            return error(404, 20404, "Not found");
        };
        let fields = web::fields(query.as_bytes());
        let fits = |it: &&Value| {
            [("From", "from"), ("To", "to")]
                .iter()
                .all(|(key, field)| fields.get(key).is_none_or(|wanted| it[field] == *wanted))
        };
        let mut all: Vec<_> = self.messages.iter().rev().map(|(_, it)| it).filter(fits).collect();
        let after = fields["PageToken"]
            .as_str()
            .and_then(|token| all.iter().position(|it| it["sid"] == token[2..]));
        all.drain(..after.map_or(0, |at| at + 1));
        let size: usize = fields["PageSize"].as_str().map_or(50, |size| size.parse().unwrap());
        let filters = query.split("&PageToken").next().unwrap();
        let next = (all.len() > size).then(|| {
            format!("{path}?{filters}&PageToken=PA{}", all[size - 1]["sid"].as_str().unwrap())
        });
        all.truncate(size);
        (200, json!({"messages": all, "page_size": size, "next_page_uri": next}))
    }
}

impl Twilio {
    pub fn start() -> Twilio {
        let account = Arc::<Mutex<Account>>::default();
        let served = account.clone();
        let web = Web::serve(move |request| {
            let mut account = served.lock().unwrap();
            let (status, body) = account.answer(request);
            account
                .exchanges
                .extend((status < 300).then(|| (request.clone(), status, body.clone())));
            (status, body)
        });
        Twilio { web, account }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    pub fn write(&self, from: &str, words: &str) {
        self.account().add(from, SENDER, words);
    }

    pub fn let_hours_pass(&self, hours: i64) {
        for (at, message) in &mut self.account().messages {
            *at -= hours * 3600;
            message["date_created"] = mail_parser::DateTime::from_timestamp(*at).to_rfc822().into();
        }
    }

    /// Those that have reached the user, with `part` in them.
    pub fn texts(&self, part: &str) -> Vec<String> {
        let account = self.account();
        let delivered = account.messages.iter().filter(|(_, it)| it["status"] == "delivered");
        delivered
            .map(|(_, it)| it["body"].as_str().unwrap().to_owned())
            .filter(|text| text.contains(part))
            .collect()
    }

    #[track_caller]
    pub fn receives(&self, part: &str) -> String {
        super::until_that(|| {
            self.texts(part).pop().ok_or_else(|| format!("no {part:?} in {:#?}", self.texts("")))
        })
    }
}
