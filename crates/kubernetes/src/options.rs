use dayend_port::Period;
use dayend_record::json_schema::or_words;
use dayend_record::{Fault, quote};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A step's `kubernetes:` key, and its defaults under `kubernetes:` in dayend.yaml.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "KubernetesOptions")]
pub struct Options {
    /// Its entry point is not used.
    pub image: Option<String>,
    /// By default the cluster's.
    pub pull_policy: Option<PullPolicy>,
    /// By default that of Dayend's credentials.
    pub namespace: Option<String>,
    /// By default `default`, with no token in the pod.
    pub service_account: Option<String>,
    /// The numeric user that the process runs as, in place of the image's.
    pub user: Option<u32>,
    /// As Kubernetes writes them.
    pub resources: Resources,
    /// Labels that the node must have.
    pub node_selector: IndexMap<String, String>,
    /// Taints that the node may have.
    pub tolerations: Vec<Toleration>,
    /// Secrets whose keys become environment variables.
    pub secrets: Vec<String>,
    /// Claims or host paths to mount.
    pub volumes: Vec<Volume>,
    /// The working directory.
    pub folder: Option<String>,
    /// The binary's path in the image, if it is not `dayend`.
    pub dayend: Option<String>,
    /// How long a pod may take to start.
    pub start_timeout: Option<Period>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all(deserialize = "snake_case"))]
#[schemars(transform = or_words(&["Always", "IfNotPresent", "Never"]))]
pub enum PullPolicy {
    #[serde(alias = "Always")]
    Always,
    #[serde(alias = "IfNotPresent")]
    IfNotPresent,
    #[serde(alias = "Never")]
    Never,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub requests: IndexMap<String, String>,
    pub limits: IndexMap<String, String>,
}

/// Without a value, it tolerates every value of the key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Toleration {
    pub key: String,
    pub value: Option<String>,
    pub effect: Option<Effect>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Volume {
    pub claim: Option<String>,
    pub host_path: Option<String>,
    /// Where the pod sees it.
    pub mount: String,
    #[serde(default)]
    pub read_only: bool,
}

impl Options {
    /// Single values replace the defaults', mappings merge by key, volumes by where they are mounted, and lists add up.
    pub fn over(&self, defaults: &Options) -> Options {
        let either = |own: &Option<String>, default: &Option<String>| own.clone().or_else(|| default.clone());
        let merged = |own: &IndexMap<String, String>, default: &IndexMap<String, String>| {
            default.clone().into_iter().chain(own.clone()).collect()
        };
        let is_kept = |default: &&Volume| self.volumes.iter().all(|own| own.mount != default.mount);
        Options {
            image: either(&self.image, &defaults.image),
            pull_policy: self.pull_policy.or(defaults.pull_policy),
            namespace: either(&self.namespace, &defaults.namespace),
            service_account: either(&self.service_account, &defaults.service_account),
            user: self.user.or(defaults.user),
            resources: Resources {
                requests: merged(&self.resources.requests, &defaults.resources.requests),
                limits: merged(&self.resources.limits, &defaults.resources.limits),
            },
            node_selector: merged(&self.node_selector, &defaults.node_selector),
            tolerations: [&defaults.tolerations[..], &self.tolerations].concat(),
            secrets: [&defaults.secrets[..], &self.secrets].concat(),
            // The step's come first, so that a fault's index is the step's own.
            volumes: self.volumes.iter().chain(defaults.volumes.iter().filter(is_kept)).cloned().collect(),
            folder: either(&self.folder, &defaults.folder),
            dayend: either(&self.dayend, &defaults.dayend),
            start_timeout: self.start_timeout.or(defaults.start_timeout),
        }
    }

    /// What is wrong with a step's options, once they lie [`over`](Options::over) the defaults.
    /// A text that is still to be filled in passes.
    pub fn check(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        if self.image.as_deref().is_none_or(|image| image.trim().is_empty()) {
            faults.push(
                Fault::definition("a step on Kubernetes needs an image")
                    .hint("set `image` here, or under `kubernetes` in dayend.yaml"),
            );
        }
        let mut expect = |what: &str, fits: &dyn Fn(&str) -> bool, text: Option<&String>, keys: &[&str]| {
            if let Some(text) = text.filter(|text| !text.contains('{') && !fits(text)) {
                faults.push(Fault::definition(format!("expected {what}, found {}", quote(text))).under(keys));
            }
        };
        let name = "a name of up to 253 lower-case letters and digits, with hyphens or dots between them";
        let path = "a path that begins with /";
        let is_path = |text: &str| text.starts_with('/');
        let is_namespace = |text: &str| is_name(text) && text.len() <= 63 && !text.contains('.');
        let namespace = "a name of up to 63 lower-case letters and digits, with hyphens between them";
        expect(namespace, &is_namespace, self.namespace.as_ref(), &["namespace"]);
        for (label, value) in &self.node_selector {
            let what = "a label's value of up to 63 letters and digits, with any of - _ . between them";
            expect(what, &is_label_value, Some(value), &["node_selector", label]);
        }
        expect(name, &is_name, self.service_account.as_ref(), &["service_account"]);
        expect(path, &is_path, self.folder.as_ref(), &["folder"]);
        for (index, secret) in self.secrets.iter().enumerate() {
            expect(name, &is_name, Some(secret), &["secrets", &index.to_string()]);
        }
        for (key, amounts) in [("requests", &self.resources.requests), ("limits", &self.resources.limits)] {
            for (resource, amount) in amounts {
                let keys = ["resources", key, resource];
                match resource.as_str() {
                    // Kubernetes would take 512m for half a byte.
                    "memory" | "ephemeral-storage" => {
                        let is_size = |text: &str| is_quantity(text) && !text.ends_with('m');
                        expect("a size such as 512Mi or 2Gi", &is_size, Some(amount), &keys);
                    }
                    _ => expect("an amount such as 2, 0.5 or 500m", &is_quantity, Some(amount), &keys),
                }
            }
        }
        for (index, volume) in self.volumes.iter().enumerate() {
            let index = index.to_string();
            expect(name, &is_name, volume.claim.as_ref(), &["volumes", &index, "claim"]);
            expect(path, &is_path, volume.host_path.as_ref(), &["volumes", &index, "host_path"]);
            expect(path, &is_path, Some(&volume.mount), &["volumes", &index, "mount"]);
        }
        for (index, volume) in self.volumes.iter().enumerate() {
            if volume.claim.is_some() == volume.host_path.is_some() {
                let fault = Fault::definition("a volume needs either `claim` or `host_path`");
                faults.push(fault.under(&["volumes", &index.to_string()]));
            }
        }
        faults
    }

    /// The texts that may hold parameters.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let singles =
            [&mut self.image, &mut self.namespace, &mut self.service_account, &mut self.folder, &mut self.dayend];
        let mut texts: Vec<_> = singles.into_iter().flatten().chain(&mut self.secrets).collect();
        for mapping in [&mut self.resources.requests, &mut self.resources.limits, &mut self.node_selector] {
            texts.extend(mapping.values_mut());
        }
        texts.extend(self.tolerations.iter_mut().flat_map(|toleration| &mut toleration.value));
        for Volume { claim, host_path, mount, .. } in &mut self.volumes {
            texts.extend(claim.iter_mut().chain(host_path).chain([mount]));
        }
        texts
    }
}

/// Letters and digits, which `joints` may join.
fn is_joined(text: &str, joints: &[char]) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || joints.contains(&c)) && text.trim_matches(joints) == text
}

fn is_name(text: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && is_joined(part, &['-']);
    text.len() <= 253 && !text.contains(char::is_uppercase) && text.split('.').all(is_part)
}

fn is_label_value(text: &str) -> bool {
    text.len() <= 63 && is_joined(text, &['-', '_', '.'])
}

fn is_quantity(text: &str) -> bool {
    const UNITS: [&str; 13] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "m", "k", "M", "G", "T", "P", "E"];
    let number = UNITS.iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(text);
    number.parse::<f64>().is_ok_and(|number| number.is_finite() && number >= 0.0)
}
