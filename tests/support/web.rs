//! A small HTTP server on loopback, for the services that cannot be run here.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the path.
    pub line: String,
    /// JSON, or the fields of a form.
    pub body: Value,
    pub authorization: String,
    pub user_agent: String,
}

pub struct Web {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Web {
    /// `answer` gives the status and the body. A string is sent as plain text.
    pub fn serve(answer: impl Fn(&Request) -> (u16, Value) + Send + Sync + 'static) -> Web {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Web {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (answer, requests) = (Arc::new(answer), web.requests.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (answer, requests) = (answer.clone(), requests.clone());
                std::thread::spawn(move || {
                    let Some(request) = read(&stream) else { return };
                    requests.lock().unwrap().push(request.clone());
                    let (status, body) = answer(&request);
                    let body = body.as_str().map_or_else(|| body.to_string(), String::from);
                    let _ = write!(
                        stream,
                        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                        body.len()
                    );
                });
            }
        });
        web
    }

    /// Those whose method and path have `part` in them.
    pub fn requests(&self, part: &str) -> Vec<Request> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.line.contains(part))
            .cloned()
            .collect()
    }
}

pub fn fields(form: &[u8]) -> Value {
    form_urlencoded::parse(form).collect()
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut pairs = head.iter().filter_map(|line| line.split_once(": "));
        pairs.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        line: head.first()?.trim_end_matches(" HTTP/1.1").into(),
        body: match header("content-type") {
            Some("application/x-www-form-urlencoded") => fields(&body),
            _ => serde_json::from_slice(&body).unwrap_or_default(),
        },
        authorization: header("authorization").unwrap_or_default().into(),
        user_agent: header("user-agent").unwrap_or_default().into(),
    })
}

/// From below the range that the system hands out, so that no connection takes it meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || (std::process::id() % 100 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 10_000;
    let mut ports = std::iter::repeat_with(|| 20_000 + next() as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
