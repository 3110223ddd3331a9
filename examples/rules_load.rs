//! Puts `rules_service.rs` under load. One request in a hundred misbehaves, and every answer is checked.
//!
//! `cargo run --release --example rules_load -- [ADDRESS [TENANTS [REQUESTS]]]`

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Each tenant gets these, after a line that sets its `FEE`.
const RULES: &str = r#"
import builtins, dataclasses, json, re, time
import shop

@dataclasses.dataclass
class Verdict:
    total: int
    words: int

WORD = re.compile(r"\w+")
seen = []

def decide(order):
    seen.append(order["id"])
    if "vice" in order:
        globals()[order["vice"]]()
    total = sum(order["prices"]) + FEE
    if order["id"] % 50 == 7:
        total -= shop.discount(order["id"])
    print(json.dumps({"tenant": shop.tenant(), "seen": seen}))
    return vars(Verdict(total + shop.tax(total), len(WORD.findall(order["note"]))))

def spins():
    while True:
        pass

def sleeps():
    time.sleep(3600)

def recurses():
    recurses()

def floods():
    while True:
        print(seen * 100)

def hoards():
    while True:
        seen.append(bytes(100_000))

def never_gives_up():
    while True:
        try:
            spins()
        except BaseException:
            pass

def vandalises():
    global FEE
    FEE = builtins.sum = json.dumps = shop.tax = Verdict.__init__ = None
"#;

/// Each way to misbehave, and how the request must end.
const VICES: [(&str, &str); 7] = [
    ("spins", "timed out"),
    ("sleeps", "timed out"),
    ("recurses", "faulty"),
    ("floods", "too much output"),
    ("hoards", "out of memory"),
    ("never_gives_up", "timed out"),
    ("vandalises", "faulty"),
];
const CLIENTS: usize = 16;

/// Enough of HTTP for this one server.
struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(address: &str) -> io::Result<Client> {
        TcpStream::connect(address).map(|stream| Client(BufReader::new(stream)))
    }

    /// The answer's body, which is null if it is empty.
    fn send(&mut self, request: &str, body: &str) -> io::Result<Value> {
        let head = format!("host: rules\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
        self.0.get_mut().write_all(format!("{request} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes())?;
        let mut length = 0;
        for line in self.0.by_ref().lines() {
            match line? {
                line if line.is_empty() => break,
                line => length = line.strip_prefix("content-length: ").and_then(|it| it.parse().ok()).unwrap_or(length),
            }
        }
        let mut answer = vec![0; length];
        self.0.read_exact(&mut answer)?;
        Ok(if length == 0 { Value::Null } else { serde_json::from_slice(&answer)? })
    }
}

/// Runs `work` for each number below `count`, on all the clients at once.
fn in_parallel<T: Send>(
    address: &str,
    count: u64,
    work: impl Fn(&mut Client, u64) -> io::Result<T> + Sync,
) -> io::Result<Vec<T>> {
    let next = AtomicU64::new(0);
    let run = || -> io::Result<Vec<T>> {
        let mut client = Client::connect(address)?;
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|number| *number < count);
        numbers.map(|number| work(&mut client, number)).collect()
    };
    std::thread::scope(|scope| {
        let results = [(); CLIENTS].map(|()| scope.spawn(run)).map(|client| client.join().expect("a client panicked"));
        Ok(results.into_iter().collect::<io::Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

struct Answer {
    kind: &'static str,
    outcome: String,
    is_expected: bool,
    latency: Duration,
}

fn order(client: &mut Client, id: u64, tenant: u64) -> io::Result<Answer> {
    let vice = (id % 100 == 50).then(|| VICES[(id / 100) as usize % VICES.len()]);
    let mut order = json!({"id": id, "prices": [100 + id % 1500, 250], "note": "tea and milk"});
    vice.inspect(|(vice, _)| order["vice"] = json!(vice));
    let started = Instant::now();
    let answer = client.send(&format!("POST /tenants/{tenant}"), &order.to_string())?;
    let (latency, outcome) = (started.elapsed(), answer["outcome"].as_str().unwrap_or("none").to_owned());
    let total = 350 + id % 1500 + tenant - if id % 50 == 7 { 50 } else { 0 };
    let is_right = answer["verdict"] == json!({"total": total + total / 5, "words": 3})
        && answer["log"] == format!("{{\"tenant\": \"{tenant}\", \"seen\": [{id}]}}\n");
    // On a slow machine, a request may use up its processor time before it reaches another limit.
    let is_expected = vice.map_or(is_right, |(_, ending)| outcome == ending || outcome == "timed out");
    Ok(Answer { kind: vice.map_or("honest", |(vice, _)| vice), outcome, is_expected, latency })
}

fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:8080".into());
    let number = |place, default| std::env::args().nth(place).map_or(Ok(default), |text| text.parse::<u64>());
    let (tenants, requests) = (number(2, 1000)?, number(3, 100_000)?);

    let started = Instant::now();
    let upload =
        |client: &mut Client, tenant| client.send(&format!("PUT /tenants/{tenant}"), &format!("FEE = {tenant}{RULES}"));
    if let Some(refusal) = in_parallel(&address, tenants, upload)?.iter().find(|answer| !answer.is_null()) {
        return Err(format!("the rules were refused: {refusal}").into());
    }
    println!("{tenants} tenants loaded in {:.1?}", started.elapsed());

    let started = Instant::now();
    let answers = in_parallel(&address, requests, |client, id| order(client, id, id * 7919 % tenants))?;
    println!("{:.0} requests a second", requests as f64 / started.elapsed().as_secs_f64());
    let mut latencies: Vec<_> = answers.iter().filter(|it| it.kind == "honest").map(|it| it.latency).collect();
    latencies.sort();
    let at = |percent: usize| latencies.get(latencies.len() * percent / 100).copied().unwrap_or_default();
    println!("honest requests: median {:.2?}, 99th percentile {:.2?}", at(50), at(99));

    let mut tally = BTreeMap::new();
    answers.iter().for_each(|it| *tally.entry((it.kind, &it.outcome, it.is_expected)).or_insert(0) += 1);
    for ((kind, outcome, is_expected), count) in tally {
        println!("{count:7}  {kind}: {outcome}{}", if is_expected { "" } else { ", UNEXPECTED" });
    }
    println!("{}", Client::connect(&address)?.send("GET /metrics", "")?);
    if answers.iter().all(|it| it.is_expected) {
        Ok(())
    } else {
        Err("some requests did not end as they should".into())
    }
}
