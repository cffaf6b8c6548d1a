use dayend_kubernetes::Options;
use serde_json::{Value, from_value, json};

fn options(json: Value) -> Options {
    from_value(json).unwrap()
}

#[test]
fn a_step_lies_over_the_defaults() {
    let defaults = options(json!({
        "image": "old", "namespace": "night", "secrets": ["shared"],
        "resources": {"requests": {"cpu": "1", "memory": "1Gi"}},
        "volumes": [{"claim": "in", "mount": "/in"}, {"claim": "out", "mount": "/out"}],
    }));
    let step = options(json!({
        "image": "new", "secrets": ["own"], "resources": {"requests": {"cpu": "4"}},
        "volumes": [{"host_path": "/srv", "mount": "/out"}],
    }));
    let mut merged = step.over(&defaults);
    assert_eq!(merged.check(), []);
    assert_eq!(merged.texts_mut(), ["new", "night", "shared", "own", "4", "1Gi", "/srv", "/out", "in", "/in"]);
}

#[test]
fn every_mistake_is_reported_under_its_key() {
    let cases = [
        (json!({}), vec![""]),
        (json!({"image": "i", "namespace": "Night", "folder": "work"}), vec!["namespace", "folder"]),
        (
            json!({"image": "i", "namespace": "a.b", "secrets": ["a.b", "a-", "a..b"]}),
            vec!["namespace", "secrets.1", "secrets.2"],
        ),
        (json!({"image": "i", "namespace": "n".repeat(64), "service_account": "n".repeat(64)}), vec!["namespace"]),
        (json!({"image": "i", "node_selector": {"a": "", "b": "Big_1.x", "c": "big pool"}}), vec!["node_selector.c"]),
        (json!({"image": "i", "namespace": "${team}", "resources": {"limits": {"cpu": "${cores}"}}}), vec![]),
        (json!({"image": "i", "resources": {"limits": {"cpu": "500m", "memory": "1.5Gi"}}}), vec![]),
        (
            json!({"image": "i", "resources": {"requests": {"cpu": "two", "memory": "512m"}, "limits": {"memory": "2GB"}}}),
            vec!["resources.requests.cpu", "resources.requests.memory", "resources.limits.memory"],
        ),
        (
            json!({"image": "i", "volumes": [{"mount": "in"}, {"claim": "c", "host_path": "/h", "mount": "/m"}]}),
            vec!["volumes.0.mount", "volumes.0", "volumes.1"],
        ),
    ];
    for (json, expected) in cases {
        let keys: Vec<_> = options(json.clone()).check().iter().map(|fault| fault.keys.join(".")).collect();
        assert_eq!(keys, expected, "{json}");
    }
}
