//! Every route. Nothing is served that is not in this list, and the gateway checks the role that the list names.

use std::io::Write;

use axum::http::{Method, StatusCode};
use dayend_app::Role;
use dayend_app::operations::*;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::json;

use crate::call::Call;
use crate::live_log::{FollowLog, follow_log};
use crate::publish;
use crate::refusal::{Refusal, bad_request};
use crate::route::{Endpoint, Handler, Route, write_json};

pub const SIGN_IN: &str = "/api/v1/sign-in";
pub const RAW_REJECTS: &str = "/api/v1/runs/{run}/rejects/raw";
/// Room for the largest message in Base64.
const MOST_BATCH_BYTES: usize = 32 << 20;

macro_rules! endpoints {
    ($($method:ident $path:literal $operation:ident;)*) => {
        $(impl Endpoint for $operation {
            const METHOD: Method = Method::$method;
            const PATH: &'static str = concat!("/api/v1", $path);
        })*

        fn operations() -> Vec<Route> {
            vec![$(Route::of::<$operation>()),*]
        }
    };
}

endpoints! {
    GET "/jobs" ListJobs;
    POST "/jobs/{job}/runs" Submit;
    POST "/jobs/{job}/backfill" Backfill;
    GET "/jobs/{job}/backfill/foresight" ForeseeBackfill;
    PUT "/jobs/{job}/paused" SetPaused;
    GET "/jobs/{job}" ShowJob;
    GET "/jobs/{job}/year" ShowYear;
    GET "/jobs/{job}/file" OpenJobFile;
    PUT "/jobs/{job}/file" SaveJobFile;
    POST "/jobs/{job}/draft" DraftJob;
    GET "/day" ShowDay;
    GET "/resources" ListResources;
    GET "/runs/{run}/foresight" Foresee;
    GET "/runs/{run}/log/search" SearchLog;
    GET "/runs/{run}/rejects/examined" ExamineRejects;
    GET "/plan" Plan;
    GET "/critical-path" CriticalPath;
    GET "/runs" ListRuns;
    GET "/runs/{run}" ShowRun;
    GET "/runs/{run}/log" ReadLog;
    GET "/runs/{run}/rejects" ListRejects;
    GET "/runs/{run}/report" ReportRun;
    POST "/runs/{run}/stop" StopRun;
    POST "/runs/{run}/resume" Resume;
    POST "/runs/{run}/rerun" Rerun;
    POST "/runs/{run}/abandon" Abandon;
    POST "/runs/{run}/hold" Hold;
    POST "/runs/{run}/release" Release;
    POST "/runs/{run}/mark-ok" MarkOk;
    POST "/runs/{run}/adjust" Adjust;
    GET "/topics" ListTopics;
    POST "/topics/{topic}/batches" PublishBatch;
    PUT "/subscriptions/{name}" Subscribe;
    DELETE "/subscriptions/{name}" Unsubscribe;
    POST "/subscriptions/{name}/receive" Receive;
    POST "/subscriptions/{name}/ack" Acknowledge;
    POST "/subscriptions/{name}/nack" GiveBack;
    GET "/messages" ListMessages;
    GET "/messages/causes" ListCauses;
    GET "/messages/{message}" ShowMessage;
    POST "/messages/edit" EditMessages;
    POST "/messages/suspend" SuspendMessages;
    POST "/messages/resume" ResumeMessages;
    POST "/messages/discard" DiscardMessages;
    GET "/routes" ListRoutes;
    GET "/flows" MapRoutes;
    PUT "/routes/{name}/paused" SetRoutePaused;
    POST "/routes/{name}/replay" Replay;
    POST "/routes/{name}/try" TryRoute;
    GET "/xrefs/{map}" ShowXref;
    POST "/xrefs/{map}" SetXrefs;
    GET "/tasks" ListTasks;
    GET "/tasks/{task}" ShowTask;
    POST "/tasks/{task}/claim" ClaimTask;
    POST "/tasks/{task}/release" ReleaseTask;
    POST "/tasks/{task}/reassign" ReassignTask;
    POST "/tasks/{task}/complete" CompleteTask;
    POST "/tasks/{task}/reject" RejectTask;
    GET "/trail" TraceKey;
    GET "/alerts" ListAlerts;
    POST "/channels/{channel}/test" TestChannel;
    GET "/audit" SearchAudit;
    GET "/audit/verify" VerifyAudit;
    GET "/workers" ListWorkers;
    PUT "/workers/{worker}/draining" SetDraining;
    GET "/project/versions" ListVersions;
    GET "/project/file" ShowFile;
    POST "/project/versions/{version}/rollback" RollBack;
    GET "/users" ListUsers;
    PUT "/users/{name}" SetUser;
    DELETE "/users/{name}" RemoveUser;
    GET "/tokens" ListTokens;
    POST "/tokens" CreateToken;
    DELETE "/tokens/{name}" RevokeToken;
}

/// Say that the process is up. With `ready`, answer 503 unless it also reaches its store and is not draining.
#[derive(Deserialize, JsonSchema)]
struct CheckHealth {
    #[serde(default)]
    ready: bool,
}

/// Get this description of the API.
#[derive(JsonSchema)]
struct DescribeApi {}

/// Get the metrics, in the text format that Prometheus scrapes.
#[derive(JsonSchema)]
struct ReadMetrics {}

/// The method, the path and the role of each of the console's pages and forms.
pub fn console_routes() -> Vec<(String, &'static str, Option<Role>)> {
    routes(true).into_iter().filter(|it| it.is_page).map(|it| (it.method.to_string(), it.path, it.role)).collect()
}

/// A worker has the first alone.
pub fn routes(serves: bool) -> Vec<Route> {
    let mut routes = vec![Route::new::<CheckHealth>(Method::GET, "/healthz", None, check_health)];
    if !serves {
        return routes;
    }
    routes.extend(crate::console::routes());
    let describe: Handler = |_, out| write_json(&crate::openapi::describe(&self::routes(true)), out);
    let raw_rejects: Handler = |call, out| Ok(call.read::<RawRejects>()?.write(&call.app()?, out)?);
    routes.extend([
        Route::new::<DescribeApi>(Method::GET, "/openapi.json", None, describe),
        Route {
            reply: Some(SchemaGenerator::subschema_for::<Issued>),
            most_body_bytes: 16 << 10,
            ..Route::new::<SignIn>(Method::POST, SIGN_IN, None, |call, out| {
                write_json(&call.server.sign_in(call.peer, || call.read())?, out)
            })
        },
        Route {
            content_type: "application/openmetrics-text; version=1.0.0; charset=utf-8",
            ..Route::new::<ReadMetrics>(Method::GET, "/metrics", Some(Role::Viewer), read_metrics)
        },
        Route {
            content_type: "text/event-stream",
            streams: true,
            ..Route::new::<FollowLog>(Method::GET, "/api/v1/runs/{run}/log/live", Some(ReadLog::ROLE), follow_log)
        },
        Route {
            content_type: "application/octet-stream",
            streams: true,
            ..Route::new::<RawRejects>(Method::GET, RAW_REJECTS, Some(RawRejects::ROLE), raw_rejects)
        },
        Route {
            body_field: Some("record"),
            reply: Some(SchemaGenerator::subschema_for::<Ruling>),
            ..Route::new::<ApplyRules>(Method::POST, "/api/v1/rules/{name}", Some(ApplyRules::ROLE), apply_rules)
        },
        Route {
            body_field: Some("body"),
            reply: Some(SchemaGenerator::subschema_for::<Stored>),
            most_body_bytes: dayend_app::MOST_BODY_BYTES,
            ..Route::new::<publish::Publish>(
                Method::POST,
                "/api/v1/topics/{topic}/messages",
                Some(PublishBatch::ROLE),
                publish::one,
            )
        },
    ]);
    routes.extend(operations().into_iter().map(|route| match route.name {
        "PublishBatch" => Route { handler: publish::many, most_body_bytes: MOST_BATCH_BYTES, ..route },
        "EditMessages" | "TryRoute" => Route { most_body_bytes: MOST_BATCH_BYTES, ..route },
        // It may wait, and must not take a thread from the calls that do not.
        "Receive" => Route { streams: true, ..route },
        _ => route,
    }));
    routes
}

fn check_health(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    match call.read::<CheckHealth>()?.ready && !call.server.host.is_ready() {
        true => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "it is draining, or cannot reach its store", None)),
        false => write_json(&json!({"status": "ok"}), out),
    }
}

fn read_metrics(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    call.app()?.allow(Role::Viewer, Concern::Everything)?;
    Ok(out.write_all(call.server.metrics.text(&call.server.host.measures()?).as_bytes())?)
}

/// The body is the record itself, and its numbers must reach the rules as they were written.
fn apply_rules(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    let (name, record) = (call.path[0].1.clone(), serde_json::from_slice(&call.body).map_err(bad_request)?);
    write_json(&call.app()?.ask(ApplyRules { name, record })?, out)
}
