//! What Prometheus scrapes.

use std::time::Duration;

use axum::http::StatusCode;
use dayend_app::Measures;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    calls: Family<Labels, Counter>,
    call_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Metrics {
        Metrics { calls: Family::default(), call_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 8)) }
    }
}

impl Metrics {
    pub fn record(&self, route: &str, status: StatusCode, took: Duration) {
        self.calls.get_or_create(&vec![("route", route.to_owned()), ("status", status.as_str().to_owned())]).inc();
        self.call_seconds.observe(took.as_secs_f64());
    }

    pub fn text(&self, measures: &Measures) -> String {
        let mut registry = Registry::with_prefix("dayend");
        let (live, ended) = (Family::<Labels, Gauge>::default(), Family::<Labels, Counter>::default());
        for (state, count) in &measures.runs_live {
            live.get_or_create(&vec![("state", state.word().to_owned())]).set(*count as i64);
        }
        for (state, count) in &measures.runs_ended {
            ended.get_or_create(&vec![("state", state.word().to_owned())]).inc_by(*count);
        }
        registry.register("runs", "Runs that are queued or running", live);
        registry.register("runs_ended", "Runs that this node has ended", ended);
        let [backlog, suspended, stalled] = [(); 3].map(|()| Family::<Labels, Gauge>::default());
        let delivered = Family::<Labels, Counter>::default();
        for route in &measures.routes {
            let labels = vec![("route", route.name.replace(['"', '\\', '\n'], "_"))];
            backlog.get_or_create(&labels).set(route.backlog);
            suspended.get_or_create(&labels).set(route.suspended);
            stalled.get_or_create(&labels).set(route.trouble.is_some().into());
            delivered.get_or_create(&labels).inc_by(route.delivered.unsigned_abs());
        }
        registry.register("messages_backlog", "Messages that a route has not finished", backlog);
        registry.register("messages_suspended", "Messages that wait for an operator", suspended);
        registry.register("messages_delivered", "Messages that a route has delivered", delivered);
        registry.register("route_stalled", "Whether a route's source or destination is down", stalled);
        registry.register("calls", "Calls of the API", self.calls.clone());
        registry.register("call_seconds", "How long calls of the API took", self.call_seconds.clone());
        for (name, help, value) in [
            ("steps_ready", "Steps that wait for a worker", measures.steps_ready as i64),
            ("steps_running", "Steps that workers have", measures.steps_running as i64),
            ("workers", "Servers and workers that are alive", measures.workers as i64),
            (
                "deadlines_at_risk",
                "Deadlines that are likely to be missed, or wait for a person",
                measures.deadlines_at_risk as i64,
            ),
            ("alerts_undelivered", "Alerts that a channel has yet to take", measures.alerts_undelivered as i64),
            ("project_version", "The project's current version", measures.project_version),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map(|()| text).unwrap_or_default()
    }
}
