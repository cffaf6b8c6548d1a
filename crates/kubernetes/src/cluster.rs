//! The requests that one Job needs, as blocking calls.

use std::env;
use std::error::Error;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use dayend_port::Stop;
use dayend_record::{Fault, Result};
use futures_util::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod, Secret};
use kube::api::{DeleteParams, ListParams, LogParams, Patch, PatchParams, PostParams, Preconditions};
use kube::config::Kubeconfig;
use kube::{Api, Client, Config, Resource, ResourceExt};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::{Options, manifest};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How soon a request to stop or leave is noticed.
pub const HEED: Duration = Duration::from_millis(50);

pub type LogStream = Pin<Box<dyn AsyncBufRead>>;

pub enum Trouble {
    /// It may pass, and the request may have taken effect.
    Passing(String),
    Refused(String),
}

impl Trouble {
    pub fn reason(self) -> String {
        let (Trouble::Passing(reason) | Trouble::Refused(reason)) = self;
        reason
    }
}

impl From<kube::Error> for Trouble {
    fn from(error: kube::Error) -> Trouble {
        let kube::Error::Api(status) = error else {
            let reason = format!("the Kubernetes API cannot be reached: {}", root_cause(&error));
            return if reason.contains("certificate") { Trouble::Refused(reason) } else { Trouble::Passing(reason) };
        };
        let reason = format!("Kubernetes answered {}: {}", status.code, status.message);
        // The second comes until a new or changed quota has been counted.
        let is_quota = ["exceeded quota", "status unknown for quota"].iter().any(|it| status.message.contains(it));
        let may_pass = matches!(status.code, 408 | 409 | 429 | 500..) || is_quota;
        if may_pass { Trouble::Passing(reason) } else { Trouble::Refused(reason) }
    }
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

pub struct Cluster {
    pub job_name: String,
    namespace: String,
    leave: Stop,
    client: Client,
    runtime: Runtime,
}

/// Never ~/.kube/config: unattended work must not land on whichever cluster a person last looked at.
fn client(runtime: &Runtime) -> Result<Client> {
    let unusable = |what: &str, error: &dyn Error| Fault::failed(format!("cannot use {what}: {error}"));
    let mut config = match Kubeconfig::from_env().map_err(|error| unusable("KUBECONFIG", &error))? {
        Some(file) => Config::try_from(file).map_err(|error| unusable("KUBECONFIG", &error))?,
        None if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            Config::incluster().map_err(|error| unusable("this pod's service account", &error))?
        }
        None => {
            return Err(Fault::failed("there is no Kubernetes cluster to run this step on")
                .hint("set KUBECONFIG, or run Dayend in a pod that has a service account"));
        }
    };
    config.default_retry = false;
    let _inside = runtime.enter();
    Client::try_from(config).map_err(|error| unusable("the Kubernetes credentials", &error))
}

impl Cluster {
    pub fn connect(options: &Options, key: &str, leave: &Stop) -> Result<Cluster> {
        let job_name = manifest::job_name(key)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let client = client(&runtime)?;
        let namespace = options.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
        Ok(Cluster { job_name, namespace, leave: leave.clone(), client, runtime })
    }

    /// Reads the credentials again, since they may have been renewed under a step that runs for hours.
    pub fn reconnect(&mut self) {
        if let Ok(client) = client(&self.runtime) {
            self.client = client;
        }
    }

    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Trouble> {
        let (mut request, began) = (pin!(request), Instant::now());
        while began.elapsed() < REQUEST_TIMEOUT && !self.leave.is_requested() {
            if let Ok(reply) = self.runtime.block_on(async { timeout(HEED, &mut request).await }) {
                return Ok(reply?);
            }
        }
        Err(Trouble::Passing("the Kubernetes API does not answer".into()))
    }

    pub fn job(&self) -> Result<Option<Job>, Trouble> {
        self.call(self.api().get_opt(&self.job_name))
    }

    /// Empty if there is no such Secret, for which a pod waits.
    pub fn secret_values(&self, name: &str) -> Result<Vec<String>, Trouble> {
        let data = self.call(self.api::<Secret>().get_opt(name))?.and_then(|secret| secret.data).unwrap_or_default();
        Ok(data.values().map(|value| String::from_utf8_lossy(&value.0).into_owned()).collect())
    }

    /// Also those of earlier Jobs with this name.
    pub fn pods(&self) -> Result<Vec<Pod>, Trouble> {
        let labelled = ListParams::default().labels(&format!("{}={}", manifest::JOB_LABEL, self.job_name));
        Ok(self.call(self.api().list(&labelled))?.items)
    }

    /// A quota or a volume that holds a pod up shows only here.
    pub fn latest_warning(&self, uid: &str) -> Option<String> {
        let about = ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning"));
        let events: Vec<Event> = self.call(self.api().list(&about)).ok()?.items;
        // The scheduler's are in the pod's status for as long as they hold.
        let events = events.into_iter().filter(|event| event.reason.as_deref() != Some("FailedScheduling"));
        events.max_by_key(|event| event.last_timestamp.clone())?.message
    }

    pub fn create(&self, job: &Job) -> Result<(), Trouble> {
        self.call(async { unless_there(self.api().create(&PostParams::default(), job).await) })
    }

    pub fn release(&self, job: &Job, secret: &Secret) -> Result<(), Trouble> {
        self.call(async { unless_there(self.api().create(&PostParams::default(), secret).await) })?;
        let patch = Patch::Merge(manifest::release(job));
        self.call(self.api::<Job>().patch(&self.job_name, &PatchParams::default(), &patch)).map(drop)
    }

    /// The Job stays in sight until its pods are gone.
    pub fn delete(&self, job: &Job) -> Result<(), Trouble> {
        let this_one = Preconditions { uid: job.uid(), resource_version: None };
        let params = DeleteParams::foreground().preconditions(this_one);
        self.call(self.api::<Job>().delete_opt(&self.job_name, &params)).map(drop)
    }

    pub fn remove(&self) -> Result<(), Trouble> {
        self.call(self.api::<Job>().delete_opt(&self.job_name, &DeleteParams::background())).map(drop)
    }

    pub fn open_log(&self, pod: &str, params: &LogParams) -> Result<LogStream, Trouble> {
        Ok(Box::pin(self.call(self.api::<Pod>().log_stream(pod, params))?))
    }

    /// Waits a moment for more of a log, and says what came.
    pub fn read_log(&self, stream: &mut LogStream, take: impl FnOnce(&[u8])) -> Flow {
        let reading = &mut *stream;
        match self.runtime.block_on(async move { timeout(HEED, reading.fill_buf()).await }) {
            Err(_) => Flow::Quiet,
            Ok(Err(_)) => Flow::Broken,
            Ok(Ok([])) => Flow::Ended,
            Ok(Ok(bytes)) => {
                let count = bytes.len();
                take(bytes);
                stream.consume_unpin(count);
                Flow::Bytes
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Bytes,
    Quiet,
    Ended,
    Broken,
}

/// An earlier request may have been carried out although its answer was lost.
fn unless_there<T>(reply: kube::Result<T>) -> kube::Result<()> {
    match reply {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        reply => reply.map(drop),
    }
}
