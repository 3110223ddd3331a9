//! An HTTP service that runs its tenants' Python rules. Each tenant has a template, and each request a fresh copy of it,
//! so a request that misbehaves hurts only itself.
//!
//! ```sh
//! cargo run --release --example rules_service -- [ADDRESS [PROCESSOR_LIMIT_MS]]
//! curl -X PUT localhost:8080/tenants/north -d 'def decide(order): return {"total": sum(order["prices"])}'
//! curl -i localhost:8080/tenants/north --json '{"prices": [100, 250]}'
//! curl localhost:8080/metrics
//! ```
//!
//! `rules_load.rs` puts it under load. It has no authentication: put that in front of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, put};
use axum::{Json, Router};
use pyweft::{Capture, Error, Interpreter, Limits, Meter, Module, Pool, Template};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many interpreters one tenant may have at once. Its other requests wait.
const COPIES_PER_TENANT: usize = 4;

/// What host functions can ask about the interpreter that calls them.
struct Tenant {
    name: String,
}

#[derive(Clone)]
struct Rules {
    template: Template,
    places: Arc<Semaphore>,
}

/// An interpreter that ends in the background, even if its request is abandoned. The rules may have left exit functions
/// behind, which must not run on one of tokio's threads, and which keep the tenant's place until they end.
struct Lease {
    py: Interpreter,
    place: Option<OwnedSemaphorePermit>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (shutdown, place) = (self.py.shutdown_async(Duration::from_secs(1)), self.place.take());
        tokio::spawn(async move { drop((shutdown.await, place)) });
    }
}

struct Service {
    /// Has the imports that most rules need, so that the tenants' templates share their code.
    base: Template,
    tenants: RwLock<HashMap<String, Rules>>,
    limits: Limits,
    /// By how the calls ended.
    metrics: Mutex<BTreeMap<String, Totals>>,
}

#[derive(Clone, Default, Serialize)]
struct Totals {
    calls: u64,
    processor_seconds: f64,
    highest_peak_memory: usize,
}

fn shop() -> Module {
    let tenant = || pyweft::interpreter_data::<Tenant>().map(|tenant| tenant.name.clone());
    let discount = |_order_id: u64| async {
        tokio::time::sleep(Duration::from_millis(1)).await; // As if asking a database.
        50
    };
    Module::new("shop")
        .function("tenant()", tenant)
        .short_function("tax(cents)", |cents: u64| cents / 5)
        .async_function("discount(order_id)", discount)
}

impl Service {
    fn new(processor_limit: Duration) -> Result<Service, Error> {
        let pool = Pool::new(64).queue_limit(10_000);
        let py = Interpreter::builder().module(shop()).pool(&pool).memory_limit(64 << 20).thread_limit(4).build()?;
        py.load("prelude.py", "import asyncio, dataclasses, json, re, time")?;
        // The processor limit stops a rule that spins, however busy the machine is. The timeout stops one that sleeps.
        let limits =
            Limits::new().processor_limit(processor_limit).timeout(20 * processor_limit).memory_budget(8 << 20);
        Ok(Service { base: py.freeze()?, tenants: RwLock::default(), limits, metrics: Mutex::default() })
    }

    async fn load_rules(&self, name: String, source: String) -> Result<(), Error> {
        let py = self.base.copy_with(|builder| builder.data(Tenant { name: name.clone() }))?;
        let limits = self.limits.clone().processor_limit(Duration::from_secs(5)).timeout(Duration::from_secs(60));
        let (lease, log) = (Lease { py, place: None }, Capture::new(16 << 10));
        lease.py.loader("rules.py", source).limits(&limits).stdout(&log).stderr(&log).await?;
        let template = tokio::task::block_in_place(|| lease.py.clone().freeze())?;
        let places = Arc::new(Semaphore::new(COPIES_PER_TENANT));
        self.tenants.write().unwrap().insert(name, Rules { template, places });
        Ok(())
    }

    async fn decide(&self, rules: Rules, order: &Value, log: &Capture, meter: &Meter) -> Result<Value, Error> {
        let place = rules.places.acquire_owned().await.ok();
        let lease = Lease { py: rules.template.copy()?, place };
        let call = lease.py.call("rules", "decide", (order,)).limits(&self.limits);
        call.stdout(log).stderr(log).meter(meter).await
    }

    fn record(&self, outcome: &str, meter: &Meter) {
        let mut metrics = self.metrics.lock().unwrap();
        let totals = metrics.entry(outcome.to_owned()).or_default();
        totals.calls += 1;
        totals.processor_seconds += meter.processor_time().as_secs_f64();
        totals.highest_peak_memory = totals.highest_peak_memory.max(meter.peak_memory());
    }
}

/// The status for an error, and a label from a small fixed set.
fn classify(error: &Error) -> (StatusCode, &'static str) {
    match error {
        Error::TimedOut { .. } => (StatusCode::UNPROCESSABLE_ENTITY, "timed out"),
        Error::TooMuchOutput { .. } => (StatusCode::UNPROCESSABLE_ENTITY, "too much output"),
        Error::Python(error) if error.type_name() == "MemoryError" => {
            (StatusCode::UNPROCESSABLE_ENTITY, "out of memory")
        }
        Error::Python(_) | Error::Conversion { .. } | Error::CannotFreeze(_) => {
            (StatusCode::UNPROCESSABLE_ENTITY, "faulty")
        }
        Error::QueueFull => (StatusCode::TOO_MANY_REQUESTS, "overloaded"),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "internal error"),
    }
}

async fn put_rules(State(service): State<Arc<Service>>, Path(name): Path<String>, source: String) -> Response {
    match service.load_rules(name, source).await {
        Ok(()) => StatusCode::CREATED.into_response(),
        Err(error) => (classify(&error).0, Json(json!({"error": error.to_string()}))).into_response(),
    }
}

async fn post_order(
    State(service): State<Arc<Service>>,
    Path(name): Path<String>,
    Json(order): Json<Value>,
) -> Response {
    let Some(rules) = service.tenants.read().unwrap().get(&name).cloned() else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let (log, meter) = (Capture::new(16 << 10), Meter::new());
    let result = service.decide(rules, &order, &log, &meter).await;
    let (status, outcome) = result.as_ref().map_or_else(classify, |_| (StatusCode::OK, "ok"));
    service.record(outcome, &meter);
    let body = json!({
        "outcome": outcome,
        "verdict": result.as_ref().ok(),
        "error": result.as_ref().err().map(Error::to_string),
        "log": log.text(),
        "processor_seconds": meter.processor_time().as_secs_f64(),
        "peak_memory": meter.peak_memory(),
    });
    (status, Json(body)).into_response()
}

async fn get_metrics(State(service): State<Arc<Service>>) -> Json<Value> {
    let tenants = service.tenants.read().unwrap();
    let template_memory: usize = tenants.values().map(|rules| rules.template.memory_used()).sum();
    Json(
        json!({"tenants": tenants.len(), "template_memory": template_memory, "calls": *service.metrics.lock().unwrap()}),
    )
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:8080".into());
    let processor_limit = Duration::from_millis(std::env::args().nth(2).map_or(Ok(20), |text| text.parse())?);
    let routes =
        Router::new().route("/tenants/{name}", put(put_rules).post(post_order)).route("/metrics", get(get_metrics));
    let app = routes.with_state(Arc::new(Service::new(processor_limit)?));
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
