//! What is asked by default of a server on another machine: TLS, with a certificate that proves who it is.

use std::net::IpAddr;

use dayend_record::Fault;

/// By its spelling alone: what a name resolves to is for the network to say, which is what is not trusted.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// What a kind of URL says to trust an authority, to check no certificate, and to do without TLS.
pub struct TlsWords {
    pub authority: &'static str,
    pub unchecked: &'static str,
    pub plain: &'static str,
}

impl TlsWords {
    /// For a failure to connect where nobody chose a mode. One that has nothing to do with TLS stays as it is.
    pub fn explain_default(&self, fault: Fault) -> Fault {
        let TlsWords { authority, unchecked, plain } = self;
        let says = |words: &[&str]| words.iter().any(|it| fault.message.contains(it));
        let or_unchecked = format!("or add `{unchecked}` to encrypt without checking who answers");
        let hint = if says(&["does not support TLS", "offers no TLS"]) {
            format!(
                "turn on TLS at the server; or add `{plain}` to the URL, if the data may cross the network in clear"
            )
        } else if says(&["not valid for name", "NotValidForName"]) {
            format!("write the host in the URL as the server's certificate names it; {or_unchecked}")
        } else if says(&["certificate expired", "certificate: Expired"]) {
            format!("have the server's certificate renewed; {or_unchecked}")
        } else if says(&["invalid peer certificate"]) {
            format!("add `{authority}` to the URL, with the PEM file of the server's authority; {or_unchecked}")
        } else {
            return fault;
        };
        Fault::failed(format!("by default a server on another machine must prove itself with TLS: {}", fault.message))
            .hint(hint)
    }
}
