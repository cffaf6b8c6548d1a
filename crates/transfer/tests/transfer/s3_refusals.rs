//! What Amazon answers now and then, and no local server can be made to.
#![cfg(feature = "s3")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use dayend_record::FaultKind::{Failed, Transient};
use dayend_record::Result;
use serde_json::json;

use crate::partner::Partner;
use crate::step::{Step, assert_fault};

/// Uploads `content` to a bucket that first gives these refusals to a part. Gives the heads of the parts' requests too.
fn upload(refusals: &'static [(u16, &str)]) -> (Result<Vec<String>>, Vec<String>) {
    let (listener, (sender, parts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("s3://key:secret@bucket/?endpoint=http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let mut refusals = refusals.iter();
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let mut head = String::new();
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            let xml = |name, inside: &str| {
                format!("<{name} xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">{inside}</{name}>")
            };
            let part =
                "<Part><PartNumber>1</PartNumber><ETag>e</ETag><LastModified>t</LastModified><Size>7</Size></Part>";
            let (status, body) = match head.split(' ').next().unwrap() {
                "HEAD" => (404, String::new()),
                "POST" if head.contains("uploadId") => (200, xml("CompleteMultipartUploadResult", "<ETag>e</ETag>")),
                "POST" => (200, xml("InitiateMultipartUploadResult", "<UploadId>u</UploadId>")),
                "PUT" => {
                    sender.send(head).unwrap();
                    refusals.next().map_or((200, String::new()), |(status, code)| {
                        (*status, xml("Error", &format!("<Code>{code}</Code>")))
                    })
                }
                _ => (
                    200,
                    xml("ListPartsResult", &format!("{part}<MaxParts>1</MaxParts><IsTruncated>false</IsTruncated>")),
                ),
            };
            let answer =
                format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            stream.get_mut().write_all(answer.as_bytes()).unwrap();
        }
    });
    let local = Partner::local();
    let step = Step { url, ..Step::new(&local) };
    step.here.put("a", "content");
    (step.run(&json!({"from": "a", "to": "partner:in/", "reconnects": 0})), parts.try_iter().collect())
}

#[test]
fn a_part_that_is_turned_away_is_sent_again_with_its_digest() {
    let (result, parts) = upload(&[(503, "SlowDown"), (500, "InternalError")]);
    assert_eq!((result.unwrap().len(), parts.len()), (1, 3));
    assert!(parts.iter().all(|head| head.contains("content-md5: mgNkuembtIDdJeHwKEyFVQ==\r")), "{parts:?}");
}

#[test]
fn only_a_refusal_that_may_pass_is_worth_another_try() {
    assert_fault(upload(&[(400, "BadDigest")]).0, Transient, "BadDigest");
    assert_fault(upload(&[(409, "OperationAborted")]).0, Transient, "OperationAborted");
    assert_fault(upload(&[(501, "NotImplemented")]).0, Failed, "NotImplemented");
}
