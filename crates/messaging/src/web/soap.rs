//! SOAP 1.1 and 1.2: the envelope round a message, and what the answer means.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dayend_http::{Method, Reply};
use dayend_port::messaging::{Envelope, Outcome, Outlet};
use jiff::Timestamp;
use quick_xml::escape::escape;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use uuid::Uuid;

use super::http::{Headers, Protocol, Service, is_outage, refusal};
use super::soap_xml::{self, Answer, SOAP_11, SOAP_12};
use super::{Auth, SoapDestination, SoapVersion};
use crate::peer::Peer;

const WSS: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";
const LONGEST_REASON: usize = 1000;

/// Faults that say nothing about the message, and that every other message would get too.
const NOT_THE_MESSAGE: [&str; 14] = [
    "VersionMismatch",
    "MustUnderstand",
    "ActionNotSupported",
    "DestinationUnreachable",
    "MessageAddressingHeaderRequired",
    "MessageInformationHeaderRequired",
    "UnsupportedAlgorithm",
    "FailedAuthentication",
    "FailedCheck",
    "InvalidSecurity",
    "InvalidSecurityToken",
    "UnsupportedSecurityToken",
    "SecurityTokenUnavailable",
    "MessageExpired",
];

struct Soap {
    version: SoapVersion,
    action: String,
    auth: Auth,
    /// For a UsernameToken.
    login: Option<(String, String)>,
}

pub fn open(options: &SoapDestination, mut peer: Peer) -> Box<dyn Outlet> {
    let auth = options.auth.unwrap_or_default();
    let login = peer.login.take_if(|_| auth != Auth::Basic);
    login.iter().for_each(|(_, password)| peer.secrets.add(&escape(password)));
    let soap = Soap { version: options.version, action: options.action.clone().unwrap_or_default(), auth, login };
    Box::new(Service::new(soap, peer, Method::Post, &options.headers, options.connections))
}

impl Soap {
    fn security_header(&self) -> String {
        let Some((user, password)) = &self.login else { return String::new() };
        let (nonce, created) = (Uuid::new_v4().into_bytes(), format!("{:.3}", Timestamp::now()));
        let (kind, proof) = match self.auth {
            Auth::Digest => {
                let hash =
                    digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&nonce, created.as_bytes(), password.as_bytes()].concat());
                ("PasswordDigest", BASE64_STANDARD.encode(hash))
            }
            _ => ("PasswordText", escape(password).into_owned()),
        };
        let (user, nonce) = (escape(user), BASE64_STANDARD.encode(nonce));
        format!(
            "<soap:Header><wsse:Security xmlns:wsse=\"{WSS}-wssecurity-secext-1.0.xsd\" \
             xmlns:wsu=\"{WSS}-wssecurity-utility-1.0.xsd\" soap:mustUnderstand=\"1\"><wsse:UsernameToken>\
             <wsse:Username>{user}</wsse:Username>\
             <wsse:Password Type=\"{WSS}-username-token-profile-1.0#{kind}\">{proof}</wsse:Password>\
             <wsse:Nonce EncodingType=\"{WSS}-soap-message-security-1.0#Base64Binary\">{nonce}</wsse:Nonce>\
             <wsu:Created>{created}</wsu:Created></wsse:UsernameToken></wsse:Security></soap:Header>"
        )
    }
}

impl Protocol for Soap {
    fn request(&self, message: &Envelope) -> Result<(Headers, Vec<u8>), String> {
        let content = soap_xml::content(&message.body).map_err(|why| format!("a SOAP body must be XML: {why}"))?;
        let (action, content_type) = (&self.action, "content-type".to_owned());
        let (namespace, headers) = match self.version {
            SoapVersion::V11 => (
                SOAP_11,
                vec![(content_type, "text/xml; charset=utf-8".into()), ("soapaction".into(), format!("\"{action}\""))],
            ),
            SoapVersion::V12 => {
                let action = if action.is_empty() { String::new() } else { format!("; action=\"{action}\"") };
                (SOAP_12, vec![(content_type, format!("application/soap+xml; charset=utf-8{action}"))])
            }
        };
        let header = self.security_header();
        let envelope = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><soap:Envelope xmlns:soap=\"{namespace}\">\
             {header}<soap:Body>{content}</soap:Body></soap:Envelope>"
        );
        Ok((headers, envelope.into_bytes()))
    }

    fn judge(&self, reply: Reply, peer: &Peer) -> Outcome {
        let is_success = (200..300).contains(&reply.status);
        match soap_xml::answer(&reply.body, &reply.content_type) {
            Ok(Answer::Fault { codes, reason }) => {
                let reason = peer.secrets.mask_start(reason.as_bytes(), LONGEST_REASON);
                let why = peer.tell(format!("SOAP fault {}: {reason}", codes.join(".")));
                let has = |wanted: &[&str]| codes.iter().any(|code| wanted.contains(&code.as_str()));
                // Some services answer a fault about a missing record with 404, which is no outage.
                if has(&NOT_THE_MESSAGE) || !is_success && reply.status != 404 && is_outage(reply.status) {
                    Outcome::Down(why)
                } else if has(&["Client", "Sender", "DataEncodingUnknown"]) {
                    Outcome::Bad(why)
                } else {
                    Outcome::Retry(why)
                }
            }
            Ok(Answer::Content(content)) if is_success => Outcome::Delivered(content.map(String::into_bytes)),
            // A one-way operation, or an answer too long to keep.
            Err(_) if is_success && (reply.body.trim_ascii().is_empty() || !reply.is_whole) => Outcome::Delivered(None),
            // Such as a proxy's sign-in page.
            Err(why) if is_success => {
                Outcome::Down(peer.tell(format!("the status was {}, but the answer is not SOAP: {why}", reply.status)))
            }
            // The server does not speak this version of SOAP.
            _ if reply.status == 415 => Outcome::Down(peer.tell("the status was 415: check `version`")),
            _ => refusal(&reply, peer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Spyne gives none of these.
    #[test]
    fn a_fault_about_the_headers_suspends_no_message() {
        let options = SoapDestination { url: "http://service".into(), ..Default::default() };
        let peer = options.peer(".".as_ref()).unwrap();
        let soap = Soap { version: SoapVersion::V12, action: String::new(), auth: Auth::Basic, login: None };
        for (subcode, expected) in
            [("MessageAddressingHeaderRequired", "Down"), ("DestinationUnreachable", "Down"), ("NoSuchClaim", "Bad")]
        {
            let body = format!(
                "<Envelope xmlns='{SOAP_12}'><Body><Fault><Code><Value>Sender</Value>\
                 <Subcode><Value>a:{subcode}</Value></Subcode></Code></Fault></Body></Envelope>"
            );
            let (body, content_type) = (body.into_bytes(), "application/soap+xml".to_owned());
            let reply = Reply { status: 400, content_type, body, is_whole: true, retry_after: None };
            let outcome = format!("{:?}", soap.judge(reply, &peer));
            assert!(outcome.starts_with(expected), "{outcome}");
        }
    }
}
