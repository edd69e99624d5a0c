//! Just enough HTTP to stand in for a forge.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As it was sent: a whole URL if it was meant for a proxy.
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn path(&self) -> &str {
        let local = self.target.strip_prefix("http://").and_then(|url| url.get(url.find('/')?..));
        local.unwrap_or(&self.target).split('?').next().unwrap()
    }

    pub fn query(&self) -> BTreeMap<&str, &str> {
        let query = self.target.split_once('?').unwrap_or_default().1;
        query.split('&').filter_map(|pair| pair.split_once('=')).collect()
    }

    /// The part of `items` that was asked for, and the next page's number if there is one.
    pub fn page(&self, items: &[Value]) -> (Value, Option<usize>) {
        let number = |name, or| self.query().get(name).map_or(or, |text| text.parse().unwrap());
        let (size, page) = (number("per_page", 30).min(100), number("page", 1));
        let part = items.iter().skip((page - 1) * size).take(size).cloned().collect();
        (part, (page * size < items.len()).then_some(page + 1))
    }
}

#[derive(Clone)]
pub enum Reply {
    Json(u16, Vec<(&'static str, String)>, Value),
    HangUp,
    /// Holds the connection until the client gives up.
    Silence,
}

impl Reply {
    pub fn ok(body: Value) -> Self {
        Self::Json(200, Vec::new(), body)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::Json(status, Vec::new(), json!({ "message": message }))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        if let Self::Json(_, headers, _) = &mut self {
            headers.push((name, value.to_string()));
        }
        self
    }
}

pub struct Server {
    pub url: String,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, log: Arc::default() };
        let shared = Arc::new((server.log.clone(), answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    shared.0.lock().unwrap().push(request.clone());
                    write(stream, shared.1(&request)).ok()
                });
            }
        });
        server
    }

    /// For showing that nothing was sent to it.
    pub fn refusing() -> Self {
        Self::start(|_| Reply::error(400, "nothing should come here"))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().clone()
    }

    pub fn count(&self, method: &str, ending: &str) -> usize {
        let is_it = |each: &&Request| each.method == method && each.path().ends_with(ending);
        self.requests().iter().filter(is_it).count()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next()?;
    let headers: BTreeMap<String, String> = lines
        .map_while(|line| line.split_once(": ").map(|(a, b)| (a.to_lowercase(), b.to_owned())))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |n| n.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    let mut words = first.split(' ').map(str::to_owned);
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Some(Request { method: words.next()?, target: words.next()?, headers, body })
}

fn write(mut stream: TcpStream, reply: Reply) -> std::io::Result<()> {
    match reply {
        Reply::Json(status, mut headers, body) => {
            let body = body.to_string();
            headers.push(("content-type", "application/json".into()));
            headers.push(("content-length", body.len().to_string()));
            let lines = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
            let lines: String = lines.collect();
            write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n{lines}\r\n{body}")
        }
        Reply::HangUp => Ok(()),
        Reply::Silence => stream.read_to_end(&mut Vec::new()).map(drop),
    }
}
