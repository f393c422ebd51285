//! A Bot API server that follows the documented behaviour: offsets, conflicts and limits.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::web::{Request, Web};

pub const TOKEN: &str = "123456:SECRET-token";
pub const USER: i64 = 1 << 40;

#[derive(Default)]
pub struct Bot {
    unconfirmed: Vec<Value>,
    last_id: i64,
    polls: u32,
    commands: Vec<Value>,
    /// What the bot has sent, and a blank for each message of a user. An id is a position here.
    pub sent: Vec<Value>,
    /// The statuses with which the next calls fail.
    pub failures: Vec<u16>,
    /// The methods that fail for as long as they are here.
    pub down: Vec<&'static str>,
    /// How long after a message has reached the user its sender hears so.
    pub lag: Duration,
}

pub struct Telegram {
    pub web: Web,
    shared: Arc<(Mutex<Bot>, Condvar)>,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn failure(status: u16, description: &str) -> (u16, Value) {
    let parameters = if status == 429 { json!({"retry_after": 1}) } else { json!({}) };
    (
        status,
        json!({"ok": false, "error_code": status, "description": description, "parameters": parameters}),
    )
}

fn answer((bot, changed): &(Mutex<Bot>, Condvar), request: &Request) -> (u16, Value) {
    let Some(method) = request.line.strip_prefix(&format!("POST /bot{TOKEN}/")) else {
        return failure(401, "Unauthorized");
    };
    let (mut bot, body) = (bot.lock().unwrap(), &request.body);
    if let Some(status) = bot.failures.pop() {
        return failure(status, "Try again");
    }
    if bot.down.contains(&method) {
        return failure(502, "Bad Gateway");
    }
    let result = match method {
        "getMe" => json!({"username": "my_bot"}),
        "getMyCommands" => json!(bot.commands),
        "setMyCommands" => {
            bot.commands = body["commands"].as_array().unwrap().clone();
            json!(true)
        }
        "getUpdates" => {
            bot.unconfirmed
                .retain(|update| update["update_id"].as_i64() >= body["offset"].as_i64());
            bot.polls += 1;
            changed.notify_all();
            let (own, timeout) =
                (bot.polls, Duration::from_secs(body["timeout"].as_u64().unwrap().min(50)));
            let (bot, _) = changed
                .wait_timeout_while(bot, timeout, |bot| {
                    bot.polls == own && bot.unconfirmed.is_empty()
                })
                .unwrap();
            if bot.polls != own {
                return failure(409, "Conflict: terminated by other getUpdates request");
            }
            if bot.down.contains(&method) {
                return failure(502, "Bad Gateway");
            }
            json!(bot.unconfirmed)
        }
        "sendMessage"
            if !(1..=4096).contains(&body["text"].as_str().unwrap().encode_utf16().count()) =>
        {
            return failure(400, "message is too long");
        }
        "sendMessage" if buttons(body).iter().any(|(_, data)| data.len() > 64) => {
            return failure(400, "BUTTON_DATA_INVALID");
        }
        "sendMessage" => {
            bot.sent.push(body.clone());
            let (sent, lag) = (json!({"message_id": bot.sent.len() - 1, "date": now()}), bot.lag);
            drop(bot);
            std::thread::sleep(lag);
            sent
        }
        _ => json!(true),
    };
    (200, json!({"ok": true, "result": result}))
}

/// Each button's label and data.
pub fn buttons(message: &Value) -> Vec<(String, String)> {
    let rows = message["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    rows.map(|row| {
        (row[0]["text"].as_str().unwrap().into(), row[0]["callback_data"].as_str().unwrap().into())
    })
    .collect()
}

impl Telegram {
    pub fn start() -> Telegram {
        let shared = Arc::<(Mutex<Bot>, Condvar)>::default();
        let served = shared.clone();
        Telegram { web: Web::serve(move |request| answer(&served, request)), shared }
    }

    pub fn bot(&self) -> std::sync::MutexGuard<'_, Bot> {
        self.shared.0.lock().unwrap()
    }

    fn update(&self, kind: &str, content: Value) {
        let mut bot = self.bot();
        bot.last_id += 1;
        let update = json!({"update_id": bot.last_id, kind: content});
        bot.unconfirmed.push(update);
        self.shared.1.notify_all();
    }

    pub fn write(&self, from: i64, text: &str, reply_to: Option<usize>, seconds_ago: u64) {
        let id = self.bot().sent.len();
        self.bot().sent.push(json!({"text": ""}));
        let date = now() - seconds_ago;
        let quoted = reply_to.map(|id| json!({"message_id": id}));
        let chat = json!({"id": from, "type": "private"});
        self.update("message", json!({"message_id": id, "from": {"id": from}, "chat": chat, "date": date, "text": text, "reply_to_message": quoted}));
    }

    pub fn tap(&self, from: i64, data: &str) {
        self.update("callback_query", json!({"id": "1", "from": {"id": from}, "message": {"chat": {"id": from}}, "data": data}));
    }

    /// The id and the content of the newest message with `part` in it, once there is one.
    #[track_caller]
    pub fn receives(&self, part: &str) -> (usize, Value) {
        super::until_that(|| {
            let sent = self.bot().sent.clone();
            let found =
                sent.iter().rposition(|message| message["text"].as_str().unwrap().contains(part));
            found.map(|id| (id, sent[id].clone())).ok_or(format!("no {part:?} in {sent:#?}"))
        })
    }

    /// The texts that the bot has sent with `part` in them.
    pub fn texts(&self, part: &str) -> Vec<String> {
        let texts = self
            .bot()
            .sent
            .iter()
            .map(|sent| sent["text"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>();
        texts.into_iter().filter(|text| text.contains(part)).collect()
    }
}
