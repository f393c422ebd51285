//! Answering by WhatsApp, against a local server.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::away::{decision, editor_stops, hold, only_the_later_of_two_machines_acts, printed};
use crate::support::agent::Claude;
use crate::support::twilio::{ACCOUNT, TOKEN, Twilio, USER};
use crate::support::*;

const STRANGER: &str = "whatsapp:+15550100666";

fn pairing(home: &Home, twilio: &Twilio, token: &str) -> std::process::Child {
    let flags =
        ["pair", "whatsapp", ACCOUNT, "--from", "+1 (555) 010-0000", "--server", &twilio.web.url];
    feed(&mut home.program(&flags), token.as_bytes())
}

fn paired() -> (Home, Twilio) {
    let (home, twilio) = (Home::new(), Twilio::start());
    let mut pair = pairing(&home, &twilio, TOKEN);
    let mut lines = BufReader::new(pair.stdout.take().unwrap()).lines().map(Result::unwrap);
    let code = lines.find_map(|line| {
        Some(line.strip_prefix("https://wa.me/15550100000?text=")?.replace("%20", " "))
    });
    twilio.write(STRANGER, "claude-state pairing guess");
    twilio.write(USER, &code.unwrap());
    assert!(lines.last().unwrap().starts_with("Paired") && pair.wait().unwrap().success());
    (home, twilio)
}

#[test]
fn only_the_paired_number_counts_once_through_pages_and_outages_as_twilio_describes_them() {
    let (home, twilio) = paired();
    let wrong = text(&pairing(&home, &twilio, "WRONG").wait_with_output().unwrap());
    assert!(wrong.contains("401") && !wrong.contains("WRONG"), "{wrong}");
    assert!(home.run(&["away", "start"]).ends_with("Sending to: whatsapp."));
    let api = editor_stops(&home, "api", &format!("Fixed. TOKEN=abc\n```\n{}", "🎉".repeat(2000)));
    assert_eq!(twilio.receives("TOKEN=***").matches("```").count(), 2);

    twilio.account().failure = Some(503);
    until_has("whatsapp inbox failed", || home.fail(&["doctor"]));
    twilio.write(STRANGER, "api: from a stranger");
    twilio.write(USER, "Api: go on & on");
    (0..45).for_each(|_| twilio.write(USER, "claude-state pairing old"));
    twilio.account().failure = None;
    assert_eq!(printed(api)["reason"], "go on & on");
    twilio.receives("Delivered to api.");

    let api = editor_stops(&home, "api", "Again.");
    twilio.receives("Again.");
    home.kill_watcher();
    twilio.write(USER, "api: the next");
    home.run(&["list"]);
    assert_eq!(printed(api)["reason"], "the next");

    let exchanges = twilio.account().exchanges.clone();
    assert!(exchanges.iter().any(|(request, ..)| request.line.contains("PageToken")));
    let description = Description::load();
    exchanges.iter().for_each(|(request, status, body)| description.check(request, *status, body));
}

#[test]
fn a_dialog_is_answered_only_with_its_own_code() {
    let (home, twilio) = paired();
    home.run(&["away", "start"]);
    let tmux = home.tmux("default");
    let claude = Claude::start(&tmux, "api");
    claude.work();
    let offers = |part| {
        twilio
            .receives(part)
            .split("Answer with:\n")
            .nth(1)
            .unwrap()
            .lines()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let first = hold(&claude, asks("rm *a*"));
    let allow = offers("rm *a*").remove(0);
    twilio.write(USER, "Allow");
    twilio.receives("Put the dialog's number first");
    twilio.write(USER, &allow.to_uppercase());
    assert_eq!(decision(first), json!({"behavior": "allow"}));

    let long = hold(&claude, asks(&"echo long; ".repeat(150)));
    let deny = offers("echo long").remove(0);
    assert!(deny.ends_with(" deny"), "it is not shown whole");
    for words in [&allow, &deny.replace("deny", "allow"), &deny] {
        twilio.write(USER, words);
    }
    assert_eq!(decision(long)["behavior"], "deny");
    twilio.receives("no longer open");
}

#[test]
fn after_a_day_the_user_has_to_write_first_and_a_late_error_is_told() {
    let (home, twilio) = paired();
    twilio.let_hours_pass(20);
    assert!(home.run(&["away", "start"]).contains("write anything to +15550100000 within "));
    home.run(&["away", "stop"]);
    twilio.let_hours_pass(5);
    assert!(home.run(&["away", "start"]).contains("write anything to +15550100000 first"));
    let api = editor_stops(&home, "api", "Fixed.");
    until_has("whatsapp failed", || home.fail(&["doctor"]));
    twilio.write(USER, "hi");
    twilio.receives("Fixed.");
    twilio.receives("ready only now");

    twilio.account().late_error = Some(63024);
    home.run(&["ping", "test"]);
    until_has("was not delivered (error 63024)", || home.fail(&["doctor"]));
    home.run(&["away", "stop"]);
    assert_eq!(printed(api), Value::Null);
}

#[test]
fn two_machines_never_share_a_chat() {
    let (home, twilio) = paired();
    only_the_later_of_two_machines_acts(&home, |words| twilio.write(USER, words), &|| {
        twilio.texts("").concat()
    });
}

/// Twilio's OpenAPI description.
struct Description(Value);

impl Description {
    fn load() -> Description {
        let path = std::env::var("TWILIO_OPENAPI").expect("scripts/test fetches the description");
        Description(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
    }

    fn check(&self, request: &web::Request, status: u16, response: &Value) {
        let (method, target) = request.line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let operation =
            &self.0["paths"][path.replace(ACCOUNT, "{AccountSid}")][method.to_lowercase()];
        for (name, text) in web::fields(query.as_bytes()).as_object().unwrap() {
            let parameter =
                operation["parameters"].as_array().unwrap().iter().find(|it| it["name"] == *name);
            let number = text.as_str().unwrap().parse::<u64>().map(Value::from);
            self.fits(&number.unwrap_or(text.clone()), &parameter.expect(name)["schema"]);
        }
        if let Some(body) = operation.get("requestBody") {
            self.fits(
                &request.body,
                &body["content"]["application/x-www-form-urlencoded"]["schema"],
            );
        }
        self.fits(
            response,
            &operation["responses"][status.to_string()]["content"]["application/json"]["schema"],
        );
    }

    /// Stricter than the description in one thing: a field that it does not know is a fault.
    fn fits(&self, value: &Value, schema: &Value) {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.fits(value, self.0.pointer(&reference[1..]).unwrap());
        }
        let fits = match value {
            Value::Null => schema["nullable"] == true,
            Value::Bool(_) => schema["type"] == "boolean",
            Value::Number(number) => {
                schema["type"] == "integer"
                    && schema["maximum"].as_u64().is_none_or(|most| number.as_u64() <= Some(most))
            }
            Value::String(text) => {
                let pattern =
                    regex_lite::Regex::new(schema["pattern"].as_str().unwrap_or_default()).unwrap();
                schema["type"] == "string"
                    && pattern.is_match(text)
                    && schema["enum"].as_array().is_none_or(|all| all.contains(value))
            }
            Value::Array(items) => {
                items.iter().for_each(|item| self.fits(item, &schema["items"]));
                schema["type"] == "array"
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(name, field)| {
                    self.fits(field, schema["properties"].get(name).expect(name))
                });
                schema["required"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .all(|name| fields.contains_key(name.as_str().unwrap()))
            }
        };
        assert!(fits, "{value} does not fit {schema}");
    }
}
