//! The Job and the Secret of a task, and what they remember for a server that adopts them.

use dayend_record::{Fault, Result, quote};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, from_value, json};

use crate::{Options, Task, Toleration, Volume};

pub const CONTAINER: &str = "step";
/// On the Job and its pod, with the Job's name. It finds pods that have outlived their Job.
pub const JOB_LABEL: &str = "dayend/job";
const SECRET_NOTE: &str = "dayend/secret";
const LINES_NOTE: &str = "dayend/lines-before";
const RELEASED_NOTE: &str = "dayend/released";
const KEY_DIGITS: usize = 40;
/// Long enough for a server that is down over a holiday.
const KEPT_SECONDS: u32 = 14 * 86_400;

pub fn job_name(key: &str) -> Result<String> {
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Fault::failed(format!("expected a hexadecimal key for a Kubernetes Job, found {}", quote(key))));
    }
    Ok(format!("dayend-{}", key[..key.len().min(KEY_DIGITS)].to_ascii_lowercase()))
}

fn argument_variable(index: usize) -> String {
    format!("DAYEND_ARGUMENT_{index}")
}

/// A Job that makes one pod at most, and none until it is released.
pub fn job(name: &str, options: &Options, task: &Task, lines_before: u64) -> Job {
    // An earlier Job's Secret may linger, and this way nobody needs the right to change or delete Secrets.
    let secret = format!("{name}-{:012x}", fastrand::u64(..1 << 48));
    let secrets: Vec<_> =
        options.secrets.iter().chain([&secret]).map(|name| json!({"secretRef": {"name": name}})).collect();
    // Kubernetes expands these once, so a `$(NAME)` inside an argument stays as it is.
    let command: Vec<_> = (0..task.arguments.len()).map(|index| format!("$({})", argument_variable(index))).collect();
    let (volumes, mounts): (Vec<_>, Vec<_>) = options.volumes.iter().enumerate().map(volume).unzip();
    let mut security = json!({"allowPrivilegeEscalation": false, "seccompProfile": {"type": "RuntimeDefault"}});
    if let Some(user) = options.user {
        security["runAsUser"] = json!(user);
        if user != 0 {
            security["runAsNonRoot"] = json!(true);
            security["capabilities"] = json!({"drop": ["ALL"]});
        }
    }
    let labels = json!({"app.kubernetes.io/managed-by": "dayend", JOB_LABEL: name});
    let mut pod_notes = json!({"dayend/step": task.label});
    if !task.repeatable {
        pod_notes["cluster-autoscaler.kubernetes.io/safe-to-evict"] = json!("false");
    }
    let pod = json!({
        "restartPolicy": "Never",
        // As process 1, a program would ignore the SIGTERM of a stop.
        "shareProcessNamespace": true,
        "enableServiceLinks": false,
        "serviceAccountName": options.service_account,
        "automountServiceAccountToken": options.service_account.is_some(),
        "nodeSelector": options.node_selector,
        "tolerations": options.tolerations.iter().map(toleration).collect::<Vec<_>>(),
        "volumes": volumes,
        "containers": [{
            "name": CONTAINER,
            "image": options.image,
            "imagePullPolicy": options.pull_policy,
            "command": command,
            "workingDir": options.folder,
            "envFrom": secrets,
            "resources": options.resources,
            "volumeMounts": mounts,
            "securityContext": security,
        }],
    });
    let notes = json!({"dayend/step": task.label, SECRET_NOTE: secret, LINES_NOTE: lines_before.to_string()});
    from_value(json!({
        "metadata": {"name": name, "labels": labels, "annotations": notes},
        "spec": {
            "suspend": true,
            // Kubernetes cannot tell a deleted pod from one that failed, so replacing pods is not left to it.
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "ttlSecondsAfterFinished": KEPT_SECONDS,
            "template": {"metadata": {"labels": labels, "annotations": pod_notes}, "spec": pod},
        },
    }))
    .expect("this has the shape of a Job")
}

fn volume((index, volume): (usize, &Volume)) -> (Value, Value) {
    let name = format!("volume-{index}");
    let source = match &volume.claim {
        Some(claim) => json!({"name": name, "persistentVolumeClaim": {"claimName": claim}}),
        // Without a type, a mistyped path would become an empty folder.
        None => json!({"name": name, "hostPath": {"path": volume.host_path, "type": "Directory"}}),
    };
    (source, json!({"name": name, "mountPath": volume.mount, "readOnly": volume.read_only}))
}

fn toleration(Toleration { key, value, effect }: &Toleration) -> Value {
    json!({"key": key, "operator": if value.is_some() { "Equal" } else { "Exists" }, "value": value, "effect": effect})
}

pub fn secret(job: &Job, task: &Task) -> Secret {
    let arguments = task.arguments.iter().enumerate().map(|(index, text)| (argument_variable(index), text.clone()));
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name_any(), "uid": job.uid()});
    let metadata =
        json!({"name": job.annotations().get(SECRET_NOTE), "labels": job.labels(), "ownerReferences": [owner]});
    Secret {
        metadata: from_value(metadata).expect("this has the shape of metadata"),
        immutable: Some(true),
        string_data: Some(task.env.iter().cloned().chain(arguments).collect()),
        ..Secret::default()
    }
}

/// The patch that lets the Job make its pod. The UID keeps it from a successor of the same name.
pub fn release(job: &Job) -> Value {
    json!({"metadata": {"uid": job.uid(), "annotations": {RELEASED_NOTE: "true"}}, "spec": {"suspend": false}})
}

pub fn is_released(job: &Job) -> bool {
    job.annotations().contains_key(RELEASED_NOTE)
}

/// How many of the task's lines came from the pods of earlier Jobs.
pub fn lines_before(job: &Job) -> u64 {
    job.annotations().get(LINES_NOTE).and_then(|count| count.parse().ok()).unwrap_or(0)
}
