use std::thread;

use dayend_messaging::{HttpDestination, SoapDestination};
use dayend_testkit::SoapService;
use serde_json::json;

use super::*;

const LOGIN: &str = "user: partner, password: 's3cret/<pw>'";

fn soap(service: &SoapService, url: &str, keys: &str) -> Box<dyn Outlet> {
    parse::<SoapDestination>(&format!("url: '{url}', {keys}")).outlet(service.folder()).unwrap()
}

fn http(service: &SoapService, path: &str, keys: &str) -> Box<dyn Outlet> {
    parse::<HttpDestination>(&format!("url: '{}', {keys}", service.url(path))).outlet(service.folder()).unwrap()
}

fn register(id: &str, name: &str) -> Envelope {
    message(
        id,
        format!("<?xml version='1.0'?>\n<RegisterEmployer xmlns='urn:cms'><name>{name}</name></RegisterEmployer>"),
    )
}

fn update(id: &str) -> Envelope {
    message("update", format!("<UpdateEmployer xmlns='urn:cms'><id>{id}</id><name>New</name></UpdateEmployer>"))
}

#[test]
#[ignore = "needs Spyne"]
fn soap_faults_are_told_apart_in_both_versions() {
    let service = SoapService::start();
    for (version, client, server, header, value) in [
        ("1.1", "Client", "Server", "soapaction", "\"urn:act\""),
        ("1.2", "Sender", "Receiver", "content-type", "application/soap+xml; charset=utf-8; action=\"urn:act\""),
    ] {
        let mut outlet =
            soap(&service, &service.url(&format!("open/{version}")), &format!("version: {version}, action: 'urn:act'"));
        let [Outcome::Delivered(Some(reply))] = &send(&mut outlet, &[register(version, "Zoë &amp; Co")])[..] else {
            panic!()
        };
        let (reply, call) = (str::from_utf8(reply).unwrap(), service.calls().pop().unwrap());
        let id = call["id"].as_str().unwrap();
        assert!(
            reply.starts_with("<tns:RegisterEmployerResponse ") && reply.contains("xmlns:tns=\"urn:cms\""),
            "{reply}"
        );
        assert!(reply.ends_with(&format!("<tns:id>{id}</tns:id></tns:RegisterEmployerResponse>")), "{reply}");
        assert_eq!([&call["name"], &call["idempotency_key"], &call["headers"][header]], ["Zoë & Co", version, value]);

        let batch = [
            update("CMS-0"),
            register("fault", "Server Fault"),
            message("text", "not XML"),
            message("escape", "<a/></soap:Body><soap:Body><b/>"),
            message("doctype", "<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>"),
            update(id),
        ];
        let faults =
            [format!("Bad {client}.UnknownEmployer: No employer"), format!("Retry {server}: The register broke")];
        expect(send(&mut outlet, &batch), &[&faults[0], &faults[1], "Bad XML", "Bad XML", "Bad DOCTYPE", "Delivered"]);
    }
    for (path, expected) in [("status/200", "Down not SOAP"), ("status/500", "Retry 500"), ("status/503", "Down 503")] {
        expect(send(&mut soap(&service, &service.url(path), ""), &[update("")]), &[expected]);
    }
}

#[test]
#[ignore = "needs Spyne"]
fn a_wrong_login_pauses_and_suspends_nothing() {
    let service = SoapService::start();
    let (wrong, secure) =
        ("user: partner, password: s3cret-not", format!("https://127.0.0.1:{}/open/1.1", service.tls_port));
    for (url, keys, expected) in [
        (service.url("basic/1.1"), LOGIN, "Delivered"),
        (service.url("basic/1.1"), wrong, "Down 401: Refused: Basic ***"),
        (service.url("token/1.1"), &format!("{LOGIN}, auth: token"), "Delivered"),
        (service.url("token/1.2"), &format!("{LOGIN}, auth: digest, version: 1.2"), "Delivered"),
        (service.url("token/1.1"), &format!("{wrong}, auth: digest"), "Down FailedAuthentication"),
        (service.url("token/1.2"), &format!("{wrong}, auth: token, version: 1.2"), "Down FailedAuthentication"),
        (secure.clone(), TLS, "Delivered"),
        (secure.clone(), "tls: {ca: ca.pem}", "Down"),
        (secure.clone(), "tls: {ca: ca.pem, certificate: client.pem}", "Down expected a private key"),
        (secure, "", "Down UnknownIssuer"),
    ] {
        expect(send(&mut soap(&service, &url, keys), &[register("one", "Acme")]), &[expected]);
    }
}

#[test]
#[ignore = "needs Spyne"]
fn a_connection_is_kept_and_made_again_after_a_crash() {
    let service = SoapService::start();
    let mut outlet = soap(&service, &service.url("open/1.1"), "");
    let batch = ["a", "b", "c"].map(|id| register(id, id));
    let first = [send(&mut outlet, &batch[..1]), send(&mut outlet, &batch[1..])].concat();
    let calls = service.calls();
    assert!(calls.len() == 3 && calls.iter().all(|call| call["client_port"] == calls[0]["client_port"]));
    service.kill();
    expect(send(&mut outlet, &batch), &["Down", "NotSent", "NotSent"]);
    service.restart();
    assert_eq!(send(&mut outlet, &batch), first);
}

#[test]
#[ignore = "needs Spyne"]
fn http_statuses_are_told_apart() {
    let service = SoapService::start();
    let mut outlet = http(&service, "status/200", "");
    for (statuses, expected) in [
        ("200 201", "Delivered"),
        ("400 413 422", "Bad re: hello"),
        ("409 500", "Retry"),
        ("302 401 429 502 503", "Down"),
        ("403 404 410", "Bad re: hello"),
    ] {
        for status in statuses.split(' ') {
            let to = Some(service.url(&format!("status/{status}")));
            expect(send(&mut outlet, &[Envelope { to, ..message("m", "hello") }]), &[expected]);
        }
    }
    // At the one URL that all messages go to, these speak of the service.
    for status in [403, 404] {
        expect(send(&mut http(&service, &format!("status/{status}"), ""), &[message("m", "hello")]), &["Down"]);
    }
    let astray = Envelope { to: Some(format!("https://127.0.0.1:{}/", service.tls_port)), ..message("m", "") };
    expect(send(&mut outlet, &[astray, message("two\nlines", "")]), &["Bad another server", "Bad line break"]);

    let mut outlet = http(&service, "status/409", "method: PUT, ok: [409], forward: [Region], headers: {X-Fixed: f}");
    let sent = Envelope {
        headers: headers([("region", "BC"), ("private", "p")]),
        content_type: Some("application/json".into()),
        ..message("one", "{}")
    };
    assert_eq!(send(&mut outlet, &[sent]), [Outcome::Delivered(Some("re: {}".into()))]);
    let call = service.calls().pop().unwrap();
    let seen = ["idempotency-key", "content-type", "region", "x-fixed", "private"].map(|name| &call["headers"][name]);
    assert_eq!(json!([call["operation"], seen]), json!(["PUT", ["one", "application/json", "BC", "f", null]]));
}

#[test]
#[ignore = "needs Spyne"]
fn a_busy_service_is_left_alone_for_as_long_as_it_asks() {
    let service = SoapService::start();
    for (seconds, second_try, calls) in [(600, "Down asked for a pause", 1), (1, "Down 429", 3)] {
        let mut outlet = http(&service, "status/429", &format!("headers: {{X-Retry-After: '{seconds}'}}"));
        expect(send(&mut outlet, &[message("m", "")]), &["Down 429"]);
        expect(send(&mut outlet, &[message("m", "")]), &[second_try]);
        assert_eq!(service.calls().len(), calls);
    }
}

#[test]
#[ignore = "needs Spyne"]
fn several_connections_keep_each_key_in_order() {
    let service = SoapService::start();
    let keyed = |n: usize| Envelope { key: Some((n % 5).to_string()), ..message(&n.to_string(), n.to_string()) };
    let batch = Vec::from_iter((0..100).map(keyed));
    expect(send(&mut http(&service, "status/200", "connections: 4"), &batch), &["Delivered"; 100]);
    let mut arrived =
        Vec::from_iter(service.calls().iter().map(|call| call["text"].as_str().unwrap().parse().unwrap()));
    arrived.sort_by_key(|n: &usize| n % 5);
    assert_eq!(arrived, Vec::from_iter((0..5).flat_map(|key| (key..100).step_by(5))));
}

#[test]
#[ignore = "needs Spyne"]
fn a_silent_service_ends_in_a_timeout_or_a_stop() {
    let (service, stop, batch) = (SoapService::start(), Stop::default(), [message("a", ""), message("b", "")]);
    thread::scope(|scope| {
        let sending = scope.spawn(|| http(&service, "status/never", "timeout: 1h").send(&batch, &stop));
        while service.calls().is_empty() && !sending.is_finished() {
            thread::sleep(Duration::from_millis(20));
        }
        stop.request();
        expect(sending.join().unwrap(), &["Down", "NotSent"]);
    });
    expect(send(&mut http(&service, "status/never", "timeout: 0.5s"), &batch), &["Down time allowed", "NotSent"]);
}
