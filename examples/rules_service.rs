//! A service on tokio that runs its customers' rules. One call in a hundred misbehaves, and hurts only itself.
//!
//! `cargo run --release --example rules_service -- [CALLS [TIMEOUT_MS]]`

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pyweft::{Capture, Error, Interpreter, Module, Namespace};
use serde::{Deserialize, Serialize};

const RULES: &str = r#"
import time
import shop

def decide(order):
    total = sum(order["prices"])
    print("deciding on order", order["id"])
    if order["id"] % 1000 == 0:
        total -= shop.discount(order["id"])
    return {"total": total + shop.tax(total), "needs_review": total > 2000}

def spins(order):
    while True:
        pass

def sleeps(order):
    time.sleep(3600)

def recurses(order):
    return recurses(order)

def floods(order):
    while True:
        print(order)

def hoards(order):
    kept = []
    while True:
        kept.append([order["id"]] * 100)

def never_gives_up(order):
    while True:
        try:
            spins(order)
        except BaseException:
            pass
"#;

/// Each bad rule, and how it must end.
const BAD_RULES: [(&str, &str); 6] = [
    ("spins", "timed out"),
    ("sleeps", "timed out"),
    ("recurses", "RecursionError"),
    ("floods", "too much output"),
    ("hoards", "MemoryError"),
    ("never_gives_up", "timed out"),
];
const CLIENTS: usize = 16;
const DISCOUNT: u64 = 50;

#[derive(Serialize)]
struct Order {
    id: u64,
    prices: Vec<u64>,
}

#[derive(Deserialize, PartialEq)]
struct Verdict {
    total: u64,
    needs_review: bool,
}

impl Order {
    fn right_verdict(&self) -> Verdict {
        let total = self.prices.iter().sum::<u64>() - if self.id.is_multiple_of(1000) { DISCOUNT } else { 0 };
        Verdict { total: total + total / 5, needs_review: total > 2000 }
    }
}

struct Service {
    rules: Namespace,
    timeout: Duration,
    calls: u64,
    next_id: AtomicU64,
}

/// How many calls of each rule ended in each way.
type Tally = BTreeMap<(&'static str, String), u64>;

impl Service {
    async fn serve(&self, rule: &str, order: &Order) -> Result<String, Error> {
        let log = Capture::new(16 << 10);
        let call = self.rules.function(rule)?.call::<Verdict>((order,));
        Ok(match call.timeout(self.timeout).memory_budget(2 << 20).stdout(&log).await {
            Ok(verdict) if verdict == order.right_verdict() && log.text().ends_with(&format!(" {}\n", order.id)) => {
                "right".into()
            }
            Ok(_) => "wrong".into(),
            Err(Error::TimedOut { .. }) => "timed out".into(),
            Err(Error::TooMuchOutput { .. }) => "too much output".into(),
            Err(Error::Python(error)) => error.type_name().into(),
            Err(other) => other.to_string(),
        })
    }

    async fn client(self: Arc<Self>) -> Result<Tally, Error> {
        let mut tally = Tally::new();
        while let id = self.next_id.fetch_add(1, Relaxed)
            && id <= self.calls
        {
            let rule = if id % 100 == 50 { BAD_RULES[(id / 100) as usize % BAD_RULES.len()].0 } else { "decide" };
            let order = Order { id, prices: vec![100 + id % 1500, 250, 999] };
            *tally.entry((rule, self.serve(rule, &order).await?)).or_default() += 1;
            if id.is_multiple_of(self.calls.div_ceil(10)) {
                println!("after {id:6} calls, resident memory is {}", resident_memory());
            }
        }
        Ok(tally)
    }
}

fn resident_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("unknown").trim().to_owned()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |place, default| std::env::args().nth(place).map_or(Ok(default), |text| text.parse::<u64>());
    let (calls, timeout) = (argument(1, 100_000)?, Duration::from_millis(argument(2, 500)?));

    let shop =
        Module::new("shop").function("tax", |cents: u64| cents / 5).async_function("discount", |_id: u64| async {
            tokio::time::sleep(Duration::from_millis(1)).await; // As if asking a database.
            DISCOUNT
        });
    let py = Interpreter::builder().module(shop).memory_limit(256 << 20).build()?;
    let service = Arc::new(Service { rules: py.load("rules.py", RULES)?, timeout, calls, next_id: 1.into() });

    let (runtime, started) = (tokio::runtime::Builder::new_multi_thread().enable_time().build()?, Instant::now());
    let clients: Vec<_> = (0..CLIENTS).map(|_| runtime.spawn(Arc::clone(&service).client())).collect();
    let mut total = Tally::new();
    for client in clients {
        runtime.block_on(client)??.into_iter().for_each(|(key, count)| *total.entry(key).or_default() += count);
    }

    println!("{calls} calls in {:.1?}", started.elapsed());
    total.iter().for_each(|((rule, ending), count)| println!("{count:7}  {rule}: {ending}"));
    let is_expected = |(rule, ending): &(&str, String)| ending == "right" || BAD_RULES.contains(&(rule, ending));
    if total.keys().all(is_expected) { Ok(()) } else { Err("some calls did not end as they should".into()) }
}
